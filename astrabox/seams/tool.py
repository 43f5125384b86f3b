"""Something the Agent can do during a Turn. See docs/tools.md."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from astrabox.common.redaction import ExplainedError
from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.file import File


@dataclass(frozen=True)
class Account:
    """The Django user that a Turn runs as."""

    id: int
    username: str
    email: str = ""


@dataclass(frozen=True)
class ToolContext:
    """Facts about a tool call that core provides. None of them comes from the model."""

    agent_id: str
    deployment_id: str
    session_id: int
    turn_id: str
    call_id: str
    account: Account | None
    participant: str | None
    """Who asked for the Turn. None if nobody did, or several people did."""
    role: str
    tool_context: Mapping[str, Any] = field(default_factory=dict)
    """What the chat policy's `engage()` attached."""
    contexts: Mapping[str, str | None] = field(default_factory=dict)
    """The attached feature contexts, each with its entity."""


@dataclass(frozen=True)
class ToolResult:
    """A result with files. The model reads `value`, and the files are posted with its reply."""

    value: Any = ""
    files: Sequence[File] = ()


class ToolError(ExplainedError):
    """The call did not work. The model reads the message and carries on."""


class Tool(ABC):
    name: str = ""
    description: str = ""
    parameters: Mapping[str, Any] = {"type": "object", "properties": {}}
    """A JSON Schema for `arguments`. The model may ignore it, so check what you rely on."""
    needs_approval: bool = False
    read_only: bool = False
    """It changes nothing, so a Turn that fails after calling it is retried, and may call it again."""
    timeout_seconds: float = 60
    seams_api_version: int = SEAMS_API_VERSION

    @abstractmethod
    async def run(self, *, arguments: Mapping[str, Any], context: ToolContext) -> Any:
        """Return text, a JSON value or a `ToolResult`. Unless `read_only`, a call is never repeated."""
