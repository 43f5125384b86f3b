"""What goes to a model and what comes back, whichever protocol carries it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.agent_runtime import ModelSettings, ToolSpec

_IMAGE_TOKENS = 1600
_MESSAGE_TOKENS = 8


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens.

    It is high for English, and about right for scripts of three bytes a character.
    """
    return len(text.encode(errors="replace")) // 3 + 1


def output_tokens(model: ModelSettings) -> int:
    return min(model.max_output_tokens, model.context_window // 4)


def prompt_tokens(model: ModelSettings) -> int:
    """What is left of the window for the prompt."""
    return model.context_window - output_tokens(model)


def is_signed(thought: Mapping[str, str]) -> bool:
    """Whether its vendor refuses this reasoning once the prompt before it has changed, as Anthropic does."""
    model = thought.get("model", "")
    is_from_first_release = "signature" in thought or "data" in thought
    return "anthropic" in model or "claude" in model or is_from_first_release


class Image(NamedTuple):
    media_type: str
    data: bytes


class Call(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""
    extra: Any = None
    """What the server attached to a call that version 0.1.0 saved. Now that is part of `thoughts`."""

    @property
    def input(self) -> dict[str, Any] | None:
        """The parsed arguments, or None if they are not a JSON object."""
        try:
            return parse_json_object(self.arguments or "{}")
        except APIError:
            return None


class ChatMessage(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    """For a tool's result, the call that it answers."""
    thoughts: tuple[dict[str, str], ...] = ()
    """The reasoning behind its calls, from `Completion.thoughts`. Some servers refuse results without it."""
    cache_up_to: bool = False
    """On a user's message: the next prompt is the same up to here, though not up to its last message."""

    @property
    def tokens(self) -> int:
        written = self.text + "".join(call.arguments for call in self.calls)
        return estimate_tokens(written) + _IMAGE_TOKENS * len(self.images) + _MESSAGE_TOKENS


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: Sequence[ChatMessage]
    tools: Sequence[ToolSpec] = ()
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the answer. A server may ignore it."""

    @property
    def tokens(self) -> int:
        fixed = self.system + "".join(f"{tool.description}{tool.parameters}" for tool in self.tools)
        return estimate_tokens(fixed) + sum(message.tokens for message in self.messages)


@dataclass
class Completion:
    pieces: list[str] = field(default_factory=list)
    """The visible text as it arrived. It only grows, so a reader of progress can keep its place."""
    calls: dict[int, Call] = field(default_factory=dict)
    thoughts: dict[int, dict[str, str]] = field(default_factory=dict)
    """Opaque and storable as JSON. Send them back with the results of `calls`."""
    input_tokens: int = 0
    output_tokens: int = 0
    finish_reason: str = ""
    """Empty while it streams. "length" means that the answer was cut at the limit on output."""
    lost_call: bool = False
    """That limit fell inside a tool call, which is left out of `calls`."""
    cost: float | None = None
    """None if the model has no known price."""
    model: str = ""
    """The label, or else the name, of the model that answered."""
    fallback_reason: str = ""
    """Why the model that was asked did not answer, if a fallback did. For operators only."""

    @property
    def raw_text(self) -> str:
        """The visible text, with any reasoning tags that the model wrote into it."""
        return "".join(self.pieces)
