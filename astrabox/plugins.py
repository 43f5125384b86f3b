"""Loads and checks the plugins that installed distributions declare as entry points."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from django.core.exceptions import ImproperlyConfigured

from astrabox.common.redaction import describe_error
from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.agent_runtime import AgentRuntime
from astrabox.seams.channel import ChannelProvider
from astrabox.seams.channel.checks import provider_problems
from astrabox.seams.channel_accounts import ChannelAccountResolver
from astrabox.seams.channel_response import ChannelResponseJudge
from astrabox.seams.chat_policy import ChatPolicy
from astrabox.seams.tool import Tool

P = TypeVar("P")

BUILT_IN_TOOLS = frozenset(
    {
        *("ask_user", "search_notes", "channel_read", "inbox_ignore", "hand_over"),
        *(f"assignment_{verb}" for verb in ("start", "message", "inspect", "cancel", "report")),
    }
)


class PluginError(ImproperlyConfigured):
    """A plugin is invalid, so the service does not start."""


@dataclass
class Registry(Generic[P]):
    """The plugins of one entry-point group, `astrabox.providers.<kind>`, by name."""

    kind: str
    base: type[Any]
    problems: Callable[[P], list[str]] = lambda plugin: []
    at_most_one: bool = False

    @cached_property
    def installed(self) -> Mapping[str, P]:
        points = sorted(entry_points(group=f"astrabox.providers.{self.kind}"), key=lambda point: point.name)
        if self.at_most_one and len(points) > 1:
            names = " and ".join(map(_identify, points))
            raise PluginError(f"Only one {self.kind} plugin may be installed, but there are {names}.")
        plugins: dict[str, P] = {}
        claimed: dict[str, EntryPoint] = {}
        for point in points:
            plugin = self._load(point)
            for name in {point.name, plugin.name}:
                if (first := claimed.setdefault(name, point)) is not point:
                    raise PluginError(
                        f"The {self.kind} plugins {_identify(first)} and {_identify(point)} "
                        f"are both named {name!r}. Uninstall one."
                    )
            plugins[plugin.name] = plugin
        return plugins

    def _load(self, point: EntryPoint) -> Any:
        try:
            target = point.load()
            plugin = target() if isinstance(target, type) else target
            problems = self._check(plugin)
        except Exception as error:
            problems = [describe_error(error)]
        if problems:
            raise PluginError(f"The {self.kind} plugin {_identify(point)} is refused: {'; '.join(problems)}.")
        return plugin

    def _check(self, plugin: Any) -> list[str]:
        if not isinstance(plugin, self.base):
            return [f"it does not extend {self.base.__name__}"]
        if plugin.seams_api_version not in (None, SEAMS_API_VERSION):
            return [f"its seams_api_version is {plugin.seams_api_version}, and ours is {SEAMS_API_VERSION}"]
        if not plugin.name:
            return ["it has no name"]
        return self.problems(plugin)


def _identify(point: EntryPoint) -> str:
    distribution = f" from {point.dist.name}" if point.dist else ""
    return f"{point.name!r} ({point.value}{distribution})"


def _tool_problems(tool: Tool) -> list[str]:
    if tool.name in BUILT_IN_TOOLS:
        return [f"its name {tool.name!r} is a built-in tool's, so it needs another"]
    # A model's server refuses the whole request over one such name.
    fits = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)
    return [] if fits else ["its name must be up to 64 letters, digits, _ and -"]


channels = Registry[ChannelProvider]("channel", ChannelProvider, provider_problems)
judges = Registry[ChannelResponseJudge]("channel_response", ChannelResponseJudge, at_most_one=True)
account_resolvers = Registry[ChannelAccountResolver]("channel_accounts", ChannelAccountResolver)
chat_policies = Registry[ChatPolicy]("chat_policy", ChatPolicy)
runtimes = Registry[AgentRuntime]("agent_runtime", AgentRuntime)
tools = Registry[Tool]("tool", Tool, _tool_problems)

REGISTRIES: tuple[Registry[Any], ...] = (channels, judges, account_resolvers, chat_policies, runtimes, tools)


def load_all() -> dict[str, list[str]]:
    """Load every plugin, and return their names by kind.

    Raises a `PluginError` for the first that is refused.
    """
    return {registry.kind: list(registry.installed) for registry in REGISTRIES}
