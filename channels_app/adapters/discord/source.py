"""Receives events from the Gateway: resumes or starts a session, fetches missed messages, then listens."""

import contextlib
import sys
import time
from collections.abc import AsyncIterator, Sequence
from urllib.parse import quote

from astrabox.seams.channel import (
    Binding,
    ChannelInbound,
    ChannelIngressReceipt,
    ChannelSourceBatch,
    ChannelSourceEnvelope,
    DeliveryError,
    TransientDeliveryError,
)
from channels_app.adapters.discord import backfill
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.config import Config
from channels_app.adapters.discord.connection import Gateway, Op, SessionEnded, dial
from channels_app.adapters.discord.cursor import Cursor, Session
from channels_app.adapters.discord.directory import Directory
from channels_app.adapters.discord.inbound import Reader
from channels_app.adapters.discord.payloads import Application, Frame

_INTENTS = 1 << 0 | 1 << 9 | 1 << 12  # Servers, their messages, and direct messages.
_REACTIONS = 1 << 10 | 1 << 13  # In servers, and in direct messages.
_MESSAGE_CONTENT = 1 << 15
_SESSIONS_IN_RESERVE = 20
_DEFERRED_UPDATE = 6


class _Press(ChannelSourceEnvelope):
    def __init__(self, inbound: ChannelInbound, cursor: str, api: Api, frame: Frame) -> None:
        super().__init__(inbound, cursor)
        self._api = api
        self._callback = f"/interactions/{frame.d['id']}/{quote(frame.d['token'], safe='')}/callback"

    async def ack(self, receipt: ChannelIngressReceipt) -> None:
        # After three seconds Discord refuses this and shows an error, but the press still counts.
        with contextlib.suppress(DeliveryError):
            await self._api.post(self._callback, {"type": _DEFERRED_UPDATE})


class Source:
    def __init__(self, binding: Binding) -> None:
        config = Config.of(binding)
        self._api = Api.of(binding)
        self._reader = Reader(config, Directory(self._api))
        # Include the address, so that after it changes the token is not sent to the old session's host.
        account = f"{config.bot_user_id}@{config.api_base_url}"
        self._cursor = Cursor.load(binding.get("source_cursor"), account)
        self._reads_content = False

    async def envelopes(self) -> AsyncIterator[ChannelSourceEnvelope]:
        if self._cursor.session and await self._lacks_intents(self._cursor.session):
            self._cursor.session = None
        gateway = await (self._redial(self._cursor.session) if self._cursor.session else self._dial_anew())
        async with gateway.running():
            if self._cursor.session is None:
                # Save the count before identifying, so that a crash loop is counted too.
                self._cursor.count_identify(time.time())
                yield self._envelope()
            await self._introduce(gateway)
            try:
                async for envelope in self._follow(gateway):
                    yield envelope
            except SessionEnded:
                self._cursor.session = None
                yield self._envelope()
                raise

    async def _lacks_intents(self, session: Session) -> bool:
        """Whether a new session would hear more. A session keeps the intents that it began with."""
        return not session.reads_reactions or (not session.reads_content and await self._may_read_content())

    async def _redial(self, session: Session) -> Gateway:
        try:
            return await dial(session.url)
        except TransientDeliveryError:
            # A session's own host may no longer exist.
            return await dial((await self._api.get("/gateway/bot"))["url"])

    async def _dial_anew(self) -> Gateway:
        self._cursor.check_identify(time.time())
        offer = await self._api.get("/gateway/bot")
        limit = offer["session_start_limit"]
        if limit["remaining"] <= _SESSIONS_IN_RESERVE:
            raise TransientDeliveryError(
                "The bot has nearly used up today's Gateway sessions. Is another program using its token?",
                retry_after=limit["reset_after"] / 1000,
            )
        # Ask for message content only if it is on, or Discord hangs up. Mentions and DMs work without it.
        self._reads_content = await self._may_read_content()
        return await dial(offer["url"])

    async def _may_read_content(self) -> bool:
        return Application.model_validate(await self._api.get("/applications/@me")).reads_content

    async def _introduce(self, gateway: Gateway) -> None:
        token = self._api.token
        if session := self._cursor.session:
            await gateway.send(Op.RESUME, {"token": token, "session_id": session.id, "seq": session.sequence})
        else:
            intents = _INTENTS | _REACTIONS | (_MESSAGE_CONTENT if self._reads_content else 0)
            properties = {"os": sys.platform, "browser": "AstraBox", "device": "AstraBox"}
            await gateway.send(Op.IDENTIFY, {"token": token, "intents": intents, "properties": properties})

    async def _follow(self, gateway: Gateway) -> AsyncIterator[ChannelSourceEnvelope]:
        while True:
            # Live events wait in the Gateway's queue meanwhile, so each channel stays in order.
            if self._cursor.session and self._cursor.gap:
                async for page in backfill.missed_pages(
                    self._api, self._cursor.gap, self._cursor.dm_channels
                ):
                    read = [await self._reader.read("MESSAGE_CREATE", message) for message in page]
                    yield self._envelope([self._heard(one) for (one,) in read if not one.ignore_reason])
                self._cursor.gap = None
                yield self._envelope()
            frame = await gateway.receive()
            yield await self._dispatch(frame) if frame.op == Op.DISPATCH else ChannelSourceEnvelope()

    async def _dispatch(self, frame: Frame) -> ChannelSourceEnvelope:
        if frame.t == "READY":
            session = Session(
                id=frame.d["session_id"],
                url=frame.d["resume_gateway_url"],
                reads_content=self._reads_content,
                reads_reactions=True,
            )
            self._cursor.start_session(session, time.time())
        inbounds = [self._heard(inbound) for inbound in await self._reader.read(frame.t, frame.d)]
        if self._cursor.session and frame.s:
            self._cursor.session.sequence = frame.s
        if inbounds and inbounds[0].action:
            return _Press(inbounds[0], self._cursor.dump(), self._api, frame)
        return self._envelope(inbounds)

    def _heard(self, inbound: ChannelInbound) -> ChannelInbound:
        if inbound.message_id and (room := inbound.room):
            self._cursor.heard(str(inbound.message_id), room.platform_id if room.kind == "dm" else None)
        return inbound

    def _envelope(self, inbounds: Sequence[ChannelInbound] = ()) -> ChannelSourceEnvelope:
        if len(inbounds) > 1:
            return ChannelSourceBatch(inbounds, self._cursor.dump())
        return ChannelSourceEnvelope(inbounds[0] if inbounds else None, self._cursor.dump())
