"""What core does for a runtime while it runs a Turn."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.utils import timezone
from pydantic import ValidationError

from astrabox.common import values
from astrabox.common.payloads import problems_by_path, storable, summarise
from astrabox.common.redaction import describe_error
from astrabox.seams.agent_runtime import (
    AgentRuntime,
    Answer,
    Ask,
    Reply,
    RuntimeFailure,
    Search,
    Suspended,
    ToolSpec,
    TurnRequest,
)
from astrabox.seams.channel.checks import implements
from astrabox.work import aio
from deployments.bindings import trusted_binding
from deployments.cache import Configuration
from deployments.models import Deployment
from inbox.agent.knowledge import searches_of
from inbox.agent.tools.calling import Toolbox
from inbox.locks import team_lock
from inbox.models import Question, Turn
from inbox.turns import output, overflow
from inbox.turns.usage import Usage

logger = logging.getLogger(__name__)

# A reply that is quicker than this shows neither typing nor progress.
_QUICK_SECONDS = 0.2
_PROGRESS_SECONDS = 0.5
_CANCEL_CHECK_SECONDS = 1
_NEVER_POST = ("model", "faq")
_LEFT_OUT = "The model's provider refused the prompt. Messages that later prompts leave out: {count}."


@dataclass(frozen=True)
class Suspension:
    """Why a runtime stopped short of a reply: to ask a question, to start over, or else to post it later."""

    key: str = ""
    question: Ask | None = None
    starts_over: bool = False
    """It has put messages back, and is to be run again at once."""


def _checked(returned: object) -> Reply:
    """Turn what a runtime returned into a `Reply`, or fail the Turn with what is wrong with it."""
    if isinstance(returned, str):
        return Reply(returned)
    if not isinstance(returned, Reply):
        raise RuntimeFailure(f"The runtime returned {type(returned).__name__}, not text.", retry=False)
    try:
        return values.load(Reply, asdict(returned))
    except ValidationError as error:
        problem = summarise(problems_by_path(error))
        raise RuntimeFailure(f"The runtime's reply cannot be used. {problem}", retry=False) from None


class Host:
    """Implements `TurnHost`. Its async side runs on the shared loop, and `tick` in the Turn's thread."""

    TICK_SECONDS = _QUICK_SECONDS

    def __init__(self, configuration: Configuration, deployment: Deployment, turn: Turn) -> None:
        self.text = ""
        self.state = turn.saved
        self.used = Usage()
        self._deployment = deployment
        self._turn = turn
        self._toolbox = Toolbox(configuration, deployment, turn, self.ask)
        self._suspension = Suspension()
        self._shown = ""
        self._shown_at = 0.0
        self._checked_at = time.monotonic()

    async def run(self, runtime: AgentRuntime, request: TurnRequest) -> Reply | Suspension:
        typing = asyncio.create_task(self._keep_typing())
        try:
            reply = await runtime.run(turn=request, host=self)
        except Suspended:
            return self._suspension
        finally:
            typing.cancel()
        return _checked(reply)

    def tick(self) -> None:
        """Write new progress, or else check whether the Turn has been stopped."""
        now, text = time.monotonic(), self.text
        is_new = text.strip() and text != self._shown and now >= self._shown_at + _PROGRESS_SECONDS
        if is_new and self._turn.terms.may_stream:
            with team_lock(self._deployment.agent):
                output.show_progress(self._deployment, self._turn, text)
            self._shown, self._shown_at, self._checked_at = text, time.monotonic(), now
        elif now >= self._checked_at + _CANCEL_CHECK_SECONDS:
            self._turn.check_held()
            self._checked_at = now

    def catch_up(self) -> None:
        """Read what the runtime posted to its result URL while it ran."""
        if self._deployment.agent.runtime not in _NEVER_POST:
            self._turn.refresh_from_db(fields=["has_progress", "input_tokens", "output_tokens", "cost"])

    @property
    def retryable(self) -> bool:
        return self._turn.retryable

    @property
    def searches(self) -> Sequence[Search]:
        return searches_of(self._turn)

    def progress(self, text: str) -> None:
        self.text = text

    def count_tokens(
        self, *, input_tokens: int, output_tokens: int, cost: float | None = None, fallback: str = ""
    ) -> None:
        self.used.count(input_tokens, output_tokens, cost, fallback)

    def save(self, state: Any) -> None:
        self.state = storable(state)

    async def leave_out(self, message_ids: Sequence[int]) -> None:
        await aio.in_caller(self._record_left_out, message_ids)

    def _record_left_out(self, message_ids: Sequence[int]) -> None:
        turn = self._turn
        left_out = sorted({*turn.inputs.get("left_out", ()), *message_ids})
        with team_lock(self._deployment.agent):
            turn.write(inputs={**turn.inputs, "left_out": left_out})
            self._note("content filter", _LEFT_OUT.format(count=len(message_ids)))

    async def note(self, step: str, sentence: str) -> None:
        await aio.in_caller(self._note, storable(step), storable(sentence))

    def _note(self, *note: str) -> None:
        messages = self._turn.messages
        with team_lock(self._deployment.agent):
            for pk, steps in messages.values_list("pk", "steps"):
                if list(note) not in steps:
                    messages.filter(pk=pk).update(steps=[*steps, note])

    async def put_back(self, message_ids: Sequence[int]) -> None:
        await aio.in_caller(self._put_back, message_ids)
        raise self._suspend(Suspension(starts_over=True))

    def _put_back(self, message_ids: Sequence[int]) -> None:
        with team_lock(self._deployment.agent):
            overflow.put_back(self._turn, message_ids)

    async def tools(self) -> Sequence[ToolSpec]:
        return await self._toolbox.specs()

    async def call_tool(self, *, call_id: str, name: str, arguments: Mapping[str, Any]) -> str:
        return await self._toolbox.call(storable(call_id)[:200], storable(name)[:200], storable(arguments))

    async def ask(self, *, key: str, question: Ask) -> Answer:
        if self._turn.session.is_assignment:
            raise RuntimeFailure("An Assignment has no chat to ask in.", retry=False)
        key = storable(key)[:300]
        answered = self._turn.questions.filter(key=key, state=Question.State.ANSWERED)
        if found := await aio.in_caller(answered.first):
            return values.load(Answer, found.answer)
        raise self._suspend(Suspension(key, question))

    async def defer(self) -> None:
        raise self._suspend(Suspension())

    def _suspend(self, suspension: Suspension) -> Suspended:
        self._suspension = suspension
        return Suspended()

    async def _keep_typing(self) -> None:
        route = self._turn.message.reply_context if self._turn.message else None
        if route is None or self._turn.terms.unprompted or not self._deployment.provider_installed:
            return
        provider = self._deployment.provider
        await asyncio.sleep(_QUICK_SECONDS)
        while implements(provider, "show_typing"):
            try:
                if not await aio.in_caller(self._chat_is_paused):
                    await provider.show_typing(reply_context=route, binding=trusted_binding(self._deployment))
            except Exception as error:
                logger.debug("The typing indicator failed: %s", describe_error(error))
                return
            await asyncio.sleep(provider.typing_interval_seconds)

    def _chat_is_paused(self) -> bool:
        """Whether the platform has asked us to send the Turn's chat nothing for now."""
        return self._deployment.deliveries.pausing(self._turn.session.channel_id, timezone.now()).exists()
