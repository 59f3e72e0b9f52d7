"""Which result sets can be compared, and which of their tasks are the same."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from results.errors import Refused
from results.records.result_sets import ScoredSet, Status
from results.scoring import task_counts
from results.stats.arrays import Counts
from results.task_names import common_names


@dataclass(frozen=True)
class TaskTable:
    """A row for each set and a column for each task, with 0 trials where a set did not run it."""

    names: list[str]  # as the first set that ran the task spells it
    passes: Counts
    trials: Counts
    unscored: Counts


def require_figures(*sets: ScoredSet) -> None:
    """Refuse a set that may not be shown as an agent's result."""
    for scored in sets:
        if scored.publication.status == Status.WITHDRAWN:
            cause = f"{scored.slug} was withdrawn, so it has no figures."
        elif scored.context.setting.is_control:
            cause = f"{scored.slug} is a control, which checks the tasks and not an agent."
        else:
            continue
        raise Refused(cause, "pick another set from `benchweb results list`")


def require_comparable(a: ScoredSet, b: ScoredSet) -> None:
    require_figures(a, b)
    if a.context.task_set != b.context.task_set:
        raise Refused(
            f'{a.slug} is on the task set "{a.context.task_set}" and {b.slug} is on '
            f'"{b.context.task_set}". Result sets are compared only within one task set.',
            "if the tasks are the same, give both one --task-set when you import or compare them",
        )


def standing(sets: Iterable[ScoredSet]) -> list[ScoredSet]:
    """Agents' results, once each: no controls, and nothing withdrawn or superseded by another."""
    live = {
        s.slug: s
        for s in sets
        if not s.context.setting.is_control and s.publication.status != Status.WITHDRAWN
    }
    return [s for s in live.values() if s.publication.superseded_by not in live]


def has_digests(scored: ScoredSet) -> bool:
    known = scored.context.tasks
    return all(task.name in known and known[task.name].digest for task in scored.tasks)


def pair_table(a: ScoredSet, b: ScoredSet) -> TaskTable:
    return task_table([a, b], by_digest=has_digests(a) and has_digests(b))


def task_table(sets: Sequence[ScoredSet], *, by_digest: bool) -> TaskTable:
    names = [[task.name for task in scored.tasks] for scored in sets]
    keys = _digest_keys(sets) if by_digest else _name_keys(names)
    spelling: dict[str, str] = {}
    for set_keys, set_names in zip(keys[::-1], names[::-1], strict=True):
        spelling.update(zip(set_keys, set_names, strict=True))
    columns = {key: n for n, key in enumerate(sorted(spelling, key=spelling.__getitem__))}
    passes, trials, unscored = np.zeros((3, len(sets), len(columns)), dtype=np.int64)
    for row, scored in enumerate(sets):
        at = np.array([columns[key] for key in keys[row]])
        passes[row, at], trials[row, at] = task_counts(scored.tasks)
        if scored.metrics.unscored:
            unscored[row, at] = [task.unscored for task in scored.tasks]
    return TaskTable([spelling[key] for key in columns], passes, trials, unscored)


def _name_keys(names: list[list[str]]) -> list[list[str]]:
    keys = common_names(names)
    return [[keys[name] for name in set_names] for set_names in names]


def _digest_keys(sets: Sequence[ScoredSet]) -> list[list[str]]:
    digests = [[str(s.context.tasks[task.name].digest) for task in s.tasks] for s in sets]
    # Two copies of a task in one set are still two tasks.
    copied = {digest for row in digests for digest, n in Counter(row).items() if n > 1}
    return [
        [d + task.name if d in copied else d for d, task in zip(row, s.tasks, strict=True)]
        for row, s in zip(digests, sets, strict=True)
    ]
