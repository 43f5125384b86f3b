"""The setup form, and a Deployment's answers to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from astrabox.common import http
from astrabox.seams.channel import (
    GROUPING_FIELD,
    STREAMING_FIELD,
    Binding,
    ChannelDescriptor,
    ChannelField,
    ChannelIdFormat,
)

LONGEST_POLL_SECONDS = 50


@dataclass(frozen=True)
class Config:
    mode: str = "polling"
    grouping: str = "room"
    streaming: bool = False
    api_base_url: str = "https://api.telegram.org"
    poll_seconds: int = 25
    bot_id: str = ""
    bot_username: str = ""

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(**binding["channel_config"])


DESCRIPTOR = ChannelDescriptor(
    name="telegram",
    label="Telegram",
    config_fields=(
        ChannelField(
            "mode",
            "Receive by",
            required=False,
            kind="select",
            options=("polling", "webhook"),
            default=Config.mode,
            help="Polling needs no public address. A webhook needs ASTRABOX_PUBLIC_URL to be HTTPS.",
        ),
        GROUPING_FIELD,
        STREAMING_FIELD,
        ChannelField(
            "api_base_url",
            "Bot API address",
            required=False,
            default=Config.api_base_url,
            help="Change it only for a Bot API server of your own.",
        ),
        ChannelField(
            "poll_seconds",
            "Length of one poll, in seconds",
            required=False,
            kind="number",
            default=Config.poll_seconds,
            help="Lower it if a proxy cuts idle connections.",
        ),
        ChannelField("bot_id", "Bot ID", required=False, derived=True),
        ChannelField("bot_username", "Bot username", required=False, derived=True),
    ),
    credential_fields=(
        ChannelField(
            "bot_token",
            "Bot token",
            secret=True,
            placeholder="123456789:AA...",
            help="Send /newbot to @BotFather and paste the token that it gives you.",
        ),
    ),
    setup_url="https://t.me/BotFather",
    documentation_url="https://core.telegram.org/bots/features#botfather",
    participant_format="tg:user:ID, or tg:chat:ID for a message sent as a chat",
    participant_ids=ChannelIdFormat(
        r"tg:user:\d+|tg:chat:-?\d+", "tg:user:123456789", (("tg:user:", r"\d+"), ("tg:chat:", r"-\d+"))
    ),
    chat_ids=ChannelIdFormat(
        r"tg:chat:-?\d+(/business/.+|/direct/\d+)?", "tg:chat:-1001234567890", (("tg:chat:", r"-\d+"),)
    ),
    account_fields=("api_base_url", "bot_id"),
)


def checked_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Make the checks that a form field cannot express, and return the values to store."""
    http.check_url("api_base_url", config["api_base_url"])
    if config["poll_seconds"] not in range(1, LONGEST_POLL_SECONDS + 1):
        raise ValueError(f"poll_seconds must be a whole number from 1 to {LONGEST_POLL_SECONDS}")
    return {
        **config,
        "api_base_url": config["api_base_url"].rstrip("/"),
        "poll_seconds": int(config["poll_seconds"]),
    }


def check_token(token: str) -> None:
    # The token becomes part of each URL's path.
    if not re.fullmatch(r"[A-Za-z0-9_:-]+", token):
        raise ValueError("bot_token must be the token alone, as @BotFather gave it: 123456789:AA...")
