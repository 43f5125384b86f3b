"""Calling async plugins from threads.

Network calls share one event loop. The calling thread waits without a database connection, and
does any database work that the coroutine hands back to it.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import ParamSpec, TypeVar

from uvicorn.loops.auto import auto_loop_factory

from astrabox.db.locks import release_connection

P = ParamSpec("P")
T = TypeVar("T")

# A plugin that blocks the loop also blocks `asyncio.timeout`, so the thread keeps its own deadline.
_GRACE_SECONDS = 2

_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


class _Caller:
    """The thread that waits for a coroutine, and runs the calls that come back from it."""

    def __init__(self) -> None:
        self.calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.gone = False

    def serve(self, seconds: float) -> None:
        release_connection()
        with suppress(Empty):
            self.calls.get(timeout=max(seconds, 0))()


_caller: ContextVar[_Caller] = ContextVar("caller")


def run(
    awaitable: Awaitable[T],
    *,
    timeout: float | None,
    tick: Callable[[], None] = lambda: None,
    every: float = 1,
) -> T:
    """Wait for `awaitable`, calling `tick` every so often. An exception from `tick` cancels it."""
    caller = _Caller()

    async def bounded() -> T:
        _caller.set(caller)
        async with asyncio.timeout(timeout):
            return await awaitable

    release_connection()
    started = last_tick = time.monotonic()
    future = asyncio.run_coroutine_threadsafe(bounded(), _shared_loop())
    future.add_done_callback(lambda _: caller.calls.put(lambda: None))
    try:
        while not future.done():
            if timeout is not None and time.monotonic() > started + timeout + _GRACE_SECONDS:
                raise TimeoutError
            if time.monotonic() >= last_tick + every:
                tick()
                last_tick = time.monotonic()
            caller.serve(last_tick + every - time.monotonic())
        return future.result()
    finally:
        caller.gone = True
        future.cancel()


async def in_caller(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call blocking code, such as the ORM, in the thread that is waiting in `run`."""
    caller = _caller.get()
    if caller.gone:
        raise asyncio.CancelledError
    result: Future[T] = Future()

    def call() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function(*args, **kwargs))
            except Exception as error:
                result.set_exception(error)

    caller.calls.put(call)
    return await asyncio.wrap_future(result)


def _shared_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = auto_loop_factory()()
            threading.Thread(target=_loop.run_forever, name="plugins", daemon=True).start()
        return _loop
