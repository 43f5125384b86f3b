"""The judge that decides whether to answer a message nobody addressed. See docs/engagement.md."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from astrabox.seams import SEAMS_API_VERSION


@dataclass(frozen=True)
class ChannelContextMessage:
    participant: str | None
    content: str
    timestamp: datetime | None = None
    quotes: "ChannelContextMessage | None" = None
    """For the judged message and the `later` ones: the message that it replies to."""


@dataclass(frozen=True)
class ChannelResponseContext:
    deployment_id: str
    channel_name: str
    conversation: str
    message: ChannelContextMessage
    policy: str
    instruction: str
    binding_revision: int
    selection_reason: Literal["participated_topic", "proactive_policy"]
    participated: bool
    context: tuple[ChannelContextMessage, ...] = ()
    """The topic's earlier messages that no Turn has seen, oldest first."""
    later: tuple[ChannelContextMessage, ...] = ()
    """What the chat said while the message waited for people, oldest first."""


@dataclass(frozen=True)
class ChannelResponseDecision:
    respond: bool
    reason: str = ""
    """Kept on the message's record, so it must hold no secret."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """What judging cost, in the currency of the models' prices."""

    def __post_init__(self) -> None:
        if not isinstance(self.respond, bool) or not isinstance(self.reason, str):
            raise TypeError("respond must be a bool and reason a string")


class ChannelResponseJudge(ABC):
    name: str = ""
    seams_api_version: int = SEAMS_API_VERSION

    @abstractmethod
    async def judge(self, *, context: ChannelResponseContext) -> ChannelResponseDecision:
        """Decide whether to answer, and raise when unsure.

        Have no side effects, since a message can be judged again.
        """
