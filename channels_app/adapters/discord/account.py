"""Helps to invite a Deployment's Discord application, and finds what is missing from its setup."""

from urllib.parse import urlencode

from astrabox.seams.channel import ChannelDiagnosis, ChannelSetupAid
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.payloads import Application

_VIEW_CHANNEL = 1 << 10
_SEND_MESSAGES = 1 << 11
_ATTACH_FILES = 1 << 15
_READ_MESSAGE_HISTORY = 1 << 16
_SEND_MESSAGES_IN_THREADS = 1 << 38
_PERMISSIONS = (
    _VIEW_CHANNEL | _SEND_MESSAGES | _ATTACH_FILES | _READ_MESSAGE_HISTORY | _SEND_MESSAGES_IN_THREADS
)

_NO_CONTENT = "Turn on the bot's Message Content Intent, then disable and enable the Deployment."
_NO_PRESSES = "Button presses go to the application's Interactions Endpoint URL. Clear that field."
_NO_SERVER = "The bot is in no server yet. Invite it: {link}"


def setup_aids(application_id: str) -> list[ChannelSetupAid]:
    if not application_id:
        return [ChannelSetupAid("Create the application", url="https://discord.com/developers/applications")]
    return [ChannelSetupAid("Invite the bot to a server", url=_invitation(application_id))]


async def diagnose(api: Api) -> ChannelDiagnosis:
    application = Application.model_validate(await api.get("/applications/@me"))
    problems = [_NO_PRESSES] if application.interactions_endpoint_url else []
    if not await api.get("/users/@me/guilds", limit=1):
        problems.append(_NO_SERVER.format(link=_invitation(application.id)))
    return ChannelDiagnosis(tuple(problems), None if application.reads_content else _NO_CONTENT)


def _invitation(application_id: str) -> str:
    query = urlencode({"client_id": application_id, "scope": "bot", "permissions": _PERMISSIONS})
    return f"https://discord.com/oauth2/authorize?{query}"
