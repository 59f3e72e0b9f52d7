"""rerun-bench's workspace tasks: task.toml, workspace/, verify.py and maybe solution/."""

from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec

from results.errors import Refused
from runs.tasks.documents import Count, Positive, checked_prompt, convert, malformed, require_file
from runs.tasks.formats.keys import unknown_keys
from runs.tasks.task import DEFAULT_USER, Phase, Step, Task


class WorkspaceConfig(msgspec.Struct, kw_only=True):
    id: str
    title: str
    prompt: str
    timeout: Positive
    verify_timeout: Positive = 60
    tags: tuple[str, ...] = ()
    token_budget: Count | None = None
    turn_budget: Count | None = None
    restore_hooks: bool = True
    metadata: dict[str, Any] = {}
    mined: dict[str, Any] = {}  # where rerun-bench found the task


def is_workspace_task(folder: Path, data: dict[str, Any]) -> bool:
    """Harbor also names its file task.toml. A task with parts missing must still be told apart."""
    if "prompt" in data:
        return True
    has_parts = "id" in data or (folder / "verify.py").exists()
    return has_parts and not (folder / "instruction.md").exists()


def read_workspace_task(folder: Path, digest: str, data: dict[str, Any]) -> Task:
    path = folder / "task.toml"
    config = convert(data, WorkspaceConfig, path)
    if normalize("NFC", config.id) != normalize("NFC", folder.name):  # macOS stores accents apart
        raise malformed(path, f'id is "{config.id}", but the folder is named "{folder.name}"')
    if not (folder / "workspace").is_dir():
        raise Refused(f"{folder / 'workspace'} is missing", "put the starting files in it")
    require_file(folder / "verify.py")
    step = Step(
        name="main",
        prompt=checked_prompt(config.prompt, path),
        agent=Phase(timeout_seconds=config.timeout, user=DEFAULT_USER),
        verifier=Phase(timeout_seconds=config.verify_timeout, user=DEFAULT_USER),
        solution="solution" if (folder / "solution").is_dir() else None,
    )
    return Task(
        name=folder.name,
        digest=digest,
        folder=folder,
        format="workspace",
        steps=(step,),
        title=config.title,
        tags=config.tags,
        restore_hooks=config.restore_hooks,
        token_budget=config.token_budget,
        turn_budget=config.turn_budget,
        unsupported=tuple(unknown_keys(data, config)),
    )
