"""Reads the copies of other messages that a reply or a forward carries, and fetches a quoted message."""

from astrabox.common.payloads import parse_json_object
from astrabox.seams.channel import ChannelCopy
from channels_app.adapters.satori.api import Gateway
from channels_app.adapters.satori.content import Content, read_content
from channels_app.adapters.satori.keys import Route
from channels_app.adapters.satori.payloads import Message


def copy_of(content: Content, route: Route) -> ChannelCopy:
    return ChannelCopy(
        content.text or ("[forwarded message]" if content.forwards else ""),
        key=route.key(content.id) if content.id else None,
        participant=f"{route.platform}:user:{content.author_id}" if content.author_id else None,
        sender_name=content.author_name,
        attachments=tuple(content.attachments),
        is_own=content.author_id == route.self_id,
    )


def quoted_in(message: Message, content: Content, route: Route) -> Content:
    """What a message replies to, or an empty Content. Gateways give it in the markup, or beside it."""
    in_markup = content.quoted or Content()
    return in_markup if in_markup.text or message.quote is None else _content_of(message.quote, route)


def _content_of(message: Message, route: Route) -> Content:
    """Read a message that comes as an object, with its author beside its markup."""
    content = read_content(message.content, bot_id=route.self_id)
    content.id = message.id
    if user := message.user:
        nick = message.member.nick if message.member else None
        content.author_id, content.author_name = user.id, nick or user.nick or user.name
    return content


async def fetch_message(gateway: Gateway, route: Route, key: str) -> ChannelCopy:
    params = {"channel_id": route.channel_id, "message_id": key.removeprefix(route.key(""))}
    response = await gateway.call("message.get", params, platform=route.platform, self_id=route.self_id)
    return copy_of(_content_of(Message.model_validate(parse_json_object(response.content)), route), route)
