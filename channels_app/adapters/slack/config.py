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

API_BASE_URL = "https://slack.com/api"

DESCRIPTOR = ChannelDescriptor(
    name="slack",
    label="Slack",
    config_fields=(
        ChannelField(
            key="mode",
            label="Mode",
            kind="select",
            options=("socket", "webhook"),
            default="socket",
            help="Socket Mode needs no public address. A webhook needs the app's signing secret as secret.",
        ),
        GROUPING_FIELD,
        ChannelField(
            key="reply_in_thread",
            label="Answer mentions in a thread",
            kind="boolean",
            default=True,
            help="Turn it off to answer in the channel, as one conversation. Applies to grouping by room.",
        ),
        STREAMING_FIELD,
        ChannelField(key="api_base_url", label="API address", default=API_BASE_URL),
        ChannelField(key="team_id", label="Workspace ID", required=False, derived=True),
        ChannelField(key="bot_user_id", label="Bot's user ID", required=False, derived=True),
        ChannelField(key="bot_id", label="Bot ID", required=False, derived=True),
        ChannelField(key="bot_name", label="Bot's handle", required=False, derived=True),
    ),
    credential_fields=(
        ChannelField(
            key="bot_token",
            label="Bot token",
            secret=True,
            placeholder="xoxb-…",
            help="Under OAuth & Permissions, once the app is installed.",
        ),
        ChannelField(
            key="app_token",
            label="App-level token",
            secret=True,
            required=False,
            placeholder="xapp-…",
            help="Socket Mode only. Make one under Basic Information, with the scope connections:write.",
        ),
    ),
    setup_url="https://api.slack.com/apps",
    documentation_url="https://docs.slack.dev/app-manifests/",
    participant_format="slack:user:ID",
    participant_ids=ChannelIdFormat(
        r"slack:user:[A-Z0-9]+", "slack:user:U024BE7LH", (("slack:user:", r"[UWB](?=.*\d)[A-Z0-9]{8,}"),)
    ),
    chat_ids=ChannelIdFormat(
        r"slack:chat:[A-Z0-9]+", "slack:chat:C024BE91L", (("slack:chat:", r"[CG](?=.*\d)[A-Z0-9]{8,}"),)
    ),
    account_fields=("api_base_url", "team_id", "bot_user_id"),
)


@dataclass(frozen=True)
class Config:
    mode: str = "socket"
    grouping: str = "room"
    reply_in_thread: bool = True
    streaming: bool = False
    api_base_url: str = API_BASE_URL
    team_id: str = ""
    bot_user_id: str = ""
    bot_id: str = ""
    bot_name: str = ""

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(**binding["channel_config"])
