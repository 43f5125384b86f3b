"""Code that overrides a Deployment's access rules. See docs/chat-policies.md."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, StrictBool, StrictInt
from pydantic.dataclasses import dataclass

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.channel import ChannelSenderChat, ChannelThread, MediaKind, MemberStatus

Tier = Literal["owner", "member", "stranger", "blocked"]
AgentScope = Literal["chat", "thread"]
Engage = Literal[
    "all", "always", "proactive", "participated", "digest", "mentions", "addressed", "silent", "never"
]
Count = Annotated[StrictInt, Field(ge=0)]
Wait = Annotated[float, Field(strict=True, ge=0, le=limits.WAIT_FOR_PEOPLE_SECONDS)]
SenderId = Annotated[str, Field(min_length=1, max_length=limits.KEY_CHARS)]

# These values come from policies and YAML files, so each checks itself and accepts plain mappings.
_CHECKED = ConfigDict(extra="forbid", validate_by_name=True, defer_build=True)


@dataclass(frozen=True, config=_CHECKED)
class ContextRule:
    """What a Turn is shown of the room."""

    thread: Count | StrictBool | None = None
    """How many rows to show, or False for no block at all."""
    peers: StrictBool | None = None
    from_: Literal["members", "all"] | None = Field(
        default=None, validation_alias="from", serialization_alias="from"
    )

    def __post_init__(self) -> None:
        if self.thread is True:
            raise ValueError("thread must be a number of rows, 0 or more, or false")


@dataclass(frozen=True, config=_CHECKED)
class Limit:
    turns_per_hour: Count | None = Field(default=None, alias="turnsPerHour")


@dataclass(frozen=True, config=_CHECKED)
class Attach:
    """Links a Turn to a feature context, and optionally to one entity in it."""

    context: str
    entity: str | None = None


@dataclass(frozen=True, config=_CHECKED)
class ChatRule:
    """One tier of a chat's rule. A field left as None keeps the value of the tier below."""

    role: str | None = None
    members: Literal["everyone", "admins"] | tuple[str, ...] | None = None
    engage: Engage | None = None
    response_instruction: str | None = None
    agent: AgentScope | None = None
    context: ContextRule | None = None
    limit: Limit | None = None
    pins: Mapping[str, str] | None = None
    """Feature contexts that this chat is always about, each with its entity."""
    wait_for_people_seconds: Wait | None = None
    """How long people have to answer a message that does not address the Agent. 0 turns the wait off."""
    require_sources: StrictBool | None = None
    review_unprompted: StrictBool | None = None
    helpers: tuple[SenderId, ...] | None = None
    """The people whom the Agent hands over to."""


@dataclass(frozen=True, config=_CHECKED)
class Transcribe:
    auto_post: StrictBool = Field(default=False, alias="autoPost")


@dataclass(frozen=True, config=_CHECKED)
class EngagementDecision:
    engage: StrictBool
    steer: str | None = None
    """An instruction for this Turn."""
    tool_context: Annotated[Mapping[str, JsonValue], BeforeValidator(storable)] | None = None
    """Reaches this Turn's tools and never its prompt."""
    agent: AgentScope | None = None
    context: ContextRule | None = None
    """`thread` and `peers` override the rule's, each by itself."""
    attach: tuple[Attach, ...] = ()
    transcribe: Transcribe | None = None


@dataclasses.dataclass(frozen=True)
class Surface:
    kind: str
    chat_id: str
    bot_id: str


@dataclasses.dataclass(frozen=True)
class Sender:
    id: str | None
    username: str | None = None
    name: str | None = None
    on_behalf_of_chat: Literal["self", "linked", "other"] | None = None


@dataclasses.dataclass(frozen=True)
class OnBehalf:
    author: Literal["owner", "counterpart"]
    owner_replied_at: int | None = None
    """When the owner last wrote in this chat, in milliseconds since the epoch."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChatSignals:
    """What `chat()` sees."""

    surface: Surface
    bot: str
    """This Agent's name."""
    roster: tuple[str, ...]
    """The names of the Team's Agents on this platform, oldest first."""
    scope: Literal["dm", "group"]
    chat: str
    chat_title: str | None
    rule: ChatRule
    """The rule so far. A `members` list is cut down to the sender's own entry."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SenderSignals(ChatSignals):
    """What `sender()` sees."""

    sender: Sender
    tier: Tier
    member_status: Callable[[], Awaitable[MemberStatus | None]]
    """Asks the platform, and remembers the answer for five minutes."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EngagementSignals(SenderSignals):
    """What `engage()` sees. The tier is always `owner` or `member`."""

    addressed: bool
    text: str | None = None
    automatic_forward: bool = False
    sender_chat: ChannelSenderChat | None = None
    media: tuple[MediaKind, ...] = ()
    reply_to_media: tuple[MediaKind, ...] = ()
    thread_root: ChannelThread | None = None
    message_id: int | str | None = None
    on_behalf: OnBehalf | None = None


class ChatPolicy:
    """Code that overrides the access rules. Implement any of the three methods, with `def` or `async def`.
    Returning None defers to the rules.

    Explain and backtest call them too, so they must have no side effects. An exception is retried.
    """

    name: str = ""
    seams_api_version: int = SEAMS_API_VERSION

    def chat(self, signals: ChatSignals) -> Any:
        """Return a `ChatRule` to lay over the stored rules, or False to leave the chat unserved."""

    def sender(self, signals: SenderSignals) -> Any:
        """Return the sender's `Tier`."""

    def engage(self, signals: EngagementSignals) -> Any:
        """Return whether to answer: True, False or an `EngagementDecision`."""
