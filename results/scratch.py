"""Temporary folders that do not pile up when their process is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder(
    kind: str = "scratch", remove: Callable[[Path], None] = shutil.rmtree
) -> Iterator[Path]:
    """A folder is locked while in use, so an unlocked one was left behind, and is removed."""
    prefix = f"benchweb-{kind}."
    for left in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError):
            if left.lstat().st_uid == os.geteuid():
                with _locked(left):
                    remove(left)
    made = Path(tempfile.mkdtemp()).resolve()
    with _locked(made):
        # Named only now, or another process could take it for a leftover.
        folder = made.rename(made.with_name(prefix + made.name))
        try:
            yield folder
        finally:
            with suppress(OSError):  # a later start tries again
                remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
