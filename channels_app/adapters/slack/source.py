"""Receives events over Socket Mode, and acknowledges each once it is stored."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    ChannelInbound,
    ChannelIngressReceipt,
    ChannelSourceEnvelope,
    PermanentDeliveryError,
    TransientDeliveryError,
)
from channels_app.adapters.slack.api import Api
from channels_app.adapters.slack.catching_up import CatchUp
from channels_app.adapters.slack.config import Config
from channels_app.adapters.slack.directory import Directory
from channels_app.adapters.slack.inbound import Reader

# At debug level the library would log the address, which holds a ticket, and every message.
_wire_log = logging.getLogger(f"{__name__}.wire")
_wire_log.setLevel(logging.WARNING)


class _Event(ChannelSourceEnvelope):
    def __init__(
        self, inbound: ChannelInbound, cursor: int, socket: ClientConnection, envelope_id: str
    ) -> None:
        super().__init__(inbound, cursor)
        self._socket = socket
        self._envelope_id = envelope_id

    async def ack(self, receipt: ChannelIngressReceipt) -> None:
        # Slack sends an unacknowledged event again, and the next read reports the closed socket.
        with contextlib.suppress(ConnectionClosed):
            await self._socket.send(json.dumps({"envelope_id": self._envelope_id}))


async def listen(binding: Binding, ping_seconds: float) -> AsyncIterator[ChannelSourceEnvelope]:
    app = Api.of(binding, "app_token")
    directory = Directory(Api.of(binding))
    reader = Reader(Config.of(binding), directory.names)
    socket = await _connect(app)
    catch_up = CatchUp(binding.get("source_cursor"), Api.of(binding), directory, reader)
    receiving = None
    try:
        while True:
            receiving = receiving or asyncio.create_task(_receive(socket, ping_seconds))
            if catch_up.fetching:
                await asyncio.wait((receiving, catch_up.fetching), return_when=asyncio.FIRST_COMPLETED)
                if catch_up.fetching.done():
                    yield catch_up.take()
                if not receiving.done():
                    continue
            received, receiving = await receiving, None
            match received:
                case {"envelope_id": str(envelope_id), **frame}:
                    payload = frame["payload"] if isinstance(frame.get("payload"), dict) else {}
                    await directory.learn_from(payload)
                    yield _Event(reader.read(payload), catch_up.cursor, socket, envelope_id)
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise PermanentDeliveryError("Socket Mode was turned off in the Slack app's settings.")
                case {"type": "disconnect"}:
                    # Events can be lost while no connection is open, so the new one comes first.
                    socket, old = await _connect(app), socket
                    await old.close()
                    directory.names.clear()
                case _:
                    yield ChannelSourceEnvelope(source_cursor=catch_up.cursor)
    finally:
        catch_up.close()
        if receiving:
            receiving.cancel()
        await socket.close()


async def _connect(app: Api) -> ClientConnection:
    url = (await app.read("apps.connections.open"))["url"]
    try:
        return await connect(url, ping_interval=None, close_timeout=1, max_size=None, logger=_wire_log)
    except (OSError, WebSocketException) as error:
        raise TransientDeliveryError(f"Could not open Slack's socket ({type(error).__name__}).") from None


async def _receive(socket: ClientConnection, ping_seconds: float) -> dict[str, Any]:
    """Wait for the next frame. If none comes, ping Slack and return an empty one when it answers."""
    try:
        with contextlib.suppress(TimeoutError, APIError):
            return parse_json_object(await asyncio.wait_for(socket.recv(), ping_seconds))
        async with asyncio.timeout(ping_seconds):
            await (await socket.ping())
    except TimeoutError:
        raise TransientDeliveryError("The connection went quiet: Slack did not answer a ping.") from None
    except ConnectionClosed:
        raise TransientDeliveryError(f"Slack closed the connection (code {socket.close_code}).") from None
    return {}
