"""An OpenAI-compatible embedding endpoint. Its vectors count words, and it knows a few synonyms."""

import re
import threading
import zlib

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.fakes.server import LoopbackServer

KEY = "embedding-key-1234"
_SYNONYMS = {"vacation": "holidays", "reimbursement": "refunds", "automobile": "parking"}
_MOST_INPUTS, _MOST_CHARS = 2048, 8192


class FakeEmbeddings(LoopbackServer):
    """`texts` is what it has embedded. Set `status` to fail, or `hold_after` to stall after so many."""

    def __init__(self):
        super().__init__(Starlette(routes=[Route("/v1/embeddings", self._embed, methods=["POST"])]))
        self.base_url = f"{self.url}/v1"
        self.released = threading.Event()
        self.reset()

    def reset(self):
        self.texts, self.status, self.body, self.hold_after, self.is_holding = [], 200, None, None, False
        self.dimensions = 256
        self.likeness = 0
        """What any two texts have in common. Real models range from nothing to most of a vector."""
        self.released.clear()

    async def _embed(self, request):
        asked = await request.json()
        texts = asked["input"]
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return _error(401, f"Incorrect API key provided: {request.headers.get('authorization')}")
        if not asked["model"] or not 0 < len(texts) <= _MOST_INPUTS:
            return _error(400, "'$.input' is invalid.")
        if not all(0 < len(text) <= _MOST_CHARS for text in texts):
            return _error(400, "An input is empty or too long.")
        if self.status != 200:
            return _error(self.status, "The server had an error while processing your request.")
        if self.hold_after is not None and len(self.texts) >= self.hold_after:
            self.is_holding = True
            await run_in_threadpool(self.released.wait, 60)
            return _error(500, "Held.")
        self.texts += texts
        # The order of the rows is not promised, only their `index`.
        data = [
            {"object": "embedding", "index": n, "embedding": self._vector(text)}
            for n, text in enumerate(texts)
        ]
        return JSONResponse(self.body or {"object": "list", "model": asked["model"], "data": data[::-1]})

    def _vector(self, text):
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w{4,}", text.lower()) or [text]:
            vector[1 + zlib.crc32(_SYNONYMS.get(word, word).encode()) % (self.dimensions - 1)] += 1
        vector[0] = self.likeness * sum(number**2 for number in vector) ** 0.5
        return vector


def _error(status, message):
    return JSONResponse({"error": {"message": message, "type": "invalid_request_error"}}, status)
