"""How a far end misbehaves on request."""

import asyncio
from contextlib import contextmanager

from starlette.responses import JSONResponse

HOLD, SILENCE = "hold", "silence"


class Party:
    """One far end's way of answering: well, with an HTTP status, late (`HOLD`) or never (`SILENCE`)."""

    def __init__(self):
        self.mood = None
        self.held = []
        """The bearer tokens of the requests that are being held."""
        self.upset = 0

    @contextmanager
    def answering(self, mood):
        self.mood = mood
        try:
            yield
        finally:
            self.mood = None

    async def refusal(self, request):
        """What to answer instead of doing the work, if anything."""
        if self.mood == HOLD:
            await self._hold(request.headers.get("authorization", "").removeprefix("Bearer "))
        elif mood := self.mood:
            self.upset += 1
            if mood != SILENCE:
                return JSONResponse({}, mood, {"retry-after": "1"} if mood == 429 else {})
            await request.receive()  # With the body read, this returns when the caller hangs up.
            return JSONResponse({})
        return None

    async def _hold(self, caller):
        self.held.append(caller)
        while self.mood == HOLD:
            await asyncio.sleep(0.01)
        self.held.remove(caller)
