"""Fetches the messages that were sent while no Socket Mode connection was open."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from astrabox.common.pace import Pace
from astrabox.seams.channel import PermanentDeliveryError, TransientDeliveryError, UnknownDeliveryOutcomeError
from channels_app.adapters.slack.api import Api

logger = logging.getLogger(__name__)

Event = dict[str, Any]

_OLDEST_SECONDS = 24 * 3600
_PER_PAGE = 200
_EARLIER_ROOTS = 100
_RETRY_SECONDS = 10
_ATTEMPTS = 30
# Each is listed apart, because each needs a scope of its own. Channels come first, as there may be
# thousands of quiet DMs.
_KINDS = ("public_channel", "private_channel", "mpim", "im")
# Slack's tier 2 allows 20 calls a minute, and tier 3 allows 50. Reading threads for Turns needs some too.
_CALLS_PER_MINUTE = {"users.conversations": 15, "conversations.history": 40, "conversations.replies": 30}


class Backfill:
    def __init__(self, api: Api, since: float) -> None:
        self._api = api
        self._since = max(since, time.time() - _OLDEST_SECONDS)
        self._paces = {method: Pace(calls, 60) for method, calls in _CALLS_PER_MINUTE.items()}

    async def chats(self) -> AsyncIterator[list[Event]]:
        """Yield what each of the bot's chats missed, oldest first and shaped like `message` events."""
        for kind in _KINDS:
            listing = {"types": kind, "exclude_archived": "true"}
            async for chats in self._pages("users.conversations", "channels", **listing):
                for chat in chats:
                    yield await self._missed_in(chat["id"])

    async def _missed_in(self, channel: str) -> list[Event]:
        found = await self._latest_in(channel)
        for root in [each for each in found if self._is_missed(each.get("latest_reply"))]:
            thread = {"channel": channel, "ts": root["ts"], "oldest": f"{self._since:.6f}"}
            async for replies in self._pages("conversations.replies", "messages", **thread):
                found += replies
        missed = {each["ts"]: each for each in found if self._is_missed(each["ts"])}
        # We never saw it unedited, so it is not an edit to us.
        as_event = {"type": "message", "channel": channel, "edited": None}
        return [missed[ts] | as_event for ts in sorted(missed, key=float)]

    async def _latest_in(self, channel: str) -> list[Event]:
        """Read back to before the outage, since only its root shows that a thread has new replies."""
        found: list[Event] = []
        async for page in self._pages("conversations.history", "messages", channel=channel):
            found += page
            if len(found) >= _EARLIER_ROOTS and not self._is_missed(found[-_EARLIER_ROOTS]["ts"]):
                break
        return found

    def _is_missed(self, ts: str | None) -> bool:
        return ts is not None and float(ts) > self._since

    async def _pages(self, method: str, key: str, **arguments: str) -> AsyncIterator[list[Event]]:
        cursor = None
        while True:
            answer = await self._read(method, limit=_PER_PAGE, cursor=cursor, **arguments)
            yield answer.get(key) or []
            if not (cursor := (answer.get("response_metadata") or {}).get("next_cursor")):
                return

    async def _read(self, method: str, **arguments: Any) -> dict[str, Any]:
        """Call Slack, sitting out its rate limit and passing failures. What it will not give is left out."""
        for _ in range(_ATTEMPTS):
            await self._paces[method].wait()
            try:
                return await self._api.read(method, **arguments)
            except PermanentDeliveryError as refusal:
                logger.warning("Some missed messages cannot be fetched. %s", refusal)
                return {}
            except (TransientDeliveryError, UnknownDeliveryOutcomeError) as failure:
                await asyncio.sleep(getattr(failure, "retry_after", None) or _RETRY_SECONDS)
        logger.warning("Some missed messages cannot be fetched. Slack keeps failing on %s.", method)
        return {}
