"""Trial Turns, which use the real runtimes, run no tool and store nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.utils import timezone

from astrabox.seams.agent_runtime import (
    AgentRuntime,
    Answer,
    Ask,
    Exchange,
    ModelSettings,
    Reply,
    RuntimeFailure,
    ToolSpec,
    TurnMessage,
    TurnRequest,
)
from inbox.agent import llm, prompt
from inbox.agent.runtimes.faq import FaqRuntime
from inbox.agent.runtimes.model import ModelRuntime
from inbox.agent.tools.base import spec_of
from inbox.agent.tools.catalogue import BUILTINS
from inbox.turns.usage import Usage

RUNTIMES: Mapping[str, type[AgentRuntime]] = {"model": ModelRuntime, "faq": FaqRuntime}
"""The runtimes that act only through their host, and so can be tried safely."""

_TYPICAL_REPLY_TOKENS = 300


async def reply(runtime: str, request: TurnRequest, used: Usage) -> Reply:
    """Write the reply to a request that offers no tools."""
    host = _Host(used, tool_result="Error: there are no tools. Answer without one.")
    written = await RUNTIMES[runtime]().run(turn=request, host=host)
    return Reply(written) if isinstance(written, str) else written


def estimate(request: TurnRequest) -> Usage:
    """Estimate what `reply` will use with the `model` runtime."""
    from inbox.agent.llm.prices import estimated_cost

    assert request.model is not None
    tokens_in = llm.estimate_tokens(prompt.system_prompt(request)) + prompt.current_message(request).tokens
    tokens_out = min(_TYPICAL_REPLY_TOKENS, request.model.max_output_tokens)
    return Usage(tokens_in, tokens_out, estimated_cost(request.model, tokens_in, tokens_out))


async def greet(model: ModelSettings, used: Usage, *, tools: bool) -> str:
    """The model's reply to a greeting."""
    return await _reply(_request(model, "Say hello in one short sentence.", tools), _Host(used))


async def look_up(model: ModelSettings, used: Usage) -> bool:
    """Whether the model calls a tool when asked to. Some servers refuse only the request after that."""
    host = _Host(used)
    await _reply(_request(model, "Call search_notes to find the opening hours, then tell me.", True), host)
    return host.called_a_tool


async def _reply(request: TurnRequest, host: "_Host") -> str:
    if text := (await ModelRuntime().run(turn=request, host=host)).text.strip():
        return text
    raise RuntimeFailure("The model's reply was empty.")


def _request(model: ModelSettings, text: str, tools: bool) -> TurnRequest:
    return TurnRequest(
        turn_id="",
        session_id=0,
        deployment_id="",
        agent_id="",
        agent_name="a helpful assistant",
        config={"tools": tools},
        secret="",
        notes="",
        model=model,
        instructions="",
        steer="",
        account=None,
        conversation=None,
        direct=True,
        may_stay_silent=False,
        current=Exchange((TurnMessage(1, "person", "operator", "operator", text, timezone.now()),)),
        history=(),
        answers=(),
        state=None,
        result_url="",
    )


class _Host:
    """A `TurnHost` that counts usage, and gives every tool call the same result without running it."""

    retryable = True
    """So that the runtime reports a failure at once, and does not wait to try again."""
    searches = ()

    def __init__(
        self,
        used: Usage,
        tool_result: str = "The opening hours are 9 to 5. Now answer, without another tool.",
    ) -> None:
        self._tool_result = tool_result
        self.called_a_tool = False
        self._used = used

    def count_tokens(
        self, *, input_tokens: int, output_tokens: int, cost: float | None = None, fallback: str = ""
    ) -> None:
        self._used.count(input_tokens, output_tokens, cost, fallback)

    def progress(self, text: str) -> None:
        pass

    def save(self, state: Any) -> None:
        pass

    async def leave_out(self, message_ids: Sequence[int]) -> None:
        pass

    async def note(self, step: str, sentence: str) -> None:
        pass

    async def put_back(self, message_ids: Sequence[int]) -> None:
        raise RuntimeFailure("A trial has no later Turn.", retry=False)

    async def tools(self) -> Sequence[ToolSpec]:
        return [spec_of(tool) for tool in BUILTINS]

    async def call_tool(self, *, call_id: str, name: str, arguments: Mapping[str, Any]) -> str:
        self.called_a_tool = True
        return self._tool_result

    async def ask(self, *, key: str, question: Ask) -> Answer:
        raise RuntimeFailure("A trial has no chat to ask in.", retry=False)

    async def defer(self) -> None:
        raise RuntimeFailure("A trial cannot be finished later.", retry=False)
