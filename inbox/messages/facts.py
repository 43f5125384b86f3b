"""The values that are frozen on a Message."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from astrabox.seams.channel import ChannelRoom, ChannelSender, ChannelSenderChat, ChannelThread, MediaKind
from astrabox.seams.chat_policy import Attach, ContextRule
from deployments.access import DEFAULT_CONTEXT
from deployments.models import DEFAULT_ROLE


@dataclass(frozen=True)
class Facts:
    """What the platform said about a message, apart from its text."""

    chat: str
    """The chat's subject in access rules."""
    direct: bool = False
    mention: bool = False
    reply_to_agent: bool = False
    observation: bool = False
    """True until the platform gives permission to answer."""
    wait_expired: bool = False
    """It was authorized, and its sender was then told that its text never came."""
    arrived_after: int = 0
    """For a message that was authorized first, the Conversation's last Message when its text came."""
    reported_conversation: str | None = None
    reference: str | None = None
    follows_reference: bool = False
    question_id: int | None = None
    """The question that it quotes."""
    action: str | None = None
    echo_of: Literal["self", "teammate"] | None = None
    room: ChannelRoom | None = None
    sender: ChannelSender = field(default_factory=ChannelSender)
    thread_root: ChannelThread | None = None
    sender_chat: ChannelSenderChat | None = None
    automatic_forward: bool = False
    media: tuple[MediaKind, ...] = ()
    reply_to_media: tuple[MediaKind, ...] = ()
    on_behalf: Literal["owner", "counterpart"] | None = None
    message_id: int | str | None = None
    bot_id: str | None = None
    album_id: str | None = None
    hold_seconds: float = 0
    forwards: bool = False
    """Whether it forwards messages that are stored as its Quotes."""
    forward_origins: Mapping[str, Mapping[str, Any]] | None = None
    """Where to look up the authors of its forwards, by their keys, until that has been done."""
    edited: bool = False
    """Whether an edit added its mention."""

    @property
    def addressed(self) -> bool:
        return self.direct or self.mention or self.reply_to_agent

    def addressed_as(self, copy: "Facts") -> "Facts":
        """Return these facts with the addressing of another signal about the same message.

        A group message does not become a DM.
        """
        return replace(
            self,
            mention=self.mention or copy.mention or (copy.direct and not self.direct),
            reply_to_agent=self.reply_to_agent or copy.reply_to_agent,
        )

    @property
    def from_bot(self) -> bool:
        return self.sender.is_bot or self.echo_of is not None


@dataclass(frozen=True)
class Terms:
    """What a decision to answer tells the Turn."""

    role: str = DEFAULT_ROLE
    steer: str = ""
    tool_context: Mapping[str, Any] = field(default_factory=dict)
    context: ContextRule = DEFAULT_CONTEXT
    attach: tuple[Attach, ...] = ()
    pins: Mapping[str, str] = field(default_factory=dict)
    unprompted: bool = False
    """It runs at nobody's request, and so with nobody's authority: a digest, a wake-up call or a report."""
    direct: bool = False
    volunteered: bool = False
    """The Agent chose to answer a message that did not address it. It is still its sender's Turn."""
    people_first: bool = False
    """Nobody asked the Agent, and a person who answers before the reply is sent overtakes it."""
    needs_source: bool = False
    """A reply that cites nothing is not posted."""
    reviewed: bool = False
    """Its reply is a draft until a person approves it, and it may post nothing else."""
    helpers: tuple[str, ...] = ()
    """The sender IDs of the people to whom it may hand over."""
    own_role: bool = False
    """An event hook chose its role, so it does not follow the chat's."""
    no_tools: bool = False

    @property
    def may_stay_silent(self) -> bool:
        """Whether the Turn may end without a reply or a failure notice, because nobody asked the Agent."""
        return self.unprompted or self.volunteered

    @property
    def may_stream(self) -> bool:
        """Whether the reply may be shown as it is written. A chat cannot take a stream back."""
        return not (self.may_stay_silent or self.needs_source)

    @property
    def may_post_later(self) -> bool:
        """Whether it may arrange a later post, which would be neither reviewed nor checked for a source."""
        return not (self.reviewed or (self.needs_source and self.volunteered))

    def for_own_work(self, *, unprompted: bool) -> "Terms":
        """Return the terms of a later Turn that no message starts, which keeps only this one's authority."""
        return replace(
            self,
            steer="",
            attach=(),
            unprompted=unprompted,
            volunteered=False,
            people_first=False,
            needs_source=False,
            reviewed=False,
        )

    def shares_turn_with(self, other: "Terms") -> bool:
        """Whether one Turn may answer both. A late reply quotes its own question, so it shares with none."""
        if any(terms.people_first and terms.volunteered for terms in (self, other)):
            return False
        alike = ("role", "steer", "tool_context", "reviewed")
        return all(getattr(self, name) == getattr(other, name) for name in alike)
