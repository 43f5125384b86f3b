"""The model, its fallback and the judge. A reply names the keys of what the model was asked about."""

import asyncio
import itertools
import json
import re

from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.chaos.contents import digest_of
from tests.chaos.party import HOLD, Party

KEY = re.compile(r"\b[a-z]+-\d+\b")
BY_THE_FALLBACK = "The fallback's run"

_THINKING_SECONDS = 0.05
_TOOLS = {"act": "action-", "export": "download-"}
_FILE = re.compile(r"\[Content of '[^']+'\]\n(.*?)\n\[End of '", re.DOTALL)


class Model(Party):
    """The fallback is always well."""

    def __init__(self):
        super().__init__()
        self._serial = itertools.count(1)
        self.routes = [
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/fallback/chat/completions", self._take_over, methods=["POST"]),
        ]

    async def _complete(self, request):
        asked = await request.json()
        judging = "response_format" in asked
        # Holding is how a worker is caught in a Turn, so a judge is let through.
        if not (judging and self.mood == HOLD) and (refusal := await self.refusal(request)):
            return refusal
        return await _completion(_verdict(asked) if judging else self._next_step(asked["messages"], "Run"))

    async def _take_over(self, request):
        return await _completion(self._next_step((await request.json())["messages"], BY_THE_FALLBACK))

    def _next_step(self, messages, signature):
        said = next(each["content"] for each in reversed(messages) if each["role"] == "user")
        keys = KEY.findall(said.rpartition("[Now]")[2])
        # As with a real model, no two runs make quite the same call or the same reply.
        run = next(self._serial)
        for tool, prefix in _TOOLS.items():
            if messages[-1]["role"] != "tool" and (own := [key for key in keys if key.startswith(prefix)]):
                arguments = json.dumps({"keys": own, "run": run})
                return {"tool_calls": [{"id": "call", "function": {"name": tool, "arguments": arguments}}]}
        files = [digest_of(text.encode()) for text in _FILE.findall(said)]
        return {"content": f"{signature} {run} answers {' '.join(keys + files)}"}


def _verdict(asked):
    [key] = KEY.findall(json.loads(asked["messages"][-1]["content"])["message"]["text"])
    respond = not key.startswith(("declined-", "help-"))
    return {"content": json.dumps({"respond": respond, "reason": "As its key says."})}


async def _completion(answer):
    await asyncio.sleep(_THINKING_SECONDS)
    return JSONResponse({"choices": [{"message": {"role": "assistant", **answer}, "finish_reason": "stop"}]})
