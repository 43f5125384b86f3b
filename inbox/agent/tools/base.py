"""The shape of a built-in tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict

from astrabox.seams.agent_runtime import Answer, Ask, ToolSpec
from deployments.cache import Configuration
from deployments.models import Deployment
from inbox.models import ToolCall, Turn


class Asker(Protocol):
    def __call__(self, *, key: str, question: Ask) -> Awaitable[Answer]: ...


@dataclass(frozen=True)
class Scope:
    configuration: Configuration
    deployment: Deployment
    turn: Turn


class Builtin(BaseModel):
    """The fields are the tool's arguments, and the docstring is what the model is told about it."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: ClassVar[str]
    read_only: ClassVar[bool] = False

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return True

    @property
    def harmless(self) -> bool:
        """Whether this call changes nothing that a retry of the Turn must not repeat."""
        return self.read_only

    def run(self, scope: Scope) -> Any:
        """Do the work and return the result.

        A `read_only` tool runs without the Team's lock. Any other runs under it, in the transaction
        that records the call.
        """
        raise NotImplementedError

    def accept(self, scope: Scope, call: ToolCall, result: Any) -> Any:
        """Return a `read_only` tool's result as it is to be stored.

        This runs under the Team's lock, with `call` saved, so it can allow for what changed during `run`.
        """
        return result


class InChatOnly(Builtin):
    """A tool that neither Assignments nor Turns under review get, as it may lead to a post in the chat."""

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return not (scope.turn.session.is_assignment or scope.turn.terms.reviewed)


def _spec_of(tool: type[Builtin]) -> ToolSpec:
    schema = tool.model_json_schema()
    description = " ".join(schema.pop("description").split())
    return ToolSpec(tool.name, description, _plain(schema, schema.pop("$defs", {})))


spec_of: Callable[[type[Builtin]], ToolSpec] = cache(_spec_of)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Simplify a schema: drop references, titles and null branches, which cost tokens and which small servers
    refuse.
    """
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        schema = {**schema["anyOf"][0], **schema}
    plain = {key: value for key, value in schema.items() if key not in ("title", "anyOf", "default")}
    if "properties" in plain:
        plain["properties"] = {name: _plain(item, definitions) for name, item in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = _plain(plain["items"], definitions)
    return plain
