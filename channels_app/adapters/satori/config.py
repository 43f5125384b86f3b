"""The setup form, and the checks of a Deployment's answers to it."""

import re
from collections.abc import Mapping
from typing import Any

from astrabox.seams.channel import (
    GROUPING_FIELD,
    STREAMING_FIELD,
    ChannelDescriptor,
    ChannelField,
    ChannelIdFormat,
)

MESSAGE_CHARS = 2000

_ADDRESS = re.compile(r"(?:http|ws)(s?://[^\s/?#@]+(?:/[^\s?#]*?)??)(?:/v1(?:/events)?)?/*")
_ALLOWED_MESSAGE_CHARS = range(100, 100_001)

DESCRIPTOR = ChannelDescriptor(
    name="satori",
    label="Satori (Feishu, DingTalk, QQ and others)",
    config_fields=(
        ChannelField(
            "endpoint",
            "Gateway URL",
            placeholder="http://127.0.0.1:5140/satori",
            help="The gateway's address, up to /v1.",
        ),
        ChannelField(
            "login",
            "Login",
            required=False,
            placeholder="feishu:ou_1a2b3c",
            help="One of the gateway's accounts, as PLATFORM:ID. Leave it empty to serve them all.",
        ),
        GROUPING_FIELD,
        STREAMING_FIELD,
        ChannelField(
            "max_message_length",
            "Longest message",
            required=False,
            kind="number",
            default=MESSAGE_CHARS,
            help="In characters. A longer reply is sent in parts.",
        ),
    ),
    credential_fields=(
        ChannelField(
            "token", "Token", required=False, secret=True, help="If the gateway is set to ask for one."
        ),
    ),
    documentation_url="https://github.com/satorijs/docs",
    participant_format="PLATFORM:user:ID",
    participant_ids=ChannelIdFormat(".+:user:.+", "qq:user:10001"),
    chat_ids=ChannelIdFormat(".+:chat:.+", "qq:chat:20002"),
    account_fields=("endpoint", "login"),
)


def checked_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Make the checks that a form field cannot express, and return the values to store."""
    address = _ADDRESS.fullmatch(config["endpoint"])
    if not address:
        raise ValueError("endpoint must look like http://127.0.0.1:5140/satori, with no login or query")
    if config["max_message_length"] not in _ALLOWED_MESSAGE_CHARS:
        raise ValueError("max_message_length must be a whole number from 100 to 100000")
    length = int(config["max_message_length"])
    return {**config, "endpoint": f"http{address[1]}", "max_message_length": length}


def check_token(token: str) -> None:
    if not re.fullmatch(r"[ -~]*", token):
        raise ValueError("token must be printable ASCII, since it is sent in a header")
