"""Group commit: calls that wait for the same lock share one transaction, and so one fsync."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import connection

from astrabox.common.redaction import describe_error
from astrabox.db.locks import release_connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

Transaction = Callable[[], AbstractContextManager[None]]


@dataclass(eq=False)
class _Call:
    function: Callable[[], Any]
    woken: threading.Event = field(default_factory=threading.Event)
    taken: bool = False
    """Whether it has been in a batch. One that wakes without that leads the next."""
    committed: bool = False
    result: Any = None


_lines: dict[str, list[_Call]] = {}
_lines_lock = threading.Lock()


def run(key: str, transaction: Transaction, function: Callable[[], T]) -> T:
    """Call `function` in a `transaction`, and return once that has committed.

    The first in line for `key` makes the calls of all who wait behind it, in order. If that
    raises, each makes its own call alone, so `function` must be safe to repeat, even after a commit.
    """
    call = _Call(function)
    if not connection.in_atomic_block:
        _wait_or_lead(key, call, transaction)
    if call.committed:
        return call.result
    with transaction():
        return function()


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
            batch = line[:]
            for call in batch:
                call.result = call.function()
        for call in batch:
            call.committed = True
    except Exception as error:
        if len(batch) == 1:
            raise
        logger.warning("A batch of %d failed, and each is tried alone: %s", len(batch), describe_error(error))
    finally:
        _leave(key, line, batch)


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
