"""A model server that speaks OpenAI's and Anthropic's protocols, and says what a test scripts."""

import asyncio
import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.fakes.server import LoopbackServer

_OPENAI_ANSWER = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "fake"}
_OPENAI_USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
_ANTHROPIC_ANSWER = {"id": "msg_1", "type": "message", "role": "assistant", "model": "fake"}


@dataclass
class Say:
    """One scripted answer. A plain string stands for `Say(text)`."""

    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    reasoning: str = ""
    status: int = 200
    error: str = "scripted failure"
    code: str | None = None
    """The error's code, such as `content_filter` or `insufficient_quota`."""
    headers: dict = field(default_factory=dict)
    finish_reason: str = ""
    """In OpenAI's words. By default the answer ends normally."""
    chunks: int = 2
    gate: threading.Event | None = None
    """The first half of the text is streamed, and the rest waits for this."""
    breaks_off: bool = False


def call(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def verdict(respond, reason="scripted"):
    return json.dumps({"respond": respond, "reason": reason})


class Request(dict):
    """A request's JSON, with shortcuts for what tests ask about it."""

    headers: dict

    @property
    def is_judge(self):
        return "response_format" in self or "output_config" in self

    @property
    def system(self):
        return _text(self.get("system") or self["messages"][0]["content"])

    @property
    def prompt(self):
        """All the text that the model is shown, apart from the tools."""
        return "\n".join(
            [_text(self.get("system", "")), *(_text(message["content"]) for message in self["messages"])]
        )

    @property
    def last(self):
        """The text of the last message: what was just said, or a tool's result."""
        return _text(self["messages"][-1]["content"])

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.get("tools", ())]


def _text(content):
    """The text of a message, without the line that tells the time."""
    if isinstance(content, list):
        return "\n".join(_text(block.get("text") or block.get("content")) for block in content)
    return re.sub(r"(?m)^\[Time: .*\]\n", "", content or "")


class FakeModel(LoopbackServer):
    """Answers from `script` (Turns) or `verdicts` (the judge), and then from `respond(request)`."""

    def __init__(self):
        self.reset()
        routes = [
            Route("/v1/chat/completions", self._answer, methods=["POST"]),
            Route("/v1/messages", self._answer, methods=["POST"]),
            Route("/v1/audio/transcriptions", self._transcribe, methods=["POST"]),
        ]
        super().__init__(Starlette(routes=routes))
        self.base_url = f"{self.url}/v1"

    def reset(self):
        self.script, self.verdicts = deque(), deque()
        self.requests, self.judged, self.recordings = [], [], []
        self.respond = lambda request: verdict(False) if request.is_judge else f"Echo: {request.last}"
        self.transcript = "spoken words"
        self.delay = 0
        self.keeps_requests = True

    @property
    def env(self):
        return {"ASTRABOX_MODEL_NAME": "fake", "ASTRABOX_MODEL_BASE_URL": self.base_url}

    async def _transcribe(self, http_request):
        self.recordings.append(await http_request.body())
        return JSONResponse({"text": self.transcript})

    async def _answer(self, http_request):
        request = Request(await http_request.json())
        request.headers = dict(http_request.headers)
        if self.keeps_requests:
            (self.judged if request.is_judge else self.requests).append(request)
        script = self.verdicts if request.is_judge else self.script
        say = script.popleft() if script else self.respond(request)
        say = Say(say) if isinstance(say, str) else say
        await asyncio.sleep(self.delay)
        if say.status != 200:
            return JSONResponse({"error": {"message": say.error, "code": say.code}}, say.status, say.headers)
        anthropic = http_request.url.path.endswith("/messages")
        if request.get("stream"):
            events = anthropic_events(say) if anthropic else openai_events(say)
            return StreamingResponse(_stream(say, events), media_type="text/event-stream")
        await _opened(say.gate)
        return JSONResponse(anthropic_answer(say) if anthropic else openai_answer(say))


def openai_answer(say):
    message = {"role": "assistant", "content": say.text, "reasoning_content": say.reasoning}
    choice = {"index": 0, "message": message, "finish_reason": say.finish_reason or "stop"}
    return {**_OPENAI_ANSWER, "object": "chat.completion", "choices": [choice], "usage": _OPENAI_USAGE}


def anthropic_answer(say):
    content, usage = [{"type": "text", "text": say.text}], {"input_tokens": 11, "output_tokens": 7}
    return {**_ANTHROPIC_ANSWER, "content": content, "stop_reason": "end_turn", "usage": usage}


async def _opened(gate):
    while gate and not gate.is_set():
        await asyncio.sleep(0.02)


async def _stream(say, events):
    for event in events:
        if event is None:
            await _opened(say.gate)
            if say.breaks_off:
                return
        else:
            yield server_sent(event)


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event and isinstance(event, dict) else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _pieces(say):
    ends = [len(say.text) * number // say.chunks for number in range(say.chunks + 1)]
    return [say.text[start:end] for start, end in pairwise(ends)]


def openai_events(say):
    def delta(finish_reason=None, **fields):
        return {**_OPENAI_ANSWER, "choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}

    first, *rest = _pieces(say)
    yield from (
        delta(role="assistant", reasoning_content=say.reasoning, content=first),
        None,
        *(delta(content=piece) for piece in rest),
    )
    for index, (name, arguments) in enumerate(say.calls):
        head, tail = _halves(arguments if isinstance(arguments, str) else json.dumps(arguments))
        yield delta(
            tool_calls=[
                {"index": index, "id": f"call_{index}", "function": {"name": name, "arguments": head}}
            ]
        )
        yield delta(tool_calls=[{"index": index, "function": {"arguments": tail}}])
    yield delta(say.finish_reason or ("tool_calls" if say.calls else "stop"))
    yield {**_OPENAI_ANSWER, "choices": [], "usage": _OPENAI_USAGE}
    yield "[DONE]"


def anthropic_events(say):
    def start(index, **block):
        return {"type": "content_block_start", "index": index, "content_block": block}

    def delta(index, **fields):
        return {"type": "content_block_delta", "index": index, "delta": fields}

    first, *rest = _pieces(say)
    yield {
        "type": "message_start",
        "message": {**_ANTHROPIC_ANSWER, "content": [], "usage": {"input_tokens": 11, "output_tokens": 1}},
    }
    if say.reasoning:
        yield start(0, type="thinking", thinking="", signature="")
        yield delta(0, type="thinking_delta", thinking=say.reasoning)
        yield delta(0, type="signature_delta", signature="signed")
    yield from (start(1, type="text", text=""), delta(1, type="text_delta", text=first), None)
    yield from (delta(1, type="text_delta", text=piece) for piece in rest)
    for index, (name, arguments) in enumerate(say.calls, 2):
        yield start(index, type="tool_use", id=f"toolu_{index}", name=name, input={})
        yield from (
            delta(index, type="input_json_delta", partial_json=half)
            for half in _halves(json.dumps(arguments))
        )
    unusual = {"length": "max_tokens", "content_filter": "refusal"}.get(say.finish_reason)
    ending = {"stop_reason": unusual or ("tool_use" if say.calls else "end_turn")}
    yield from (
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    )
