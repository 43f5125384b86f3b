"""Getting one answer from a Turn's model, despite a small window, a content filter or a brief outage."""

import hashlib
from asyncio import sleep
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from astrabox.seams.agent_runtime import (
    Exchange,
    ModelSettings,
    RuntimeFailure,
    ToolSpec,
    TurnHost,
    TurnRequest,
)
from astrabox.work.leases import backoff
from inbox.agent import counting, llm, prompt, window

_SHRINKS = 5
_RETRIES = 3
_LONGEST_WAIT_SECONDS = 120
_BACKGROUND_LEFT_OUT = "[Earlier messages in this chat are not shown]"
_CUT = "Its Turn did not fit the model's window, so the longest texts, or the oldest context, were cut."


@dataclass
class Step:
    """One answer of the model that called tools, with the results so far."""

    text: str
    calls: list[llm.Call]
    thoughts: list[dict[str, str]]
    prompt_digest: str = ""
    """Of the prompt that led to `thoughts`."""
    results: list[str] = field(default_factory=list)

    def saved(self) -> dict[str, Any]:
        """Return the step as JSON, without its results.

        The host gives those again on resuming, less what has been recalled.
        """
        return asdict(replace(self, results=[]))

    def messages(self) -> list[llm.ChatMessage]:
        results = zip(self.calls, self.results, strict=True)
        return [
            llm.ChatMessage("assistant", self.text, calls=tuple(self.calls), thoughts=tuple(self.thoughts)),
            *(llm.ChatMessage("tool", result, call_id=call.id) for call, result in results),
        ]


class ModelCalls:
    """The calls of one attempt at a Turn. What it learns about the prompt holds for its later calls."""

    def __init__(
        self,
        turn: TurnRequest,
        model: ModelSettings,
        host: TurnHost,
        tools: Sequence[ToolSpec],
        on_progress: Callable[[llm.Completion], None],
    ) -> None:
        self._turn, self._model, self._host, self._tools = turn, model, host, tools
        self._on_progress = on_progress
        self._system = prompt.system_prompt(turn, has_tools=bool(tools))
        self._room = llm.prompt_tokens(model) - llm.estimate_tokens(self._system + repr(tools))
        self._sent: list[llm.ChatMessage] = []

    async def ask(self, steps: Sequence[Step], reminders: Sequence[llm.ChatMessage]) -> llm.Completion:
        try:
            return await self._ask_within_window(steps, reminders)
        except llm.ContentRefused as refusal:
            if steps:  # The chat's lines have passed the filter once, so it objects to something else.
                raise
            return await self._ask_with_less(refusal, reminders)

    def last_prompt_digest(self) -> str:
        return self._digest(self._sent)

    async def _ask_with_less(
        self, refusal: llm.ContentRefused, reminders: Sequence[llm.ChatMessage]
    ) -> llm.Completion:
        """Ask again with less and less of the prompt, until the filter accepts it.

        A filter does not say which line it refused.
        """
        whole = self._turn
        for less in _with_less(whole):
            self._turn = less
            try:
                completion = await self._ask_within_window((), reminders)
            except llm.ContentRefused:
                continue
            await self._host.leave_out(sorted(_shown(whole) - _shown(less)))
            return completion
        asked = [message.id for message in whole.current.messages if message.kind != "report"]
        if len(asked) > 1 and not (reminders or whole.answers):
            await self._host.put_back(asked[len(asked) // 2 :])  # So that only the refused one fails.
        await self._host.leave_out(sorted(_ids(whole.current)))
        raise refusal

    async def _ask_within_window(
        self, steps: Sequence[Step], reminders: Sequence[llm.ChatMessage]
    ) -> llm.Completion:
        own = [*(message for step in steps for message in step.messages()), *reminders]
        for _ in range(_SHRINKS):
            is_first_call = not (own or self._turn.answers)
            if is_first_call and (waiting := window.overflow(self._turn, self._room)):
                await self._host.put_back(waiting)
            self._sent, is_cut = window.conversation(self._turn, own, self._room)
            if is_cut:
                await self._host.note("cut", _CUT)
            self._drop_stale_thoughts(steps, first=len(self._sent) - len(own))
            try:
                return await self._complete(llm.Prompt(self._system, self._sent, self._tools))
            except llm.PromptTooLong:
                # The real window is smaller than the configured one, or our estimate is low.
                self._room = sum(message.tokens for message in self._sent) // 2
        raise llm.PromptTooLong

    def _drop_stale_thoughts(self, steps: Sequence[Step], *, first: int) -> None:
        """Drop signed reasoning whose prompt has changed. Anthropic signs thinking together with all that
        came before, and refuses it after any change.

        Trimming, a recall or new instructions make such a change. Unsigned reasoning always goes back.
        """
        position = first
        for step in steps:
            is_signed = step.prompt_digest and any(map(llm.is_signed, step.thoughts))
            if is_signed and step.prompt_digest != self._digest(self._sent[:position]):
                self._sent[position] = self._sent[position]._replace(thoughts=())
            position += 1 + len(step.calls)

    def _digest(self, messages: Sequence[llm.ChatMessage]) -> str:
        digest = hashlib.sha256(ascii((self._system, list(self._tools))).encode())
        for message in messages:
            digest.update(ascii((message.role, message.text, len(message.thoughts))).encode())
            for image in message.images:
                digest.update(image.data)
        return digest.hexdigest()

    async def _complete(self, request: llm.Prompt) -> llm.Completion:
        """Call the model, retrying here only if the Turn cannot be retried as a whole.

        Waiting holds a worker.
        """
        for failures in range(1, _RETRIES + 1):
            try:
                return await self._complete_once(request)
            except RuntimeFailure as failure:
                wait = max(failure.retry_after or 0, backoff(failures, _LONGEST_WAIT_SECONDS))
                if not failure.retry or self._host.retryable or wait > _LONGEST_WAIT_SECONDS:
                    raise
            await sleep(wait)
        return await self._complete_once(request)

    async def _complete_once(self, request: llm.Prompt) -> llm.Completion:
        return await counting.complete(self._model, request, self._host.count_tokens, self._on_progress)


def _with_less(turn: TurnRequest) -> Iterator[TurnRequest]:
    """Yield ever smaller versions of the Turn: without its background, without its history's too, then with
    no history.
    """
    if turn.current.context:
        turn = replace(turn, current=_without_background(turn.current))
        yield turn
    if any(exchange.context for exchange in turn.history):
        yield replace(turn, history=[_without_background(exchange) for exchange in turn.history])
    if turn.history:
        yield replace(turn, history=())


def _without_background(exchange: Exchange) -> Exchange:
    return (
        replace(exchange, context=(), context_header=_BACKGROUND_LEFT_OUT) if exchange.context else exchange
    )


def _ids(exchange: Exchange) -> set[int]:
    return {message.id for message in (*exchange.messages, *exchange.context)}


def _shown(turn: TurnRequest) -> set[int]:
    return _ids(turn.current).union(*map(_ids, turn.history))
