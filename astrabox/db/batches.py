"""Group commit: calls that wait for the same lock share one transaction, and so one fsync.

One thread makes them in a row, which also takes far less CPU than handing the lock from each to the next.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.transaction import atomic, get_rollback

from astrabox.common.redaction import describe_error
from astrabox.db.locks import noting_refusals, release_connection
from astrabox.db.statements import own_database

logger = logging.getLogger(__name__)

T = TypeVar("T")

Transaction = Callable[[], AbstractContextManager[None]]

# An acknowledgement may have to wait for a whole batch of background work.
_MOST_CALLS = 32


@dataclass(eq=False)
class _Call:
    function: Callable[[], Any]
    repeatable: bool
    context: Context = field(default_factory=copy_context)
    woken: threading.Event = field(default_factory=threading.Event)
    taken: bool = False
    """Whether it has been in a batch. One that wakes without that leads the next."""
    committed: bool = False
    result: Any = None
    error: Exception | None = None


_lines: dict[str, list[_Call]] = {}
_lines_lock = threading.Lock()


def run(key: str, transaction: Transaction, function: Callable[[], T], *, repeatable: bool = False) -> T:
    """Call `function` in a `transaction`, and return once that has committed.

    The first in line for `key` makes the calls of those who wait behind it, in order, each with its
    caller's context variables. Each has a savepoint, so one that raises fails alone. `repeatable` calls do
    without: if their batch fails, each is made again alone, so it must be safe to repeat even after a commit.
    """
    call = _Call(function, repeatable)
    if not own_database().in_atomic_block:
        _wait_or_lead(key, call, transaction)
    if call.error:
        raise call.error
    if not call.committed:
        with transaction():
            return function()
    for variable, value in call.context.items():
        variable.set(value)
    return call.result


def _wait_or_lead(key: str, call: _Call, transaction: Transaction) -> None:
    with _lines_lock:
        line = _lines.setdefault(key, [])
        line.append(call)
        first = len(line) == 1
    if not first:
        release_connection()
        call.woken.wait()
    if not call.taken:
        _lead(key, line, transaction)


def _lead(key: str, line: list[_Call], transaction: Transaction) -> None:
    batch = line[:1]  # If the transaction does not open, the next in line tries in its turn.
    try:
        with transaction():
            batch = line[:_MOST_CALLS]
            for call in batch:
                _make(call, with_savepoint=len(batch) > 1 and not call.repeatable)
        for call in batch:
            call.committed = True
    except Exception as error:
        if len(batch) == 1:
            raise
        logger.warning("A batch of %d failed: %s", len(batch), describe_error(error))
        for call in batch:
            call.error = None if call.repeatable else call.error or error
    finally:
        _leave(key, line, batch)


def _make(call: _Call, *, with_savepoint: bool) -> None:
    if not with_savepoint:
        call.result = call.context.run(call.function)
        return
    try:
        with noting_refusals(), atomic():
            call.result = call.context.run(call.function)
    except Exception as error:
        if get_rollback():  # The whole transaction is lost, as on a full disk, and the earlier calls with it.
            raise
        call.error = error


def _leave(key: str, line: list[_Call], batch: list[_Call]) -> None:
    with _lines_lock:
        del line[: len(batch)]
        next_first = line[:1]
        if not line:
            del _lines[key]
    for call in batch:
        call.taken = True
    for call in (*batch, *next_first):
        call.woken.set()
