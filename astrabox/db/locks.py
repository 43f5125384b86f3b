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

_unhurried: ContextVar[bool] = ContextVar("unhurried", default=False)

_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

write_failed = threading.Event()
"""Set when the database refuses a transaction, as on a full disk. `health.can_write` clears it."""


def release_connection() -> None:
    """Give this thread's connection back to the pool."""
    database = own_database()
    if database.connection is not None and not database.in_atomic_block:
        database.close()


@contextmanager
def unhurried() -> Iterator[None]:
    """Make transactions in the block give way to those that a platform is waiting for."""
    outer = _unhurried.set(True)
    try:
        yield
    finally:
        _unhurried.reset(outer)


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
        with transaction.atomic():
            if database.vendor == "postgresql":
                execute(database, "SELECT pg_advisory_xact_lock(%s::bigint)", [zlib.crc32(key.encode())])
            yield
    except (OperationalError, InternalError):
        write_failed.set()
        raise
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
    # Workers line up behind a gate of their own, so a platform that waits for its acknowledgement
    # has at most one of them ahead of it.
    return [_locks[f"gate:{name}"], _locks[name]] if _unhurried.get() else [_locks[name]]
