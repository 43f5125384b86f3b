"""The lock that orders a Team's writes, and the rule that waiting holds no connection."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import InternalError, OperationalError, transaction

from astrabox.db.statements import execute, own_database

_gates: ContextVar[tuple[str, ...]] = ContextVar("gates", default=())
"""What this thread lines up behind, before a lock. Each lets one thread at a time into the next line."""

_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

write_failed = threading.Event()
"""Set when the database refuses a transaction, as on a full disk. `health.can_write` clears it."""


def release_connection() -> None:
    """Give this thread's connection back to the pool."""
    database = own_database()
    if database.connection is not None and not database.in_atomic_block:
        database.close()


@contextmanager
def noting_refusals() -> Iterator[None]:
    """Set `write_failed` if the database refuses the block's work."""
    try:
        yield
    except (OperationalError, InternalError):
        write_failed.set()
        raise


@contextmanager
def unhurried() -> Iterator[None]:
    """Make transactions in the block give way to a platform that is waiting, and to work under way."""
    outer = _gates.set(("not begun", "background"))
    try:
        yield
    finally:
        _gates.reset(outer)


def mark_under_way() -> None:
    """Give way only to platforms, for the rest of an `unhurried` block.

    A lease is not renewed in line. Behind a crowd of new work it would run out, and its retry join the crowd.
    """
    _gates.set(_gates.get()[-1:])


@contextmanager
def serialised(key: str) -> Iterator[None]:
    """Open a transaction that no other one with the same `key` overlaps, in any process.

    Rows that are only written under one key get their IDs in commit order.
    """
    database = own_database()
    queues = [] if database.in_atomic_block else _queues(database, key)
    for lock in queues:
        if not lock.acquire(blocking=False):
            release_connection()
            lock.acquire()
    try:
        with noting_refusals(), transaction.atomic():
            if database.vendor == "postgresql":
                execute(database, "SELECT pg_advisory_xact_lock(%s::bigint)", [zlib.crc32(key.encode())])
            yield
    finally:
        # First, so that the next writer gets this connection, whose cache is current.
        release_connection()
        for lock in reversed(queues):
            lock.release()


def _queues(database: Any, key: str) -> list[threading.Lock]:
    """Return the in-process locks to take first.

    Waiting on them spares SQLite's busy-wait, and keeps waiting threads off PostgreSQL's pool.
    """
    name = "" if database.vendor == "sqlite" else key  # SQLite has one writer whatever the key.
    return [*(_locks[f"{gate}:{name}"] for gate in _gates.get()), _locks[name]]
