"""Receives updates by polling. Telegram forgets an update only when a later call's offset passes it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from astrabox.seams.channel import (
    ChannelInbound,
    ChannelIngressReceipt,
    ChannelSourceBatch,
    ChannelSourceEnvelope,
    DeliveryError,
    TransientDeliveryError,
)
from channels_app.adapters.telegram.api import BotApi, RefusedError
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.inbound import resolve
from channels_app.adapters.telegram.payloads import UPDATE_KINDS

GRACE_SECONDS = 5
"""How long past the end of a poll its answer may take."""

# The least time that an empty poll takes, so that a server that never waits is not asked without a break.
_EMPTY_POLL_SECONDS = 0.1

# Updates are kept for a day, and after a quiet week they are numbered afresh, perhaps lower.
# An older offset is therefore dropped: it is of no use, and could make Telegram discard new updates.
_OFFSET_LIFETIME_SECONDS = 24 * 3600


class _Page(ChannelSourceBatch):
    def __init__(self, api: BotApi, inbounds: list[ChannelInbound], cursor: str) -> None:
        super().__init__(inbounds, cursor)
        self._api = api

    async def ack(self, receipt: ChannelIngressReceipt) -> None:
        for call in (dict(inbound.ack_extra) for inbound in self.inbounds if inbound.ack_extra):
            # After a restart a press may be too old to answer. It is stored and still counts.
            with suppress(DeliveryError):
                await self._api.call(call.pop("method"), call, wait_seconds=GRACE_SECONDS)


async def poll(api: BotApi, config: Config, cursor: int | str | None) -> AsyncIterator[ChannelSourceEnvelope]:
    account = f"{config.bot_id}@{config.api_base_url}"
    offset = _offset_in(cursor, account)
    seconds = 0  # The first call returns at once, so that health is known.
    while True:
        asked_at = time.monotonic()
        updates = await _get_updates(api, offset, seconds)
        seconds = config.poll_seconds
        if updates:
            offset = updates[-1]["update_id"] + 1
            inbounds = [resolve(update, config) for update in updates]
            yield _Page(api, inbounds, f"{offset} {int(time.time())} {account}")
        else:
            offset = None
            yield ChannelSourceEnvelope()
            await asyncio.sleep(asked_at + _EMPTY_POLL_SECONDS - time.monotonic())


def _offset_in(cursor: int | str | None, account: str) -> int | None:
    match str(cursor).split(" ", 2):
        case [offset, saved_at, owner] if owner == account:
            return int(offset) if time.time() - int(saved_at) < _OFFSET_LIFETIME_SECONDS else None
    return None


async def _get_updates(api: BotApi, offset: int | None, seconds: int) -> list[dict]:
    parameters = {"offset": offset, "timeout": seconds, "allowed_updates": UPDATE_KINDS}
    try:
        return await api.call("getUpdates", parameters, wait_seconds=seconds + GRACE_SECONDS)
    except RefusedError as error:
        if error.status != 409:
            raise
        raise TransientDeliveryError(f"Something else receives this bot's messages. {error}") from None
