"""What in a request would have the provider reach the web on the agent's behalf.

Gateways take one format's fields in another, so Messages, Responses and Chat Completions share
these shapes. They are part of each format's request, and are filled as that is decoded.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

FILE_BY_URL = "a file by its URL"

# Tools that the agent runs, and the provider's own that fetch nothing. Any other is taken to reach
# the web, because providers keep adding tools.
_CONFINED_TOOL = re.compile(
    r"(function|custom|namespace|apply_patch|bash|(local_)?shell|text_editor|memory"
    r"|computer(_use_preview|_toolset)?|browser_toolset"
    r"|tool_search(_tool_(regex|bm25))?|programmatic_tool_calling|image_generation"
    r"|advisor|clock|wait)(_\d{8})?"
)
_SEARCHING_MODEL = re.compile(
    r":online|-search-(preview|api)|deep-research|(^|/)sonar(-|$)|groq/compound", re.IGNORECASE
)


class Tool(Struct):
    type: str | None = None
    name: Any = None
    environment: "Tool | str | None" = None  # where a shell runs
    tools: "list[Tool] | None" = None  # a namespace's


class Block(Struct, gc=False):
    """A message, or any part of one. A tool call's arguments are not read."""

    type: str | None = None
    content: "Blocks" = None
    output: "Blocks" = None
    source: "Blocks" = None
    image_url: Any = None
    video_url: Any = None
    audio_url: Any = None
    file_url: Any = None
    file: Any = None
    # Tools can also be added in the middle of a conversation.
    tools: list[Tool] | None = None
    tool: "Blocks" = None
    definition: Tool | None = None


Blocks = list[Block | str] | Block | str | float | bool | None


class Request(Struct):
    tools: list[Tool] | None = None
    messages: Blocks = None
    input: Blocks = None
    mcp_servers: Any = None
    web_search_options: Any = None
    search_parameters: dict[str, Any] | None = None  # xAI
    enable_search: Any = None  # Alibaba
    plugins: list[dict[str, Any]] | None = None  # OpenRouter
    extra_body: "Request | None" = None  # LiteLLM passes its fields on


def asked_for(request: Request) -> Iterator[str]:
    """Each way to the web, in words for a refusal."""
    search = request.search_parameters
    options = {
        "mcp_servers": bool(request.mcp_servers),
        "web_search_options": request.web_search_options is not None,
        "search_parameters": search is not None and search.get("mode") != "off",
        "enable_search": bool(request.enable_search),
        "the web plugin": any(_is_web_plugin(plugin) for plugin in request.plugins or ()),
    }
    yield from (name for name, is_on in options.items() if is_on)
    yield from _among_tools(request.tools)
    yield from _among_blocks([request.messages, request.input])
    if request.extra_body:
        yield from asked_for(request.extra_body)


def searches_by_itself(model: str | None) -> bool:
    return bool(_SEARCHING_MODEL.search(model or ""))


def _is_web_plugin(plugin: dict[str, Any]) -> bool:
    return str(plugin.get("id")).startswith("web") and plugin.get("enabled") is not False


def _among_tools(tools: list[Tool] | None) -> Iterator[str]:
    for tool in tools or ():
        # Messages needs no type for an agent's own tool.
        kind = tool.type or ("custom" if tool.name else "without a type or a name")
        is_hosted = isinstance(tool.environment, Tool) and tool.environment.type != "local"
        if is_hosted or not _CONFINED_TOOL.fullmatch(kind):
            yield f"the tool {kind}"
        if tool.tools:
            yield from _among_tools(tool.tools)


def _among_blocks(blocks: list[Blocks]) -> Iterator[str]:
    """The list grows as it is walked. Each call has hundreds of blocks, so a plain one is cheap."""
    for block in blocks:
        if type(block) is list:
            blocks += block
        elif type(block) is Block:
            if type(block.content) is not str:
                blocks.append(block.content)
            if block.output or block.source or block.tool:
                blocks += (block.output, block.source, block.tool)
            if block.tools or block.definition:
                yield from _among_tools([block.definition] if block.definition else None)
                yield from _among_tools(block.tools)
            if block.type == "url":  # the source of an image or a document, in Messages
                yield FILE_BY_URL
            if (
                block.image_url
                or block.video_url
                or block.audio_url
                or block.file_url
                or block.file
            ):
                files = (block.image_url, block.video_url, block.audio_url, block.file_url)
                yield from (FILE_BY_URL for file in (*files, block.file) if _is_remote(file))


def _is_remote(file: object) -> bool:
    if isinstance(file, dict):
        return any(_is_remote(file.get(name)) for name in ("url", "file_data", "file_id"))
    # Otherwise it is the file's own bytes, or the id of one that the provider holds.
    return isinstance(file, str) and file[:5].lower() != "data:" and ":" in file
