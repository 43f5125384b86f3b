"""Turns the Gateway's events into `ChannelInbound`s."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from astrabox.common.payloads import problems_by_path, summarise
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelCopy,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelRoom,
    ChannelSender,
    ChannelThread,
)
from channels_app.adapters.discord import content, copies, snowflakes
from channels_app.adapters.discord.config import Config
from channels_app.adapters.discord.directory import Directory, Place
from channels_app.adapters.discord.payloads import (
    Channel,
    Deletion,
    Guild,
    Interaction,
    Member,
    Message,
    Reaction,
    User,
)

_COMPONENT_PRESS = 3

# A text that does not fit in 2,000 characters is sent in pieces.
_NEARLY_FULL = 1900
_WAIT_FOR_TAIL_SECONDS = 2


class Reader:
    def __init__(self, config: Config, directory: Directory) -> None:
        self._config = config
        self._directory = directory

    async def read(self, kind: str, data: Any) -> list[ChannelInbound]:
        """Turn one event into inbounds: none for a server or channel update, several for a bulk deletion."""
        try:
            return await self._read(kind, data)
        except ValidationError as error:
            return [_ignored(f"{kind} cannot be read ({summarise(problems_by_path(error))[:200]}).")]

    async def _read(self, kind: str, data: Any) -> list[ChannelInbound]:
        match kind:
            case "MESSAGE_CREATE":
                return [await self._message_event(Message.model_validate(data))]
            case "MESSAGE_UPDATE":
                return [await self._edit(data)]
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                return await self._recalls(Deletion.model_validate(data))
            case "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE":
                return [self._reaction(Reaction.model_validate(data), removed=kind.endswith("REMOVE"))]
            case "INTERACTION_CREATE":
                return [await self._press(Interaction.model_validate(data))]
            case "GUILD_CREATE" | "GUILD_UPDATE":
                self._directory.remember_guild(Guild.model_validate(data))
            case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                self._directory.remember(Channel.model_validate(data))
        return []

    async def _edit(self, data: Any) -> ChannelInbound:
        """Report an edit that mentions the bot. A link's preview is an update too, without an edit time."""
        match data:
            case {"edited_timestamp": str(), "guild_id": str(), "author": dict()}:
                message = Message.model_validate(data)
                await self._directory.learn_roles(message.guild_id, message.mention_roles)
                if self._mentions_bot(message):
                    return replace(await self._message_event(message), edited=True)
        return _ignored("An edit or a link preview; the original text is kept.")

    async def _message_event(self, message: Message) -> ChannelInbound:
        if message.author.id == self._config.bot_user_id:
            return _ignored("The bot's own message.")
        if not message.is_spoken:
            return _ignored("A notice from Discord itself.")
        await self._directory.learn_roles(message.guild_id, message.mention_roles)
        names = self._names(message)
        text = content.text_of(message, names)
        forwards = copies.forwarded_in(message, self._config.bot_user_id, names)
        if not (text or forwards):
            return _ignored(
                "The message is empty, or Discord hid its text because Message Content Intent is off."
            )
        place = await self._directory.place(message.channel_id, message.guild_id)
        return replace(self._message(message, text, place), forwards=forwards, quoted=self._quoted(message))

    def _quoted(self, message: Message) -> ChannelCopy | None:
        quoted, bot_id = message.referenced_message, self._config.bot_user_id
        if not (quoted and message.quoted_id):
            return None
        names = self._names(message)
        return copies.copy_of(quoted, quoted.author, message.channel_id, message.quoted_id, bot_id, names)

    def _message(self, message: Message, text: str, place: Place) -> ChannelInbound:
        quoted_id = message.quoted_id
        quoted = message.referenced_message if quoted_id else None
        chained = self._config.grouping == "reply_chain" and bool(place.guild_id) and not place.thread_id
        conversation = (
            f"{_room(place).id}/chain/{quoted_id or message.id}" if chained else _conversation(place)
        )
        return ChannelInbound(
            content=text,
            attachments=content.files_of(message, message.channel_id, message.id),
            dedup_key=message.id,
            conversation_key=conversation,
            reference=quoted_id,
            conversation_from_reference=chained and quoted_id is not None,
            reply_to_media=tuple(map(content.media_of, quoted.attachments)) if quoted else (),
            thread_root=_thread(place),
            reply_context=_route(place, message.id),
            private_reply_context=None if message.webhook_id else {"user_id": message.author.id},
            attention=ChannelAttention(
                is_direct_message=place.guild_id is None,
                is_mention=self._mentions_bot(message),
                is_reply_to_agent=bool(quoted and quoted.author and self._is_bot(quoted.author.id)),
            ),
            participant=f"discord:user:{message.author.id}",
            sender=_sender(message.author, message.member, is_webhook=message.webhook_id is not None),
            room=_room(place),
            message_id=message.id,
            message_timestamp=snowflakes.time_of(message.id),
            retain_context=place.guild_id is not None,
            hold_seconds=_WAIT_FOR_TAIL_SECONDS if len(message.content) >= _NEARLY_FULL else 0,
            bot_id=self._config.bot_user_id,
            shared_scope=place.guild_id,
        )

    def _mentions_bot(self, message: Message) -> bool:
        # Autocomplete offers the bot's own role under the bot's name, and people pick it.
        return any(map(self._is_bot, [*(user.id for user in message.mentions), *message.mention_roles]))

    def _is_bot(self, user_or_role_id: str) -> bool:
        role = self._directory.roles.get(user_or_role_id)
        return self._config.bot_user_id == (role.tags.bot_id if role and role.tags else user_or_role_id)

    def _names(self, message: Message) -> dict[str, str]:
        bodies = filter(None, [*message.bodies, message.referenced_message])
        return {id_: name for body in bodies for id_ in content.named_ids(body) if (name := self._name(id_))}

    def _name(self, id_: str) -> str | None:
        if self._is_bot(id_):
            return "_".join(self._config.bot_name.split())  # One word, so that a command can follow it.
        named = self._directory.roles.get(id_) or self._directory.channels.get(id_)
        return named.name if named else None

    async def _recalls(self, deletion: Deletion) -> list[ChannelInbound]:
        place = await self._directory.place(deletion.channel_id, deletion.guild_id)
        return [
            ChannelInbound(recall=ChannelRecall(message_id), room=_room(place), shared_scope=place.guild_id)
            for message_id in ([deletion.id] if deletion.id else deletion.ids)
        ]

    def _reaction(self, reaction: Reaction, *, removed: bool) -> ChannelInbound:
        user = reaction.member.user if reaction.member else None
        return ChannelInbound(
            reaction=ChannelReaction(reaction.message_id, reaction.emoji.name or "", removed),
            participant=f"discord:user:{reaction.user_id}",
            sender=ChannelSender(
                is_bot=reaction.user_id == self._config.bot_user_id or bool(user and user.bot)
            ),
        )

    async def _press(self, press: Interaction) -> ChannelInbound:
        user = press.user or (press.member.user if press.member else None)
        if press.type != _COMPONENT_PRESS or not (user and press.data and press.data.custom_id):
            return _ignored("The interaction is not a press of one of the Agent's buttons.")
        if press.channel:
            self._directory.remember(press.channel)
        place = await self._directory.place(press.channel_id, press.guild_id)
        question_id = press.message.id if press.message else None
        return ChannelInbound(
            action=press.data.custom_id,
            dedup_key=f"press:{press.id}",
            conversation_key=_conversation(place),
            reference=question_id,
            conversation_from_reference=question_id is not None,
            thread_root=_thread(place),
            reply_context=_route(place, question_id),
            private_reply_context={"user_id": user.id},
            attention=ChannelAttention(is_direct_message=place.guild_id is None, is_reply_to_agent=True),
            participant=f"discord:user:{user.id}",
            sender=_sender(user, press.member),
            room=_room(place),
            bot_id=self._config.bot_user_id,
            shared_scope=place.guild_id,
        )


def _ignored(reason: str) -> ChannelInbound:
    return ChannelInbound(ignore_reason=reason)


def _room(place: Place) -> ChannelRoom:
    return ChannelRoom(
        id=f"discord:chat:{place.room.id}",
        kind="group" if place.guild_id else "dm",
        title=f"#{place.room.name}" if place.room.name else None,
        platform_id=place.room.id,
    )


def _conversation(place: Place) -> str:
    return f"{_room(place).id}/thread/{place.thread_id}" if place.thread_id else _room(place).id


def _thread(place: Place) -> ChannelThread | None:
    if place.thread_id is None:
        return None
    # A thread has the ID of the message that it started from.
    return ChannelThread(place.thread_id, "topic" if place.room.is_forum else "thread", key=place.thread_id)


def _route(place: Place, quote: str | None) -> dict[str, str]:
    route = {"channel_id": place.channel_id}
    return {**route, "message_id": quote} if quote and place.guild_id else route


def _sender(user: User, member: Member | None, *, is_webhook: bool = False) -> ChannelSender:
    nick = member.nick if member else None
    return ChannelSender(
        name=nick or user.global_name or user.username, username=user.username, is_bot=user.bot or is_webhook
    )
