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

_ADDRESS = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")

DESCRIPTOR = ChannelDescriptor(
    name="matrix",
    label="Matrix",
    config_fields=(
        ChannelField(
            "homeserver_url",
            "Homeserver URL",
            placeholder="https://matrix.example.org",
            help="The address that clients connect to. It can differ from the domain in a user ID.",
        ),
        GROUPING_FIELD,
        STREAMING_FIELD,
        ChannelField("user_id", "Bot's user ID", required=False, derived=True),
    ),
    credential_fields=(
        ChannelField(
            "access_token", "Access token", secret=True, help="Of an account that only the bot uses."
        ),
    ),
    documentation_url="https://spec.matrix.org/latest/client-server-api/#login",
    participant_format="matrix:user:ID",
    participant_ids=ChannelIdFormat(
        r"matrix:user:@[^:]*:.+", "matrix:user:@alice:example.org", (("matrix:user:", r"@[^:\s]+:\S+"),)
    ),
    chat_ids=ChannelIdFormat(
        r"matrix:chat:!(?!.*/(thread|chain)/).+",
        "matrix:chat:!OGEhHVWSdvArJzumhm:example.org",
        (("matrix:chat:", r"![^\s/]+"),),
    ),
    account_fields=("homeserver_url", "user_id"),
)


def checked_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Make the checks that a form field cannot express, and return the values to store."""
    if not _ADDRESS.fullmatch(config["homeserver_url"]):
        raise ValueError("homeserver_url must look like https://matrix.example.org, with no login or query")
    return {**config, "homeserver_url": config["homeserver_url"].rstrip("/")}


def check_token(token: str) -> None:
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("access_token must be the token alone, with no spaces or special characters")
