"""Builds the manifest of a Deployment's Slack app, and finds what an installed app is missing."""

import json
from typing import Any
from urllib.parse import urlencode

from astrabox.seams.channel import ChannelDiagnosis, ChannelSetupAid

SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "hear public channels",
    "channels:read": "name public channels",
    "chat:write": "reply",
    "files:read": "read files",
    "files:write": "post files",
    "groups:history": "hear private channels",
    "groups:read": "name private channels",
    "im:history": "hear direct messages",
    "im:read": "catch up on direct messages after an outage",
    "mpim:history": "hear group messages",
    "mpim:read": "name group messages",
    "reactions:read": "count thumbs as votes, given the events reaction_added and reaction_removed too",
    "users:read": "name people and recognise administrators",
}
_EVENTS = [
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
    "reaction_added",
    "reaction_removed",
]


def setup_aids(name: str, request_url: str | None) -> list[ChannelSetupAid]:
    """Offer the app's manifest as a link and as text. `request_url` is None for Socket Mode."""
    manifest = _manifest(name, request_url)
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(manifest, separators=(",", ":"))})
    return [
        ChannelSetupAid("Create the Slack app", url=f"https://api.slack.com/apps?{query}"),
        ChannelSetupAid("App manifest", text=json.dumps(manifest, indent=2)),
    ]


def _manifest(name: str, request_url: str | None) -> dict[str, Any]:
    address = {"request_url": request_url} if request_url else {}
    return {
        "display_information": {"name": name},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": name, "always_online": True},
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {**address, "bot_events": _EVENTS},
            "interactivity": {**address, "is_enabled": True},
            "socket_mode_enabled": request_url is None,
            "token_rotation_enabled": False,
        },
    }


def diagnose(granted: set[str] | None, request_url: str | None) -> ChannelDiagnosis:
    missing = [scope for scope in SCOPES if granted is not None and scope not in granted]
    advice = {scope: f"Add the scope {scope} to the Slack app and install it again" for scope in missing}
    problems = [f"{text}, so that it can {SCOPES[scope]}." for scope, text in advice.items()]
    if request_url is not None and not request_url.startswith("https://"):
        problems.append("Slack sends events only to HTTPS. Set ASTRABOX_PUBLIC_URL, or use Socket Mode.")
    no_history = advice.get("channels:history")
    return ChannelDiagnosis(tuple(problems), hears_only_mentions=f"{no_history}." if no_history else None)
