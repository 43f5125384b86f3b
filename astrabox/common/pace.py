"""Keeping requests under a platform's limit of so many in so many seconds."""

import asyncio
import time
from collections import deque


class Pace:
    """Lets at most `most` callers through in any `seconds`. Use one on a single event loop."""

    def __init__(self, most: int, seconds: float) -> None:
        self._seconds = seconds
        self._times = deque([-float("inf")] * most, maxlen=most)
        self._line = asyncio.Lock()

    async def wait(self) -> None:
        async with self._line:
            if (pause := self._times[0] + self._seconds - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            self._times.append(time.monotonic())
