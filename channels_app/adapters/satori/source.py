"""Receives a gateway's events, and resumes after the last one that was stored."""

from collections.abc import AsyncIterator
from hashlib import sha256

from pydantic import ValidationError

from astrabox.common.payloads import problems_by_path, summarise
from astrabox.seams.channel import Binding, ChannelInbound, ChannelSourceEnvelope
from channels_app.adapters.satori.api import Gateway
from channels_app.adapters.satori.connection import Signal, open_connection
from channels_app.adapters.satori.inbound import Reader
from channels_app.adapters.satori.payloads import Event, Opcode, Position

_FROM_THE_START = -1


class Source:
    """One connection. Its cursor names the gateway and the position of the last stored event."""

    def __init__(self, binding: Binding) -> None:
        config = binding["channel_config"]
        self._gateway = Gateway.of(binding)
        self._gateway_id = sha256(self._gateway.endpoint.encode()).hexdigest()[:16]
        self._reader = Reader(
            binding["secret"], config["grouping"], config.get("login"), config["max_message_length"]
        )
        gateway_id, _, position = str(binding["source_cursor"] or "").partition(" ")
        self._stored = Position.model_validate_json(position) if gateway_id == self._gateway_id else None

    async def envelopes(self, ping_seconds: float) -> AsyncIterator[ChannelSourceEnvelope]:
        after = await self._resume_point()
        async with open_connection(self._gateway, after=after, ping_seconds=ping_seconds) as connection:
            for login in connection.meta.logins:
                self._reader.note(login)
            yield ChannelSourceEnvelope()
            while True:
                yield self._envelope(await connection.receive())

    async def _resume_point(self) -> int | None:
        """Choose the event number to resume after: the stored one, if the gateway still has that event.

        Otherwise the gateway has restarted or dropped it, and all that it holds is new. It starts its replay
        before it answers the first ping, so the first signal shows which is the case.
        """
        if self._stored is None:
            return None
        async with open_connection(self._gateway, after=self._stored.sn - 1) as probe:
            first = await probe.receive()
        return self._stored.sn if _position(first) == self._stored else _FROM_THE_START

    def _envelope(self, signal: Signal) -> ChannelSourceEnvelope:
        if signal.op != Opcode.EVENT:
            return ChannelSourceEnvelope()
        position = _position(signal)
        cursor = f"{self._gateway_id} {position.model_dump_json()}" if position else None
        return ChannelSourceEnvelope(self._inbound(signal), cursor)

    def _inbound(self, signal: Signal) -> ChannelInbound | None:
        try:
            return self._reader.read(Event.model_validate(signal.body))
        except ValidationError as error:
            return ChannelInbound(
                ignore_reason=f"The gateway's event is malformed. {summarise(problems_by_path(error))[:200]}"
            )


def _position(signal: Signal) -> Position | None:
    """Read an event's position. Return None for a signal that a gateway never replays."""
    if signal.op != Opcode.EVENT or str(signal.body.get("type")).startswith("login-"):
        return None
    try:
        # Older gateways call the number `id`.
        return Position.model_validate({"sn": signal.body.get("id"), **signal.body})
    except ValidationError:
        return None
