"""One WebSocket to the Gateway, kept alive while its consumer is busy storing events."""

import asyncio
import contextlib
import json
import logging
import random
from collections.abc import AsyncIterator
from enum import IntEnum
from typing import Any

from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import DeliveryError, PermanentDeliveryError, TransientDeliveryError
from channels_app.adapters.discord.payloads import Frame

# At debug level the library would log every frame, the one with the token included.
_wire_log = logging.getLogger(f"{__name__}.wire")
_wire_log.setLevel(logging.WARNING)

_HELLO_SECONDS = 20
_BACKLOG = 10_000
# Closing with 1000 or 1001 would end the session.
_CLOSE_RESUMABLY = 4000

_SESSION_ENDING = {4003, 4007, 4009}
_FATAL = {
    4004: "Discord refused the bot token. Enter its current token.",
    4010: "Discord refused the shard.",
    4011: "The bot is in too many servers for one connection.",
    4012: "Discord no longer serves this version of the Gateway.",
    4013: "Discord refused the intents.",
    4014: "Discord refused an intent. Turn on Message Content Intent on the application's Bot page.",
}


class Op(IntEnum):
    DISPATCH = 0
    HEARTBEAT = 1
    IDENTIFY = 2
    RESUME = 6
    RECONNECT = 7
    INVALID_SESSION = 9
    HELLO = 10
    HEARTBEAT_ACK = 11


class SessionEnded(TransientDeliveryError):
    """The session cannot be resumed."""


class Gateway:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._frames: asyncio.Queue[Frame | DeliveryError] = asyncio.Queue(_BACKLOG)
        self._sequence: int | None = None
        self._answered = True

    async def send(self, op: Op, data: Any) -> None:
        with contextlib.suppress(ConnectionClosed):  # `receive` reports it, with Discord's reason.
            await self._socket.send(json.dumps({"op": op, "d": data}))

    async def receive(self) -> Frame:
        """The next event, or the answer to a heartbeat. Raises when the connection is over."""
        item = await self._frames.get()
        if isinstance(item, DeliveryError):
            raise item
        return item

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = []
        try:
            tasks.append(asyncio.create_task(self._beat(await self._hello())))
            tasks.append(asyncio.create_task(self._read()))
            yield
        finally:
            for task in tasks:
                task.cancel()
            await self._socket.close(_CLOSE_RESUMABLY)

    async def _hello(self) -> float:
        with contextlib.suppress(TimeoutError):
            match await asyncio.wait_for(self._next_frame(), _HELLO_SECONDS):
                case Frame(op=Op.HELLO, d={"heartbeat_interval": int(milliseconds) | float(milliseconds)}):
                    return milliseconds / 1000
        raise TransientDeliveryError("The Gateway did not send its opening Hello message.")

    async def _beat(self, interval: float) -> None:
        await asyncio.sleep(interval * random.random())
        while self._answered:
            self._answered = False
            await self.send(Op.HEARTBEAT, self._sequence)
            await asyncio.sleep(interval)
        await self._frames.put(
            TransientDeliveryError("The connection went quiet: Discord did not answer a heartbeat.")
        )

    async def _read(self) -> None:
        try:
            while True:
                await self._handle(await self._next_frame())
        except DeliveryError as error:
            await self._frames.put(error)

    async def _handle(self, frame: Frame) -> None:
        self._sequence = frame.s or self._sequence
        self._answered |= frame.op == Op.HEARTBEAT_ACK
        match frame.op:
            case Op.HEARTBEAT:
                await self.send(Op.HEARTBEAT, self._sequence)
            case Op.INVALID_SESSION if not frame.d:
                raise SessionEnded("Discord ended the session.")
            case Op.RECONNECT | Op.INVALID_SESSION:
                raise TransientDeliveryError("Discord asked for a new connection.")
            case _:
                await self._frames.put(frame)

    async def _next_frame(self) -> Frame:
        while True:
            try:
                with contextlib.suppress(APIError, ValidationError):
                    return Frame.model_validate(parse_json_object(await self._socket.recv()))
            except ConnectionClosed as closed:
                raise _reason_for(closed.rcvd.code if closed.rcvd else None) from None


async def dial(url: str) -> Gateway:
    address = f"{url.partition('?')[0]}?v=10&encoding=json"
    try:
        return Gateway(
            await connect(address, ping_interval=None, close_timeout=1, max_size=None, logger=_wire_log)
        )
    except (OSError, WebSocketException) as error:
        raise TransientDeliveryError(f"Could not reach the Gateway ({type(error).__name__}).") from None


def _reason_for(close_code: int | None) -> DeliveryError:
    if close_code in _FATAL:
        return PermanentDeliveryError(_FATAL[close_code])
    if close_code in _SESSION_ENDING:
        return SessionEnded(f"Discord ended the session (code {close_code}).")
    return TransientDeliveryError(f"The Gateway closed the connection (code {close_code or 'none'}).")
