"""One call to a model, and to its fallbacks if it is unavailable."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING

from astrabox.common.redaction import remember_secret
from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent.llm.errors import ContentRefused, ModelFailure, PromptTooLong, Unavailable
from inbox.agent.llm.shapes import Completion, Prompt

if TYPE_CHECKING:
    from inbox.agent.llm.connection import Connection

# Importing a vendor's SDK takes seconds, which would stall every other call on the event loop.
_loader = ThreadPoolExecutor(max_workers=1, thread_name_prefix="model-loader")


async def complete(
    model: ModelSettings, prompt: Prompt, *, on_progress: Callable[[Completion], None] | None = None
) -> Completion:
    """Ask the model, and raise a `ModelFailure` if neither it nor a fallback answers.

    With `on_progress` the answer is streamed, and reported after each new piece of text. A fallback
    that takes over starts a new `Completion`.
    """
    try:
        connection = await _connection(model)
        return await connection.ask(prompt, on_progress)
    except Unavailable as error:
        if model.fallback is None:
            raise
        fallback, first = model.fallback, error
    try:
        completion = await complete(fallback, prompt, on_progress=on_progress)
    except (PromptTooLong, ContentRefused):
        raise
    except ModelFailure as second:
        raise _both(first, fallback, second) from None
    completion.fallback_reason = f"{model.label or model.name} was unavailable. {first}"
    return completion


def preload(model: ModelSettings) -> None:
    """Begin to load the model's SDK in the background. Nothing is sent to the model."""
    _start_loading(model)


def _both(first: ModelFailure, fallback: ModelSettings, second: ModelFailure) -> ModelFailure:
    """Merge the failures of a model and its fallback into one, to be retried as soon as either may answer."""
    waits = [failure.retry_after or 0 for failure in (first, second) if failure.retry]
    return ModelFailure(
        f"{first} Its fallback, {fallback.label or fallback.name}, failed too. {second}",
        retry=bool(waits),
        retry_after=min(waits, default=0) or None,
    )


async def _connection(model: ModelSettings) -> "Connection":
    loading = _start_loading(model)
    try:
        # Shielded, because other calls wait for the same load.
        return loading.result() if loading.done() else await asyncio.shield(asyncio.wrap_future(loading))
    except Exception:
        _start_loading.cache_clear()
        raise


@lru_cache(maxsize=64)
def _start_loading(model: ModelSettings) -> "Future[Connection]":
    remember_secret(model.api_key)
    return _loader.submit(_load, model)


def _load(model: ModelSettings) -> "Connection":
    from inbox.agent.llm.connection import Connection

    return Connection(model)
