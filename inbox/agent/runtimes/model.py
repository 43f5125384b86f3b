"""The `model` runtime: a language model that may call tools. See docs/replies.md."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from astrabox.common import limits, values
from astrabox.common.payloads import storable
from astrabox.seams.agent_runtime import (
    AgentRuntime,
    ModelSettings,
    Passage,
    Reply,
    RuntimeFailure,
    ToolSpec,
    TurnHost,
    TurnRequest,
)
from astrabox.seams.channel.descriptor import ChannelField, clean_fields
from inbox.agent import llm, passages
from inbox.agent.model_text import SILENCE, Progress, Reader, Reading, citing
from inbox.agent.runtimes.model_calls import ModelCalls, Step
from inbox.turns import output

_CONFIG = (
    ChannelField("tools", "Offer tools", kind="boolean", required=False),
    ChannelField("images", "Show images", kind="boolean", required=False),
)
# Past the limit every call is refused; a model that keeps calling gets two more steps to answer.
_MOST_STEPS = limits.TOOL_CALLS_PER_TURN + 2
_MOST_REMINDERS = 2
_CUT_SHORT = "(Cut short: the model reached its limit on output.)"
_NOTHING_POSTED = "(Nothing was posted.)"
_DO_NOT_KNOW = "I could not find an answer to that in my documents."


@dataclass(frozen=True)
class _Flaw:
    """Why an answer cannot be posted."""

    reminder: str
    """What the model is told when it is asked again."""
    error: str
    """What operators are told if that does not help."""


_NO_ANSWER = _Flaw(
    "Nothing has been posted yet, and somebody is waiting. Write your whole answer now, as plain text.",
    "The model gave no answer, though it was asked again.",
)
_NO_ROOM = _Flaw(
    "You ran out of room before you answered. Think less, and answer briefly.",
    "The model used up its output tokens before it answered. Allow it more.",
)
_WRITTEN_CALL = _Flaw(
    "You wrote a tool call as text, so it did not run and nothing was posted. Make it a real tool call, "
    "or answer without it. Put an example of a call in inline code.",
    "The model keeps writing tool calls as text. Turn on its server's tool parser, "
    "or set `tools` to false in runtime_config.",
)


class ModelRuntime(AgentRuntime):
    name = "model"

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return clean_fields(_CONFIG, config)

    async def run(self, *, turn: TurnRequest, host: TurnHost) -> Reply:
        if (model := turn.model) is None:
            raise RuntimeFailure(
                "No model is connected. Add one in the console, or set ASTRABOX_MODEL_NAME.", retry=False
            )
        tools = await host.tools() if turn.config.get("tools", True) else ()
        if turn.searches:
            turn = replace(turn, searches=passages.within(turn.searches, llm.prompt_tokens(model) // 3))
        return await _Run(turn, model, host, tools).finish()


class _Run:
    def __init__(
        self, turn: TurnRequest, model: ModelSettings, host: TurnHost, tools: Sequence[ToolSpec]
    ) -> None:
        self._turn, self._host = turn, host
        self._model = ModelCalls(turn, model, host, tools, self._show)
        self._reader = Reader([tool.name for tool in tools], turn.may_stay_silent, turn.agent_name)
        self._steps = [values.load(Step, {**step, "results": []}) for step in turn.state or ()]
        self._lead_in = ""
        """The latest words that came with a tool call. They are posted only before a question."""
        self._streaming: tuple[llm.Completion, Progress] | None = None
        self._streamed = self._shown = ""

    async def finish(self) -> Reply:
        while len(self._steps) <= _MOST_STEPS:
            for number, step in enumerate(self._steps, 1):
                await self._call_tools(number, step)
            completion, text = await self._usable_answer()
            if not completion.calls:
                is_cut = text and completion.finish_reason == "length"
                return self._reply(output.marked_as_cut(text, _CUT_SHORT) if is_cut else text)
            self._lead_in = self._linked(text) or self._lead_in
            self._host.progress(self._lead_in)
            self._add_step(completion, text)
        raise RuntimeFailure(f"The model went on past {limits.TOOL_CALLS_PER_TURN} tool calls.", retry=False)

    def _reply(self, text: str) -> Reply:
        if not self._cites:
            return Reply(text)
        reply = citing.read_reply(text, self._passages())
        if self._turn.may_stay_silent:
            return Reply(no_answer=True) if reply.no_answer else reply
        # Somebody waits, and the model wrote only the marker, or only numbers that name nothing.
        return Reply(_DO_NOT_KNOW, no_answer=True) if text and not reply.text else reply

    def _linked(self, text: str) -> str:
        return citing.read_so_far(text, self._passages()) if self._cites else text

    @property
    def _cites(self) -> bool:
        """Whether the model has been given numbered passages. If not, `[1]` is only text."""
        return bool(self._turn.searches or self._host.searches)

    def _passages(self) -> list[Passage]:
        """The passages that the model has seen: those that fitted, and those that its own searches found."""
        own = [search for search in self._host.searches if search.message_id is None]
        return [*self._turn.passages, *(passage for search in own for passage in search.passages)]

    def _add_step(self, completion: llm.Completion, text: str) -> None:
        calls, thoughts = list(completion.calls.values()), list(completion.thoughts.values())
        step = Step(text, calls, thoughts, self._model.last_prompt_digest() if thoughts else "")
        # As it will be stored, so that a resumed Turn names each call the same and runs none twice.
        self._steps.append(values.load(Step, storable(step.saved())))
        self._host.save([step.saved() for step in self._steps])

    async def _call_tools(self, number: int, step: Step) -> None:
        for index, call in list(enumerate(step.calls))[len(step.results) :]:
            if (arguments := call.input) is None:
                step.results.append("Error: the arguments must be a JSON object.")
                continue
            # Models reuse their IDs, and a retried Turn may make another call in the same place.
            digest = hashlib.sha256(ascii((call.name, arguments)).encode()).hexdigest()[:12]
            call_id = f"{number}.{index + 1}.{digest}"
            step.results.append(
                await self._host.call_tool(call_id=call_id, name=call.name, arguments=arguments)
            )

    async def _usable_answer(self) -> tuple[llm.Completion, str]:
        """Ask until the model calls a tool, replies, or stays silent where it may."""
        reminders: list[llm.ChatMessage] = []
        for _ in range(1 + _MOST_REMINDERS):
            completion = await self._model.ask(self._steps, reminders)
            reading = self._reader.read(completion.raw_text)
            if reminders and reading.text == _NOTHING_POSTED:  # It copied what stood for its last answer.
                reading = reading._replace(text="")
            flaw = self._flaw(completion, reading)
            insists_on_silence = reading.silent and reminders and flaw is _NO_ANSWER
            if flaw is None or insists_on_silence:
                return completion, reading.text
            reminders += [
                llm.ChatMessage("assistant", reading.text or _NOTHING_POSTED),
                llm.ChatMessage("user", f"[Automatic notice] {flaw.reminder}"),
            ]
        assert flaw is not None
        raise RuntimeFailure(flaw.error, retry=False)

    def _flaw(self, completion: llm.Completion, reading: Reading) -> _Flaw | None:
        if completion.calls:
            return None
        if reading.wrote_call:
            return _WRITTEN_CALL
        if completion.lost_call:
            return _NO_ROOM
        if reading.text:
            return None
        if completion.finish_reason == "length" and not reading.silent:
            return _NO_ROOM
        told_to = reading.silent and SILENCE in self._turn.instructions + self._turn.steer
        return _NO_ANSWER if self._somebody_waits() and not told_to else None

    def _somebody_waits(self) -> bool:
        """Whether somebody waits for a reply.

        Nobody does for an Assignment, which can report with a tool, or for messages that the Agent ignored.
        """
        if self._turn.may_stay_silent:
            return False
        waiting = {each.id for each in self._turn.current.messages if each.kind in ("person", "agent")}
        for step in self._steps:
            for call, result in zip(step.calls, step.results, strict=True):
                if call.name == "inbox_ignore" and not result.startswith("Error"):
                    waiting -= set((call.input or {}).get("ids") or waiting)
        return bool(waiting)

    def _show(self, completion: llm.Completion) -> None:
        if self._streaming is None or self._streaming[0] is not completion:
            self._streaming = completion, Progress(self._reader)
        if (text := self._streaming[1].text(completion.pieces)) is not self._streamed:
            self._streamed, self._shown = text, self._linked(text)
        self._host.progress(self._shown or self._lead_in)
