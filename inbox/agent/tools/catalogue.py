"""Which tools a Turn may call, and which of them need approval."""

import logging
from collections.abc import Iterable
from fnmatch import fnmatchcase

from astrabox import plugins
from astrabox.seams.tool import Tool
from astrabox.work import aio
from deployments.models import McpServer
from inbox.agent.tools import background, chat, handing_over, knowledge, mcp, memory, reading, remind
from inbox.agent.tools.base import Builtin, Scope

logger = logging.getLogger(__name__)

AnyTool = Tool | type[Builtin]

BUILTINS: tuple[type[Builtin], ...] = (
    chat.AskUser,
    knowledge.SearchNotes,
    handing_over.HandOver,
    reading.ChannelRead,
    reading.InboxIgnore,
    background.AssignmentStart,
    background.AssignmentMessage,
    background.AssignmentInspect,
    background.AssignmentCancel,
    background.AssignmentReport,
)
OPTIONAL: tuple[type[Builtin], ...] = (
    memory.Remember,
    memory.Forget,
    remind.Remind,
)
"""Tools of ours that an Agent has only if it names them. A plugin with the same name replaces one."""


class Catalogue:
    """The tools of one Turn.

    The Agent has the built-in ones and those that it names, and its role and contexts narrow them.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._role = scope.configuration.role(scope.turn.terms.role)
        known = scope.configuration.contexts if scope.turn.contexts else {}
        attached = [known[name] for name in scope.turn.contexts if name in known]
        self._permitted = [*self._role.tools, *(pattern for context in attached for pattern in context.tools)]

    async def load(self) -> dict[str, AnyTool]:
        if self._scope.turn.terms.no_tools:
            return {}
        scope, named = self._scope, self._scope.deployment.agent.tools
        added = dict(plugins.tools.installed)
        for server in await aio.in_caller(lambda: scope.configuration.mcp_servers) if named else ():
            if could_name(named, server):
                _add_unclaimed(added, await mcp.cached_tools(server, scope.configuration.stamp))
        own: list[AnyTool] = [tool for tool in OPTIONAL if _matches(tool.name, named) and tool.offered(scope)]
        own += [tool for tool in added.values() if _matches(tool.name, named)]
        own += [tool for tool in BUILTINS if tool.offered(scope)]
        return {tool.name: tool for tool in own if self._allows(tool)}

    def needs_approval(self, tool: AnyTool) -> bool:
        return getattr(tool, "needs_approval", False) or _matches(tool.name, self._role.approve)

    def _allows(self, tool: AnyTool) -> bool:
        if tool is background.AssignmentReport:
            return True
        # An Assignment has no chat in which to get approval.
        unapprovable = self._scope.turn.session.is_assignment and self.needs_approval(tool)
        return _matches(tool.name, self._permitted) and not unapprovable


def _add_unclaimed(tools: dict[str, Tool], listed: Iterable[Tool]) -> None:
    """Add an MCP server's tools, skipping those whose name is taken.

    Its names can change at any time, so they cannot be refused at start-up like a plugin's.
    """
    for tool in listed:
        if tool.name in tools or tool.name in plugins.BUILT_IN_TOOLS:
            logger.warning("The MCP tool %s is left out, as another tool has its name.", tool.name)
        else:
            tools[tool.name] = tool


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def could_name(patterns: Iterable[str], server: McpServer) -> bool:
    """Whether one of an Agent's tool patterns may match a tool of this server."""
    prefix = f"{server.name}_"
    literals = [pattern.partition("*")[0] for pattern in patterns]
    return any(literal.startswith(prefix) or prefix.startswith(literal) for literal in literals)
