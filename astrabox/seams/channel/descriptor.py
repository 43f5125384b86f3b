"""What an adapter tells the console about itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

EXECUTION_MODES = ("owner", "account", "linked")


@dataclass(frozen=True)
class ChannelField:
    """One input of the setup form."""

    key: str
    label: str
    required: bool = True
    secret: bool = False
    kind: Literal["string", "number", "boolean", "select"] = "string"
    options: tuple[str, ...] = ()
    default: Any = None
    placeholder: str | None = None
    help: str | None = None
    derived: bool = False
    """Filled in by `validate_configuration`, such as the bot's own ID. The form does not ask for it."""

    def clean(self, value: Any) -> Any:
        """`value` as it is stored, None when it is unset, or a ValueError that names this field."""
        if isinstance(value, str):
            value = value.strip()
        if value is None or value == "":
            if self.required and self.default is None and not self.derived:
                raise ValueError(f"{self.key} is required")
            return self.default
        if self.kind == "select" and value not in self.options:
            raise ValueError(f"{self.key} must be one of: {', '.join(self.options)}")
        expected = {"string": (str,), "number": (int, float), "boolean": (bool,)}.get(self.kind)
        if expected and type(value) not in expected:
            raise ValueError(f"{self.key} must be a {self.kind}")
        return value


GROUPING_FIELD = ChannelField(
    "grouping",
    "Group messages by",
    required=False,
    kind="select",
    options=("room", "reply_chain"),
    default="room",
    help="What makes a conversation in a group, outside threads: the whole room, or each chain of replies.",
)
"""For an adapter that can report either kind of `conversation_key`."""

STREAMING_FIELD = ChannelField(
    "streaming",
    "Show replies as they are written",
    required=False,
    kind="boolean",
    default=False,
    help="Post a reply early and edit it as it grows, where the platform can edit a message.",
)
"""Among an adapter's `config_fields`, it lets each Deployment choose whether replies are streamed."""


def clean_fields(fields: tuple[ChannelField, ...], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` checked against `fields`, with defaults filled in and unset values left out."""
    known = [field.key for field in fields]
    if unknown := sorted(set(values) - set(known)):
        raise ValueError(f"unknown key {', '.join(unknown)}; the keys are: {', '.join(known) or 'none'}")
    cleaned = {field.key: field.clean(values.get(field.key)) for field in fields}
    return {key: value for key, value in cleaned.items() if value is not None}


@dataclass(frozen=True)
class ChannelIdFormat:
    """How an adapter writes the IDs of senders, or of chats. It lets a save refuse one that cannot match."""

    pattern: str
    """A regular expression that every ID which the adapter reports fits."""
    example: str
    completions: tuple[tuple[str, str], ...] = ()
    """Each is a prefix, and a regular expression for text that can only be an ID without that prefix."""

    def fits(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.ASCII) is not None

    def clean(self, text: str) -> str:
        """`text` as a whole ID, or a ValueError that shows the right form."""
        text = text.strip()
        if self.fits(text):
            return text
        for prefix, bare in self.completions:
            if re.fullmatch(bare, text, re.ASCII):
                return prefix + text
        raise ValueError(
            f"“{text}” would never match. Write it like {self.example}, as a message's page shows it."
        )


@dataclass(frozen=True)
class ChannelDescriptor:
    name: str
    label: str
    config_fields: tuple[ChannelField, ...] = ()
    credential_fields: tuple[ChannelField, ...] = ()
    callback_path: str | None = None
    setup_url: str | None = None
    documentation_url: str | None = None
    execution_modes: tuple[str, ...] = EXECUTION_MODES
    participant_format: str | None = None
    participant_example: str | None = None
    """By default, the example in `participant_ids`."""
    participant_ids: ChannelIdFormat | None = None
    chat_ids: ChannelIdFormat | None = None
    account_fields: tuple[str, ...] = ()
    """The keys of the settings that together name the account, if only one Deployment may use it at a time.

    A setting that is left unset stands for every value.
    """

    def __post_init__(self) -> None:
        if self.participant_example is None and self.participant_ids:
            object.__setattr__(self, "participant_example", self.participant_ids.example)


@dataclass(frozen=True)
class ChannelSetupAid:
    """Something that helps to set up the platform's side: a link to open, or text to paste."""

    label: str
    url: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class ChannelDiagnosis:
    """What `doctor` learns from the platform about a Deployment."""

    problems: tuple[str, ...] = ()
    """Each says what is wrong and what to do about it."""
    hears_only_mentions: str | None = None
    """Set when the platform withholds ordinary group messages. It says how to change that."""
