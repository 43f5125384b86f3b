"""The parts of Slack's payloads that the adapter reads."""

from typing import Annotated, Any

from pydantic import Field, OnErrorOmit, model_validator

from astrabox.common.payloads import PlatformPayload

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]
Ts = Annotated[str, Field(pattern=r"^[0-9]{1,10}\.[0-9]{1,9}$")]
"""A message's time, which is also its ID within a channel. As a float it would lose digits."""

_SPOKEN_SUBTYPES = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}
_SLACK_ITSELF = {"USLACK", "USLACKBOT"}


class Payload(PlatformPayload):
    absent_values = (None, "")


class File(Payload):
    id: Id
    name: str | None = None
    mimetype: str = ""
    is_external: bool = False
    url_private: str | None = None
    url_private_download: str | None = None

    @property
    def hosted_url(self) -> str | None:
        """The file's address at Slack. None for an external file, whose author chose its address."""
        return None if self.is_external else self.url_private_download or self.url_private


class Element(Payload):
    """A block, or anything inside one."""

    type: str = ""
    title: "str | Element" = ""
    text: "str | Element" = ""
    description: "str | Element" = ""
    alt_text: str = ""
    value: str | int | float = ""
    url: str = ""
    name: str = ""
    """An emoji's name."""
    user_id: str = ""
    channel_id: str = ""
    range: str = ""
    """Whom a broadcast notifies, such as `here`."""
    fields: "list[OnErrorOmit[Element]]" = []
    elements: "list[OnErrorOmit[Element]]" = []
    accessory: "Element | None" = None
    rows: "list[list[Element]]" = []


class SharedBody(Payload):
    blocks: list[OnErrorOmit[Element]] = []


class SharedBlocks(Payload):
    message: SharedBody


class Attachment(Payload):
    """A shared message, a pasted table, a link's preview or another app's card. Never a file."""

    pretext: str = ""
    author_name: str = ""
    title: str = ""
    title_link: str = ""
    text: str = ""
    fields: list[OnErrorOmit[Element]] = []
    blocks: list[OnErrorOmit[Element]] = []
    actions: list[OnErrorOmit[Element]] = []
    footer: str = ""
    fallback: str = ""
    from_url: str | None = None

    is_share: bool = False
    is_msg_unfurl: bool = False
    author_id: str | None = None
    author_subname: str = ""
    channel_id: str | None = None
    channel_name: str = ""
    ts: str | float | None = None
    message_blocks: list[OnErrorOmit[SharedBlocks]] = []
    files: list[OnErrorOmit[File]] = []
    attachments: "list[OnErrorOmit[Attachment]]" = []

    @property
    def shows_message(self) -> bool:
        """Whether it is a shared message, or the preview of a link to one."""
        return self.is_share or self.is_msg_unfurl


class Profile(Payload):
    name: str | None = None
    real_name: str | None = None
    display_name: str | None = None


class User(Payload):
    id: Id
    name: str | None = None
    profile: Profile = Field(default_factory=Profile)
    deleted: bool = False
    is_owner: bool = False
    is_admin: bool = False
    is_restricted: bool = False


class Channel(Payload):
    id: Id
    name: str | None = None


class OtherMessage(Payload):
    """A message that an event refers to."""

    ts: Ts
    thread_ts: Ts | None = None
    subtype: str | None = None
    user: Id | None = None


class Message(Payload):
    """A `message` or `app_mention` event."""

    channel: Id
    ts: Ts
    channel_type: str | None = None
    subtype: str | None = None
    text: str = ""
    user: Id | None = None
    user_profile: Profile | None = None
    bot_id: Id | None = None
    bot_profile: Profile | None = None
    username: str | None = None
    thread_ts: Ts | None = None
    parent_user_id: Id | None = None
    files: list[OnErrorOmit[File]] = []
    blocks: list[OnErrorOmit[Element]] = []
    attachments: list[OnErrorOmit[Attachment]] = []
    edited: object = None
    deleted_ts: Ts | None = None
    message: OtherMessage | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_repeated_text(cls, data: Any) -> Any:
        """Drop the rich text of a person's message, which only repeats its `text`."""
        match data:
            case {"text": str(text), "blocks": list(blocks)} if text and not data.get("bot_id"):
                others = [
                    each for each in blocks if isinstance(each, dict) and each.get("type") != "rich_text"
                ]
                return {**data, "blocks": others}
        return data

    @property
    def is_spoken(self) -> bool:
        """Whether somebody wrote it. Slack's own notices, such as that somebody joined, do not count."""
        return self.subtype in _SPOKEN_SUBTYPES and self.user not in _SLACK_ITSELF

    @property
    def author(self) -> str | None:
        return self.user or self.bot_id

    @property
    def author_profile(self) -> Profile:
        return self.user_profile or self.bot_profile or Profile()

    @property
    def author_name(self) -> str | None:
        profile = self.author_profile
        return profile.display_name or profile.real_name or self.username or profile.name


class Action(Payload):
    type: str
    action_ts: Ts
    value: str | None = None


class Press(Payload):
    """A `block_actions` payload."""

    user: User
    channel: Channel
    message: OtherMessage
    actions: Annotated[list[Action], Field(min_length=1)]
