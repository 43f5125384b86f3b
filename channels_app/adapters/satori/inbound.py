"""Turns a gateway's event into a `ChannelInbound`."""

from dataclasses import dataclass, field, replace

from astrabox.seams.channel import (
    ChannelAttention,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelRoom,
    ChannelSender,
)
from channels_app.adapters.satori import copies, referrers
from channels_app.adapters.satori.config import MESSAGE_CHARS
from channels_app.adapters.satori.content import Content, read_content
from channels_app.adapters.satori.keys import Route
from channels_app.adapters.satori.payloads import Channel, Event, Login, Message, User

# A platform cuts a long paste at a break shortly before its limit, and sends the rest at once.
_NEARLY_FULL = 0.95
_WAIT_FOR_TAIL_SECONDS = 2
# Koishi's gateways write "deleted" where the protocol has "removed".
_REACTIONS = ("reaction-added", "reaction-removed", "reaction-deleted")
# QQ numbers its own faces, and gives an emoji as its code point in decimal, at times as TYPE:NUMBER.
_NUMBERED_THUMBS = {"76": "👍", "201": "👍", "128077": "👍", "77": "👎", "128078": "👎"}


@dataclass
class Reader:
    secret: str = field(repr=False)
    grouping: str = "room"
    only_login: str | None = None
    message_chars: int = MESSAGE_CHARS
    logins: dict[str, Login] = field(default_factory=dict)
    """The details of each login by name, since an event may give only the name."""

    def note(self, login: Login) -> None:
        if login.name:
            self.logins[login.name] = login

    def read(self, event: Event) -> ChannelInbound | None:
        """Turn an event into an inbound. Return None if it is about no message, or is for another login."""
        if event.type in ("login-added", "login-updated"):
            self.note(event.login)
        login = self.logins.get(event.login.name or "", event.login)
        if not (login.platform and login.user and event.channel) or self.only_login not in (None, login.name):
            return None
        referrer = referrers.seal(event.referrer, self.secret)
        route = Route(
            login.platform, login.user.id, event.channel.id, sealed_referrer=referrer, can_edit=login.can_edit
        )
        base = self._envelope(event, event.channel, route)
        if event.type == "interaction/button":
            return _press(event, base, route)
        if event.message is None or not event.message.id:
            return None
        if event.type in _REACTIONS:
            return self._reaction(event, event.message, route)
        return self._about_message(event, event.message, base, route, login.user)

    def _envelope(self, event: Event, channel: Channel, route: Route) -> ChannelInbound:
        subject = f"{route.platform}:chat:{channel.id}"
        title = channel.name or (event.guild.name if event.guild else None)
        user = (event.operator or event.user) if event.type == "interaction/button" else event.user
        return ChannelInbound(
            conversation_key=subject,
            room=ChannelRoom(subject, "dm" if channel.is_direct else "group", title, channel.id),
            participant=f"{route.platform}:user:{user.id}" if user else None,
            sender=self._sender(event, user, route) if user else None,
            attention=ChannelAttention(is_direct_message=channel.is_direct),
            message_timestamp=event.sent_at,
            bot_id=route.self_id,
        )

    def _sender(self, event: Event, user: User, route: Route) -> ChannelSender:
        name = (event.member.nick if event.member else None) or user.nick or user.name
        is_sibling = f"{route.platform}:{user.id}" in self.logins
        return ChannelSender(name=name, username=user.name, is_bot=user.is_bot or is_sibling)

    def _reaction(self, event: Event, message: Message, route: Route) -> ChannelInbound | None:
        user, emoji = event.operator or event.user, _emoji_of(event, message)
        if user is None:
            return None
        return ChannelInbound(
            reaction=ChannelReaction(route.key(message.id), emoji, event.type != "reaction-added"),
            participant=f"{route.platform}:user:{user.id}",
            sender=ChannelSender(is_bot=user.id == route.self_id or self._sender(event, user, route).is_bot),
        )

    def _about_message(
        self, event: Event, message: Message, base: ChannelInbound, route: Route, bot: User
    ) -> ChannelInbound | None:
        key = route.key(message.id)
        if event.type == "message-deleted":
            return ChannelInbound(recall=ChannelRecall(key, event.sent_at), room=base.room)
        is_own = event.user is not None and event.user.id == bot.id
        content = read_content(message.content, bot_id=bot.id, bot_name=bot.name)
        edited = event.type == "message-updated" and not is_own
        if edited and not content.mentions_bot:
            reason = "It edits an earlier message, whose original text is kept."
            return replace(base, dedup_key=f"{key}/edit/{event.timestamp or 0:.0f}", ignore_reason=reason)
        if event.type != "message-created" and not edited:
            return None
        base = replace(base, dedup_key=key, message_id=message.id, edited=edited)
        if is_own:
            return replace(base, ignore_reason="It is the bot's own message.")
        if not (content.text or any(content.all_forwards())):
            return replace(base, ignore_reason="The message holds neither text nor a file.")
        return self._message(base, content, message, route)

    def _message(
        self, base: ChannelInbound, content: Content, message: Message, route: Route
    ) -> ChannelInbound:
        direct = base.room is not None and base.room.kind == "dm"
        may_continue = len(content.text) >= _NEARLY_FULL * self.message_chars
        quoted = copies.quoted_in(message, content, route)
        inbound = replace(
            base,
            content=content.text,
            attachments=tuple(content.attachments),
            attention=ChannelAttention(direct, content.mentions_bot, quoted.author_id == route.self_id),
            reference=route.key(quoted.id) if quoted.id else None,
            quoted=copies.copy_of(quoted, route) if quoted.text else None,
            forwards=tuple(copies.copy_of(forward, route) for forward in content.all_forwards()),
            reply_to_media=tuple(file.media_kind for file in quoted.attachments),
            reply_context=replace(route, quote_id=None if direct else message.id).as_context(),
            retain_context=True,
            hold_seconds=_WAIT_FOR_TAIL_SECONDS if may_continue else 0,
        )
        if direct or self.grouping != "reply_chain":
            return inbound
        chain = f"{base.conversation_key}/chain/{quoted.id or message.id}"
        return replace(inbound, conversation_key=chain, conversation_from_reference=bool(quoted.id))


def _emoji_of(event: Event, message: Message) -> str:
    """A reaction's emoji. A gateway from before events had an `emoji` gives it as the message's content."""
    id_, name = (event.emoji.id, event.emoji.name) if event.emoji else (message.content, None)
    if thumb := _NUMBERED_THUMBS.get(id_.rpartition(":")[2]):
        return thumb
    return id_ if id_ and not id_.isdecimal() else name or ""


def _press(event: Event, base: ChannelInbound, route: Route) -> ChannelInbound | None:
    if event.button is None or not event.button.id:
        return None
    # A press has no ID, and the stream's numbers start over when the gateway restarts.
    key = route.key(f"press/{event.timestamp or 0:.0f}/{base.participant}/{event.button.id}")
    return replace(base, dedup_key=key, action=event.button.id, reply_context=route.as_context())
