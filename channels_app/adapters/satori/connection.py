"""One WebSocket connection to a gateway's event stream."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from astrabox.common import limits
from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import PermanentDeliveryError, TransientDeliveryError
from channels_app.adapters.satori.api import Gateway
from channels_app.adapters.satori.payloads import Meta, Opcode

logger = logging.getLogger(__name__)

# The protocol asks for a ping every 10 s, and satori-python hangs up after 12.
PING_SECONDS = 8
READY_SECONDS = 10
# Allow large frames: some gateways put files in them, and would replay a refused frame for ever.
_FRAME_BYTES = 4 * limits.FILE_BYTES
# What satori-python and the reference gateway close with.
_BAD_TOKEN_CODES = (3000, 4004)
_NOT_SATORI = "The server at the endpoint did not answer as a Satori gateway does."

# At the debug level the library logs every frame, and the first one holds the token.
_frame_logger = logging.getLogger(f"{__name__}.frames")
_frame_logger.setLevel(logging.WARNING)


@dataclass(frozen=True)
class Signal:
    op: object
    body: dict[str, Any]


@dataclass(frozen=True)
class Connection:
    meta: Meta
    _socket: ClientConnection

    async def receive(self) -> Signal:
        with _explained():
            return await _receive(self._socket)


class _ConnectWithoutRedirects(connect):
    """A connection that follows no redirect, so that the token goes only to the configured host."""

    def process_redirect(self, exc: Exception) -> Exception:
        return exc


@asynccontextmanager
async def open_connection(
    gateway: Gateway, *, after: int | None = None, ping_seconds: float = PING_SECONDS
) -> AsyncIterator[Connection]:
    """Connect, identify and keep pinging. The gateway first replays the events numbered above `after`."""
    url = "ws" + gateway.url("events").removeprefix("http")
    with _explained():
        socket = await _ConnectWithoutRedirects(
            url, max_size=_FRAME_BYTES, close_timeout=2, logger=_frame_logger
        )
    try:
        with _explained():
            meta = await _identify(socket, gateway.token, after)
        pings = asyncio.create_task(_ping(socket, ping_seconds))
        try:
            yield Connection(meta, socket)
        finally:
            pings.cancel()
    finally:
        await socket.close()


async def _identify(socket: ClientConnection, token: str | None, after: int | None) -> Meta:
    body: dict[str, Any] = {"token": token} if token else {}
    if after is not None:
        # satori-python reads `sequence`, and no negative one. To the reference gateway, 0 means no replay.
        body |= {"sn": after or -1, "sequence": max(after, 0)}
    await socket.send(json.dumps({"op": Opcode.IDENTIFY, "body": body}))
    async with asyncio.timeout(READY_SECONDS):
        ready = await _receive(socket)
    if ready.op == Opcode.READY:
        with suppress(ValueError):
            return Meta.model_validate(ready.body)
    raise PermanentDeliveryError(_NOT_SATORI)


async def _receive(socket: ClientConnection) -> Signal:
    try:
        signal = parse_json_object(await socket.recv())
    except APIError as error:
        logger.warning("The gateway sent a signal that cannot be read. %s", error.message)
        return Signal(None, {})
    body = signal.get("body")
    return Signal(signal.get("op"), body if isinstance(body, dict) else {})


async def _ping(socket: ClientConnection, seconds: float) -> None:
    with suppress(ConnectionClosed):
        while True:
            await socket.send(json.dumps({"op": Opcode.PING}))
            await asyncio.sleep(seconds)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ConnectionClosed as error:
        if error.rcvd and error.rcvd.code in _BAD_TOKEN_CODES:
            raise PermanentDeliveryError("The gateway refused the token.") from None
        raise TransientDeliveryError("The gateway closed the connection.") from None
    except InvalidStatus as error:
        # Never permanent: a gateway that is still starting answers 403 or 404 too.
        status = error.response.status_code
        raise TransientDeliveryError(f"The endpoint has no event stream (HTTP {status}).") from None
    except (OSError, EOFError, WebSocketException) as error:
        raise TransientDeliveryError(f"Could not connect to the gateway ({type(error).__name__}).") from None
