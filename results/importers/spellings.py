"""Names that differ only as one name does when it is typed twice."""

import unicodedata
from collections.abc import Iterable, Iterator

RESPELL = "spell it one way, or give the two clearly different names"


def twins(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that respells an earlier one, with that one."""
    firsts: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().strip().strip(".")
        if (first := firsts.setdefault(key, name)) != name:
            yield name, first
