"""What may be published of a result set. Pages and data files see nothing else."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from results.importers.files import CAP_MARK
from results.records.calls import Message
from results.records.card import RunCard
from results.records.result_sets import ScoredSet
from results.records.setting import Setting

_PROMPTS = ("prompt", "extra_instruction")


def public_sets(sets: Sequence[ScoredSet], *, shows_prompts: bool) -> list[ScoredSet]:
    """The sets of one task set, without their private texts."""
    stand_ins = _StandIns()
    slugs = {scored.slug for scored in sets}
    # In the order of publication, so that a new set never renumbers the older ones.
    in_order = sorted(sets, key=lambda s: (s.publication.published_at or "~", s.slug))
    return [_public_set(scored, stand_ins, slugs, shows_prompts) for scored in in_order]


def without_prompts(transcript: str) -> str:
    """A transcript opens with the prompt, which has a switch of its own. A cut stays marked."""
    kept = [
        message
        for message in messages(transcript)
        if message.role not in ("system", "user") or message.text == CAP_MARK.decode()
    ]
    return msgspec.json.Encoder().encode_lines(kept).decode()


def messages(transcript: str) -> Iterable[Message]:
    for line in transcript.split("\n"):
        try:
            yield msgspec.json.decode(line, type=Message)
        except msgspec.DecodeError:
            continue  # a blank or damaged line


class _StandIns:
    """Numbers private texts, so that settings that differ only in one are still told apart."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, int]] = {}

    def __call__(self, field: str, text: str) -> str:
        seen = self._seen.setdefault(field, {})
        return f"(private {seen.setdefault(text, len(seen) + 1)})"


def _public_set(
    scored: ScoredSet, stand_ins: _StandIns, slugs: set[str], shows_prompts: bool
) -> ScoredSet:
    context, publication = scored.context, scored.publication
    card = context.card and RunCard(lines=context.card.lines, after_run=context.card.after_run)
    setting = _public_setting(context.setting, stand_ins, shows_prompts)
    if publication.superseded_by not in slugs:
        publication = replace(publication, superseded_by=None)  # it may be a draft
    context = replace(context, setting=setting, card=card)
    return replace(scored, context=context, publication=publication)


def _public_setting(setting: Setting, stand_ins: _StandIns, shows_prompts: bool) -> Setting:
    public = setting.public()
    changes = {}
    for name in setting.differences(public):
        value = getattr(setting, name)
        if isinstance(value, dict):
            value = {key: text and stand_ins(f"{name}.{key}", text) for key, text in value.items()}
        elif not (shows_prompts and name in _PROMPTS):
            value = stand_ins(name, value)
        changes[name] = value
    return replace(public, **changes)
