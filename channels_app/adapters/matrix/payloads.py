"""The parts of a homeserver's answers that the adapter reads.

Any member of a room can put any JSON into an event. So events stay raw until each is read by itself,
and one that is malformed or nested too deeply cannot spoil the page that holds it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from astrabox.common.payloads import storable

Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True)


class Unsigned(Payload):
    membership: Text | None = None
    """The bot's own standing in the room when the event was sent."""
    prev_content: dict[Any, Any] | None = None
    redacted_because: Any = None
    relations: dict[Any, Any] = Field({}, alias="m.relations")
    """What the homeserver adds about later events, such as the latest edit."""


class Event(Payload):
    type: Text
    sender: Text
    content: dict[Any, Any] = {}
    event_id: Text = ""
    origin_server_ts: int | None = None
    state_key: Text | None = None
    redacts: Any = None
    unsigned: Unsigned = Field(default_factory=Unsigned)

    @property
    def sent_at(self) -> datetime | None:
        if self.origin_server_ts is not None:
            with suppress(OverflowError, ValueError, OSError):
                return datetime.fromtimestamp(self.origin_server_ts / 1000, UTC)
        return None

    @property
    def is_redacted(self) -> bool:
        return bool(self.unsigned.redacted_because) or not self.content

    @property
    def message(self) -> "MessageContent | None":
        """Its content, if that is a well-formed message."""
        with suppress(ValidationError):
            return MessageContent.model_validate(self.content)
        return None

    @property
    def annotation(self) -> "Relation | None":
        """What a reaction puts on which event. None if it is malformed, or has been taken back."""
        with suppress(ValidationError):
            relation = Relation.model_validate(self.content.get("m.relates_to"))
            return relation if relation.rel_type == "m.annotation" else None
        return None

    def edited_by(self, edit: "Event") -> "Event | None":
        """This event with the content that `edit` gives it. None unless its own sender made the edit."""
        new = edit.message and edit.message.new_content
        if not new or (edit.sender, edit.type) != (self.sender, self.type) or self.is_redacted:
            return None
        # An edit cannot move a message to another thread.
        return self.model_copy(update={"content": new | {"m.relates_to": self.content.get("m.relates_to")}})

    def text(self, field: str) -> str | None:
        """A field of the content, if it holds text."""
        value = self.content.get(field)
        return storable(value) if isinstance(value, str) and value else None


def read_events(raw_events: Iterable[Any]) -> Iterator[Event]:
    """The events that have the envelope which every homeserver must give them."""
    for raw in raw_events:
        with suppress(ValidationError):
            yield Event.model_validate(raw)


class EventReference(Payload):
    event_id: Text


class Relation(Payload):
    rel_type: Text | None = None
    event_id: Text | None = None
    in_reply_to: EventReference | None = Field(None, alias="m.in_reply_to")
    is_falling_back: bool = False
    key: Text = ""
    """A reaction's emoji."""

    @property
    def thread_id(self) -> str | None:
        return self.event_id if self.rel_type == "m.thread" else None

    @property
    def quoted_id(self) -> str | None:
        """The event that it quotes. A thread's fallback reply for older clients is not a quote."""
        if self.in_reply_to is None or (self.thread_id and self.is_falling_back):
            return None
        return self.in_reply_to.event_id


class Mentions(Payload):
    user_ids: list[Any] | None = None


class MessageContent(Payload):
    body: Text
    msgtype: Text = ""
    formatted_body: Text | None = None
    filename: Text | None = None
    url: Text | None = None
    geo_uri: Text | None = None
    mentions: Mentions | None = Field(None, alias="m.mentions")
    relation: Relation | None = Field(None, alias="m.relates_to")
    new_content: dict[Any, Any] | None = Field(None, alias="m.new_content")

    @property
    def replaced_id(self) -> str | None:
        """The event that this one edits."""
        return self.relation.event_id if self.relation and self.relation.rel_type == "m.replace" else None


class EventList(Payload):
    events: list[Any] = []
    limited: bool = False


class JoinedRoom(Payload):
    timeline: EventList = Field(default_factory=EventList)


class InvitedRoom(Payload):
    invite_state: EventList = Field(default_factory=EventList)


class SyncRooms(Payload):
    join: dict[Text, JoinedRoom] = {}
    invite: dict[Text, InvitedRoom] = {}
    leave: dict[Text, Any] = {}


class Sync(Payload):
    next_batch: Text
    rooms: SyncRooms = Field(default_factory=SyncRooms)


class EventPage(Payload):
    chunk: list[Any]
    end: Text | None = None


class Account(Payload):
    user_id: Text


class JoinedRooms(Payload):
    joined_rooms: list[Text]


class Failure(Payload):
    errcode: Text = ""
    error: Text = ""
    retry_after_ms: int | None = None
