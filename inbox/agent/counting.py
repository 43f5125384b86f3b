"""Calling a model so that whatever was paid for is counted."""

from collections.abc import Callable
from typing import Protocol

from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent import llm


class Count(Protocol):
    def __call__(
        self, *, input_tokens: int, output_tokens: int, cost: float | None, fallback: str
    ) -> None: ...


async def complete(
    model: ModelSettings,
    prompt: llm.Prompt,
    count: Count,
    on_progress: Callable[[llm.Completion], None] | None = None,
) -> llm.Completion:
    """Call `llm.complete` and pass its usage to `count`, even for an answer that cannot be used."""
    try:
        completion = await llm.complete(model, prompt, on_progress=on_progress)
    except llm.ModelFailure as failure:
        if failure.completion:
            _report(failure.completion, count)
        raise
    _report(completion, count)
    return completion


def _report(completion: llm.Completion, count: Count) -> None:
    reason = completion.fallback_reason
    count(
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        cost=completion.cost,
        fallback=f"The fallback {completion.model} took over. {reason}" if reason else "",
    )
