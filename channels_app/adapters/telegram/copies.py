"""Reads the copies of other messages that a reply or a forward carries."""

from dataclasses import replace

from astrabox.seams.channel import ChannelCopy
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.content import attachments_of, content_of, file_notes
from channels_app.adapters.telegram.keys import chat_subject, user_subject
from channels_app.adapters.telegram.payloads import Message, Origin


def quoted_in(message: Message, config: Config) -> ChannelCopy | None:
    """Copy what a message replies to. Of one in another chat, Telegram gives only the quoted part."""
    if quoted := message.quoted:
        own_author = Origin(sender_user=quoted.author, sender_chat=quoted.sender_chat)
        return _copy(quoted, quoted.forwarded_from or own_author, config)
    if external := message.external_reply:
        lines = [message.quote.text] if message.quote else []
        return replace(
            _written_by(external.origin, config),
            content="\n".join([*lines, *file_notes(external)]),
            attachments=attachments_of(external),
        )
    return None


def forwarded_in(message: Message, config: Config) -> ChannelCopy | None:
    return _copy(message, message.forwarded_from, config) if message.forwarded_from else None


def _copy(message: Message, origin: Origin, config: Config) -> ChannelCopy:
    return replace(
        _written_by(origin, config), content=content_of(message), attachments=attachments_of(message)
    )


def _written_by(origin: Origin, config: Config) -> ChannelCopy:
    if chat := origin.sender_chat or origin.chat:
        name = ", ".join(filter(None, [chat.title, origin.author_signature]))
        return ChannelCopy(participant=chat_subject(chat.id), sender_name=name)
    if user := origin.sender_user:
        is_own = str(user.id) == config.bot_id
        return ChannelCopy(participant=user_subject(user.id), sender_name=user.full_name, is_own=is_own)
    return ChannelCopy(sender_name=origin.sender_user_name)
