"""Tools from MCP servers. Each listing and call has its own connection, so none goes stale."""

import asyncio
import base64
import hashlib
import importlib
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx2
from django.db import IntegrityError
from django.utils.text import Truncator

from astrabox.common.redaction import ExplainedError, describe_error, remember_secret
from astrabox.seams.file import File
from astrabox.seams.tool import Tool, ToolContext, ToolError, ToolResult
from astrabox.work import aio
from deployments.models import McpServer
from inbox.models import McpListing

logger = logging.getLogger(__name__)

_NAME_CHARS = 64
_LISTING_SECONDS = 300
_RELIST_AFTER_FAILURE_SECONDS = 10
_TEXT_TYPES = ("text/", "application/json")
_MAY_SPEAK_SSE = (400, 404, 405)

_listings: dict[tuple[int, str], tuple[float, list["McpTool"]]] = {}
"""By server and configuration stamp: when the listing expires, and its tools."""


class McpTool(Tool):
    def __init__(self, server: McpServer, listed: Any) -> None:
        self.name = _name_for_models(f"{server.name}_{listed.name}")
        self.description = listed.description or ""
        self.parameters = listed.input_schema
        self.needs_approval = server.needs_approval
        # The hint is the server's own word, so it counts only where its tools may run unasked.
        hinted = listed.annotations is not None and listed.annotations.read_only_hint is True
        self.read_only = hinted and not server.needs_approval
        self.timeout_seconds = server.timeout_seconds
        self.server = server
        self._remote_name = listed.name

    async def run(self, *, arguments: Mapping[str, Any], context: ToolContext) -> Any:
        meta = {
            "astrabox/account": context.account and context.account.username,
            "astrabox/participant": context.participant,
            "astrabox/tool_context": dict(context.tool_context),
            "astrabox/contexts": dict(context.contexts),
        }
        async with connect(self.server) as client:
            result = await client.call_tool(self._remote_name, dict(arguments), meta=meta)
        text = "\n".join(map(_as_text, result.content))
        if result.is_error:
            raise ToolError(text)
        files = [file for block in result.content if (file := _as_file(block))]
        value = text or result.structured_content
        return ToolResult(value, files) if files else value


def _as_file(block: Any) -> File | None:
    """Turn an image, a sound or a binary resource into a file, unless it is marked as not for the user."""
    audience = block.annotations and block.annotations.audience
    if audience and "user" not in audience:
        return None
    if block.type in ("image", "audio"):
        return File("", base64.b64decode(block.data), block.mime_type)
    if block.type == "resource" and hasattr(block.resource, "blob"):
        resource = block.resource
        media_type = resource.mime_type or ""
        # Text is for the model to read, unless it is expressly for the user.
        if audience or not media_type.startswith(_TEXT_TYPES):
            return File(
                unquote(str(resource.uri).partition("?")[0]), base64.b64decode(resource.blob), media_type
            )
    return None


def _as_text(block: Any) -> str:
    """Turn one part of a result into text.

    What is not text is named, so that the model knows that it exists.
    """
    match block.type:
        case "text":
            return str(block.text)
        case "resource":
            return f"[{block.resource.uri}]\n{_content_of(block.resource)}"
        case "resource_link":
            return f"[{block.name}]({block.uri}) {block.description or ''}".strip()
    return f"({block.type} omitted)"


def _content_of(resource: Any) -> str:
    if hasattr(resource, "text"):
        return str(resource.text)
    kind = resource.mime_type or "binary data"
    if kind.startswith(_TEXT_TYPES):
        return base64.b64decode(resource.blob).decode(errors="replace")
    return f"({kind} omitted)"


def _name_for_models(full: str) -> str:
    """Make a tool name that models accept. A long one ends in a hash, so that similar names stay apart."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", full)
    if len(name) <= _NAME_CHARS:
        return name
    return f"{name[: _NAME_CHARS - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


async def list_tools(server: McpServer) -> list[McpTool]:
    async with asyncio.timeout(server.timeout_seconds), connect(server) as client:
        page = await client.list_tools()
        found = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            found += page.tools
    return [McpTool(server, listed) for listed in found]


async def cached_tools(server: McpServer, stamp: str) -> list[McpTool]:
    """Return the server's tools, from a cache if fresh.

    One that cannot be reached offers none, and the Turn goes on without it.
    """
    key = (server.pk, stamp)
    expires, tools = _listings.get(key, (0, []))
    if time.monotonic() < expires:
        return tools
    try:
        tools, keep, problem = await list_tools(server), _LISTING_SECONDS, ""
    except Exception as error:
        tools, keep, problem = [], _RELIST_AFTER_FAILURE_SECONDS, describe_error(error)
        logger.warning("The MCP server %s did not list its tools: %s", server.name, problem)
    await aio.in_caller(_remember, server, problem)
    for stale in [other for other in _listings if other[1] != stamp]:
        del _listings[stale]
    _listings[key] = (time.monotonic() + keep, tools)
    return tools


def _remember(server: McpServer, problem: str) -> None:
    if not McpListing.objects.filter(server=server, error=problem).exists():
        with suppress(IntegrityError):  # The server has just been deleted.
            McpListing.objects.update_or_create(server=server, defaults={"error": problem})


def check(server: McpServer, *, remember: bool = False) -> str:
    """List the tools as a Turn does, and name them. None is called, since a call may change something.

    `remember` keeps the result for the console, so give it only for a server as it is saved.
    """
    try:
        offered = _try(server)
    except ExplainedError as failure:
        if remember:
            _remember(server, str(failure))
        raise
    if remember:
        _remember(server, "")
    return offered


def _try(server: McpServer) -> str:
    remember_secret(server.secrets)
    try:
        names = [tool.name for tool in aio.run(list_tools(server), timeout=server.timeout_seconds)]
    except TimeoutError:
        raise ExplainedError(f"No answer came within {server.timeout_seconds} s.") from None
    except Exception as error:
        raise ExplainedError(describe_error(error)) from None
    if not names:
        raise ExplainedError("It answers, but offers no tools.")
    return Truncator(f"It offers {len(names)}: {', '.join(names)}.").chars(500)


@asynccontextmanager
async def connect(server: McpServer) -> AsyncIterator[Any]:
    # The import takes about a second, which would stall every other call on the loop.
    await asyncio.to_thread(importlib.import_module, "mcp.client.streamable_http")
    await asyncio.to_thread(importlib.import_module, "mcp.client.sse")
    async with AsyncExitStack() as stack:
        opener = _open_program if server.transport == McpServer.Transport.STDIO else _open_address
        yield await opener(server, stack)


async def _open_program(server: McpServer, stack: AsyncExitStack) -> Any:
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    program = StdioServerParameters(command=server.command[0], args=server.command[1:], env=server.secrets)
    # Its error output could quote its secrets.
    transport = stdio_client(program, errlog=stack.enter_context(Path(os.devnull).open("w")))  # noqa: SIM115
    try:
        return await stack.enter_async_context(Client(transport, validate_tool_results=False))
    except (FileNotFoundError, PermissionError) as error:
        # The program is not quoted: a whole command line, given by mistake, may hold a secret.
        raise ExplainedError(
            f"Its program could not be started: {error.strerror}. Check that it is installed on the host "
            "that runs AstraBox, and give each argument apart from it."
        ) from None


async def _open_address(server: McpServer, stack: AsyncExitStack) -> Any:
    """Connect by streamable HTTP, or by the older SSE if the server refuses that, as the MCP specification
    advises.
    """
    from mcp import Client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    status, seconds = 200, server.timeout_seconds

    async def note_status(response: httpx2.Response) -> None:
        nonlocal status
        status = response.status_code

    http = httpx2.AsyncClient(
        headers=server.secrets, timeout=seconds, event_hooks={"response": [note_status]}
    )
    transport = streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
    try:
        return await stack.enter_async_context(Client(transport, validate_tool_results=False))
    except Exception:
        if status < 400:
            raise
    if status in _MAY_SPEAK_SSE:
        transport = sse_client(server.url, server.secrets, timeout=seconds, sse_read_timeout=seconds)
        try:
            return await stack.enter_async_context(
                Client(transport, mode="legacy", validate_tool_results=False)
            )
        except httpx2.HTTPStatusError as error:  # Its message quotes the address, which may hold a token.
            status = error.response.status_code
    raise ExplainedError(f"The MCP server answered HTTP {status}.")
