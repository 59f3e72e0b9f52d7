"""Going on with a run, under the same setting or openly under a changed one."""

from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from results import audit
from results.errors import Refused
from results.formatting import plural
from results.records.card import CardLine
from runs import launching, leases, lifecycle
from runs.models import Declared, Run, RunSetting, RunStatus, RunTrial, TrialState, Worker
from runs.planning.plan import RunPlan
from runs.replanning import Change, Resumption
from runs.transactions import limit_idling

RESTARTED, RESTARTS_KEY = "Restarted", "restarted_after_change"  # on the card, and in its JSON
PLANNING_SECONDS_PER_TRIAL = 0.001  # at most, under the run's lock


def refuse_if_running(run: Run) -> None:
    if run.is_running:
        raise Refused(f"Run {run.pk} is still running.", "cancel it, or let it stop, first")


def resume(
    resumption: Resumption, *, actor: str, worker: Worker | None, may_join: bool = True
) -> None:
    """Reopen the run. If it is running already, `worker` joins in."""
    plan = resumption.plan
    launching.check_ready(plan)
    version = launching.store_sources(plan, actor) if resumption.changed else resumption.run.version
    with transaction.atomic():
        run = lifecycle.locked(resumption.run.pk)
        if resumption.changed or run.stopping_as or not may_join:
            refuse_if_running(run)
        if run.resumed_at_sequence != resumption.run.resumed_at_sequence and resumption.changed:
            raise Refused(f"Run {run.pk} has just been resumed by someone else.", "try again")
        limits = _limits(run)
        for name, value in launching.run_fields(plan, version).items():
            setattr(run, name, value)
        limit_idling(PLANNING_SECONDS_PER_TRIAL * plan.n_trials)
        if not run.is_running:
            _reopen(run, resumption, actor)
        elif _limits(run) != limits:
            _declare_again(run, resumption)
            audit.record(actor, "changed run's limits", run.pk, _limits(run))
        run.save()
        if worker:
            run.workers.add(worker)
        leases.reclaim(run.pk)


def _limits(run: Run) -> str:
    limits = {"-j": run.jobs, "--max-cost-usd": run.max_cost_usd, "--max-tokens": run.max_tokens}
    return " ".join(f"{option} {value}" for option, value in limits.items() if value)


def _reopen(run: Run, resumption: Resumption, actor: str) -> None:
    run.status, run.stopping_as, run.aborting, run.ended_at = RunStatus.RUNNING, "", False, None
    run.stop_cause = run.stop_next_step = ""
    run.resumed_at_sequence = run.sequence
    _declare_again(run, resumption)
    if resumption.changed:
        _replace_trials(run, resumption.plan)
        launching.record_acceptance(resumption.plan, run, actor)
    detail = resumption.changed and f"restarted after a change to {resumption.changed}"
    audit.record(actor, "resumed run", run.pk, detail)


def _declare_again(run: Run, resumption: Resumption) -> None:
    plan, stored = resumption.plan, run.settings.all()
    for row, planned, change in zip(stored, plan.settings, resumption.changes, strict=True):
        declared = launching.declare(plan, planned)
        _carry_over(row.declared, declared)
        if str(change):
            _note_restart(declared, change, finished=_set_aside(run, row, change))
        fields = launching.setting_fields(planned, declared)
        RunSetting.objects.filter(pk=row.pk).update(**fields, verdict_json=None)


def _carry_over(earlier: Declared, declared: Declared) -> None:
    declared.warnings = list(dict.fromkeys([*earlier.warnings, *declared.warnings]))
    if restarts := earlier.card.document.get(RESTARTS_KEY):
        lines = [line for line in earlier.card.lines if line.label == RESTARTED]
        _add_restarts(declared, lines, restarts)


def _note_restart(declared: Declared, change: Change, *, finished: int) -> None:
    at = timezone.now().isoformat(timespec="seconds")
    text = f"{plural(finished, 'finished trial')} set aside after a change to {change}"
    restart = {"at": at, "changed": str(change), "finished_trials": finished}
    _add_restarts(declared, [CardLine(RESTARTED, text)], [restart])
    declared.warnings.append(f"The run was restarted: {text}.")


def _add_restarts(declared: Declared, lines: list[CardLine], restarts: list[object]) -> None:
    card = declared.card
    document = card.document | {RESTARTS_KEY: [*card.document.get(RESTARTS_KEY, []), *restarts]}
    declared.card = replace(card, lines=[*card.lines, *lines], document=document)


def _set_aside(run: Run, row: RunSetting, change: Change) -> int:
    """Returns how many of the affected trials had finished."""
    affected = row.trials.exclude(state=TrialState.SET_ASIDE)
    affected = affected if change.fields else affected.filter(task__in=change.tasks)
    finished = affected.filter(state=TrialState.FINISHED).count()
    affected.update(state=TrialState.SET_ASIDE, sequence=run.sequence)
    return finished


def _replace_trials(run: Run, plan: RunPlan) -> None:
    kept = run.trials.exclude(state=TrialState.SET_ASIDE)
    there = set(kept.values_list("run_setting", "task", "index"))
    wanted = launching.trials_in_order(run, plan, list(run.settings.all()))
    new = [t for t in wanted if (t.run_setting_id, t.task, t.index) not in there]
    for trial in new:
        trial.sequence = run.sequence
    RunTrial.objects.bulk_create(new, batch_size=2000)
    run.planned_trials = kept.count()
    run.finished_trials = kept.filter(state=TrialState.FINISHED).count()
