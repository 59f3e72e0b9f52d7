"""Gives a command an option for each field of a run request, so that they are declared once."""

from collections.abc import Callable, Collection
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from runs.planning.request import Resources, SettingRequest, flag, options_of

Command = TypeVar("Command", bound=Callable[..., None])


def with_options(
    *kinds: type[SettingRequest | Resources], only: Collection[str] = (), show_defaults: bool = True
) -> Callable[[Command], Command]:
    """The command receives them in its `**options`."""

    def decorate(command: Command) -> Command:
        declared = [each for kind in kinds for each in options_of(kind)]
        for name, annotation, option in reversed(declared):
            if not only or name in only:
                flags = flag(name), *option.aliases.split()
                reading = _kind(annotation)
                text = option.help_with_default if show_defaults else option.help
                text += " [repeatable]" if reading.get("multiple") else ""
                command = click.option(name, *flags, help=text, **reading)(command)
        return command

    return decorate


def _kind(annotation: Any) -> dict[str, Any]:
    """How Click reads a value of this type. Its limits are checked later."""
    origin = get_origin(annotation)
    if annotation is bool:
        return {"is_flag": True}
    if origin is None:
        return {"type": annotation}
    if origin is Literal:
        return {"type": click.Choice(get_args(annotation))}
    inner = _kind(next(each for each in get_args(annotation) if each is not NoneType))
    if origin is list:
        return inner | {"multiple": True, "callback": lambda context, option, given: list(given)}
    return inner
