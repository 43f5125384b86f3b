"""Sets and checks the bot's settings at Telegram: who it is, where its updates go, and what it may see."""

from collections.abc import Iterator, Mapping
from typing import Any

from astrabox.seams.channel import Binding, ChannelDiagnosis, ChannelSetupAid
from channels_app.adapters.telegram.api import BotApi, RefusedError
from channels_app.adapters.telegram.config import DESCRIPTOR, Config
from channels_app.adapters.telegram.payloads import UPDATE_KINDS, User

_PRIVACY_MODE = (
    "Privacy mode is on, so in groups the bot gets only commands and replies to it. Make it an "
    "administrator of the group, or send /setprivacy to @BotFather and then add it to the group again."
)
_NAMES = {"edited_message": "edits", "message_reaction": "reactions (votes)"}


async def get_me(api: BotApi) -> User:
    return User.model_validate(await api.call("getMe"))


async def direct_updates(binding: Binding) -> None:
    """Set the webhook, or clear it: Telegram refuses to be polled while it has one."""
    api = BotApi.of(binding)
    if Config.of(binding).mode == "polling":
        await api.call("deleteWebhook")
        return
    webhook = {"url": binding["trigger_url"], "secret_token": binding["secret"]}
    try:
        await api.call("setWebhook", {**webhook, "allowed_updates": UPDATE_KINDS})
    except RefusedError as error:
        raise ValueError(
            f"{error}. Set ASTRABOX_PUBLIC_URL to a public HTTPS address, or use polling."
        ) from None


def setup_aids(binding: Binding | None) -> list[ChannelSetupAid]:
    if binding is None:
        return [ChannelSetupAid("Create a bot: send /newbot to @BotFather", url=DESCRIPTOR.setup_url)]
    link = f"https://t.me/{Config.of(binding).bot_username}"
    return [
        ChannelSetupAid("Chat with the bot", url=link),
        ChannelSetupAid("Add the bot to a group", url=f"{link}?startgroup"),
    ]


async def diagnose(binding: Binding) -> ChannelDiagnosis:
    api = BotApi.of(binding)
    me, webhook = await get_me(api), await api.call("getWebhookInfo")
    problems = (*_bot_problems(me, Config.of(binding)), *_webhook_problems(webhook, binding))
    return ChannelDiagnosis(problems, None if me.can_read_all_group_messages else _PRIVACY_MODE)


def _bot_problems(me: User, config: Config) -> Iterator[str]:
    if me.username != config.bot_username:
        yield f"The bot is now @{me.username}, so its mentions are missed. Enter its token again and save."


def _webhook_problems(webhook: Mapping[str, Any], binding: Binding) -> Iterator[str]:
    expected = binding["trigger_url"] if Config.of(binding).mode == "webhook" else ""
    if webhook.get("url", "") != expected:
        # Another program's webhook address often holds a secret, so it is not shown.
        where = "to another webhook" if webhook.get("url") else "to no webhook"
        yield f"Telegram sends this bot's messages {where}. Disable the Deployment and enable it again."
    elif expected and webhook.get("pending_update_count") and (error := webhook.get("last_error_message")):
        yield f"Telegram cannot deliver to {expected}: {error}. Make that address reachable, or use polling."
    elif expected and (missed := _missed_updates(webhook)):
        yield f"The webhook was registered without {missed}. Disable the Deployment and enable it again."


def _missed_updates(webhook: Mapping[str, Any]) -> str:
    """Name what Telegram withholds. Without a list of its own, a webhook gets everything but reactions."""
    allowed = webhook.get("allowed_updates") or set(UPDATE_KINDS) - {"message_reaction"}
    return " and ".join(_NAMES.get(kind, kind) for kind in UPDATE_KINDS if kind not in allowed)
