"""The setup form, and a Deployment's answers to it."""

from dataclasses import dataclass
from typing import Self

from astrabox.seams.channel import (
    GROUPING_FIELD,
    STREAMING_FIELD,
    Binding,
    ChannelDescriptor,
    ChannelField,
    ChannelIdFormat,
)

API_BASE_URL = "https://discord.com/api/v10"

DESCRIPTOR = ChannelDescriptor(
    name="discord",
    label="Discord",
    config_fields=(
        GROUPING_FIELD,
        STREAMING_FIELD,
        ChannelField(key="api_base_url", label="API address", default=API_BASE_URL),
        ChannelField(key="application_id", label="Application ID", required=False, derived=True),
        ChannelField(key="bot_user_id", label="Bot's user ID", required=False, derived=True),
        ChannelField(key="bot_name", label="Bot's name", required=False, derived=True),
    ),
    credential_fields=(
        ChannelField(
            key="bot_token",
            label="Bot token",
            secret=True,
            help="From Reset Token on the application's Bot page. Turn on Message Content Intent there too.",
        ),
    ),
    setup_url="https://discord.com/developers/applications",
    documentation_url="https://discord.com/developers/docs/quick-start/getting-started",
    participant_format="discord:user:ID",
    participant_ids=ChannelIdFormat(
        r"discord:user:\d+", "discord:user:80351110224678912", (("discord:user:", r"\d{17,20}"),)
    ),
    chat_ids=ChannelIdFormat(
        r"discord:chat:\d+", "discord:chat:41771983423143937", (("discord:chat:", r"\d{17,20}"),)
    ),
    account_fields=("api_base_url", "bot_user_id"),
)


@dataclass(frozen=True)
class Config:
    grouping: str = "room"
    streaming: bool = False
    api_base_url: str = API_BASE_URL
    application_id: str = ""
    bot_user_id: str = ""
    bot_name: str = ""

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(**binding["channel_config"])
