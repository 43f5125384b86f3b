"""Keeps a Socket Mode connection's cursor, and feeds it the missed messages between live ones."""

import asyncio
import time
from collections.abc import AsyncIterator

from astrabox.seams.channel import ChannelInbound, ChannelSourceBatch
from channels_app.adapters.slack.api import Api
from channels_app.adapters.slack.backfill import Backfill
from channels_app.adapters.slack.directory import Directory
from channels_app.adapters.slack.inbound import Reader

# Allows for a clock that is ahead of Slack's, and for events that were still on their way.
_OVERLAP_SECONDS = 60
# Few enough that a live event behind them is still acknowledged in time.
_PER_BATCH = 25


class CatchUp:
    """Runs a backfill in the background. Start it once the socket is open, so that nothing falls between."""

    def __init__(self, cursor: int | str | None, api: Api, directory: Directory, reader: Reader) -> None:
        self._since = int(cursor or time.time())
        self._directory, self._reader = directory, reader
        self._batches = self._missed(Backfill(api, self._since))
        self.fetching = self._fetch() if cursor else None
        """Ends when `take` has something to return. None once nothing is left to fetch."""

    @property
    def cursor(self) -> int:
        """The time up to which every message has been handed over. Read it when Slack has just been heard."""
        return self._since if self.fetching else max(self._since, int(time.time()) - _OVERLAP_SECONDS)

    def take(self) -> ChannelSourceBatch:
        assert self.fetching is not None
        inbounds = self.fetching.result()
        self.fetching = self._fetch() if inbounds else None
        return ChannelSourceBatch(inbounds)

    def close(self) -> None:
        if self.fetching:
            self.fetching.cancel()

    def _fetch(self) -> asyncio.Future[list[ChannelInbound]]:
        return asyncio.ensure_future(anext(self._batches, []))

    async def _missed(self, backfill: Backfill) -> AsyncIterator[list[ChannelInbound]]:
        async for events in backfill.chats():
            inbounds = []
            for event in events:
                await self._directory.learn_from({"event": event})
                inbounds.append(self._reader.read({"event": event}))
            spoken = [inbound for inbound in inbounds if not inbound.ignore_reason]
            for start in range(0, len(spoken), _PER_BATCH):
                yield spoken[start : start + _PER_BATCH]
