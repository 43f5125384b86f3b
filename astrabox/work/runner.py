"""Background work. The rows are the work, and a Celery task is only a nudge to look at one.

Declaring a kind of work takes a query for the rows that are due. The sweep nudges those, so a
lost task costs seconds and a repeated one costs nothing.

A task can also have a sequel, which saves a nudge and a commit. The task calls `finishing` before
its last transaction. Code in that transaction asks `can_follow`, stores a row as claimed, and
calls `follow`. The thread then changes slots and works on that row.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from astrabox.celery import app
from astrabox.common.logs import log_context
from astrabox.common.redaction import describe_error
from astrabox.db.locks import mark_under_way, release_connection, unhurried
from astrabox.db.statements import compiled
from astrabox.work import heartbeat
from astrabox.work.leases import LeaseLost

logger = logging.getLogger(__name__)


_SWEEP_BATCH = 200
# A broker keeps a delayed task in a worker's memory, so longer waits are left to the sweep.
_LONGEST_COUNTDOWN_SECONDS = 30

stopping = threading.Event()
"""Set when the process shuts down. No new work starts after that."""

kinds: dict[str, "Work"] = {}

_slots_lock = threading.Lock()


@dataclass
class _Task:
    """What a thread does for one row, and what it will go on to."""

    kind: "Work"
    pk: int
    action: Callable[[], None]
    claimed: bool = False
    finishing: bool = False
    sequel: "_Task | None" = None


_task: ContextVar[_Task | None] = ContextVar("task", default=None)


def finishing() -> None:
    """Say that this thread's task ends with its next transaction, so that it is free for a sequel."""
    if task := _task.get():
        task.finishing = True


class Work:
    """One kind of background work, with a share of the worker's threads that no other kind can take."""

    def __init__(
        self,
        name: str,
        handle: Callable[[int], None],
        due: compiled[int],
        slots: int,
        *,
        urgent: bool = False,
    ) -> None:
        """Register the kind. An embedded server hands `urgent` work straight to its worker's threads."""
        self.name = name
        self.slots = slots
        self.urgent = urgent
        self._due = due
        self._in_hand: list[int] = []
        self._handle = handle

        def task(pk: int) -> None:
            self.run(pk)

        self.task = app.task(task, name=f"astrabox.{name}")
        kinds[name] = self

    @property
    def running(self) -> int:
        return len(self._in_hand)

    def due(self) -> QuerySet[Any, Any]:
        return self._due.build(timezone.now())

    def oldest_due(self) -> list[int]:
        return list(dict.fromkeys(self._due(timezone.now()).all(_SWEEP_BATCH)))

    def in_hand(self, pk: int) -> bool:
        """Whether a thread of this process is already looking at the row."""
        return pk in self._in_hand

    def nudge(self, pk: int, at: datetime | None = None) -> None:
        """Have a worker look at the row once the current transaction has committed."""
        delay = max((at - timezone.now()).total_seconds(), 0) if at else 0
        if delay <= _LONGEST_COUNTDOWN_SECONDS:
            transaction.on_commit(lambda: publisher.publish(self, pk, at if delay else None), robust=True)

    def can_follow(self) -> bool:
        """Whether the calling thread is about to be free, and may then do work of this kind."""
        task = _task.get()
        return task is not None and task.finishing and task.sequel is None and self._has_room()

    def follow(self, pk: int, action: Callable[[], None]) -> None:
        """Run `action` next, unless the present task raises. Rolling a savepoint back does not undo this."""
        task = _task.get()
        assert task is not None
        task.sequel = _Task(self, pk, action, claimed=True)
        with _slots_lock:
            self._in_hand.append(pk)

    def run(self, pk: int) -> None:
        with _slots_lock:
            if not self._has_room():
                return
            self._in_hand.append(pk)
        task: _Task | None = _Task(self, pk, partial(self._handle, pk))
        while task:
            task = task.kind._perform(task)

    def _has_room(self) -> bool:
        return self.running < self.slots and not stopping.is_set()

    def _perform(self, task: _Task) -> _Task | None:
        """Do the task and give its slot up. Returns its sequel, which has a slot of its own."""
        outer, sequel = _task.set(task), None
        try:
            with unhurried(), log_context(work=self.name):
                if task.claimed:
                    mark_under_way()
                task.action()
            sequel = task.sequel
        except LeaseLost:
            logger.info("The %s %s was cancelled or taken over.", self.name, task.pk)
        finally:
            _task.reset(outer)
            release_connection()
            with _slots_lock:
                self._in_hand.remove(task.pk)
                if task.sequel and not sequel:
                    task.sequel.kind._in_hand.remove(task.sequel.pk)
        return sequel


def running() -> int:
    """How many tasks of any kind this process has in hand."""
    with _slots_lock:
        return sum(kind.running for kind in kinds.values())


def sweep(*, dry_run: bool = False) -> dict[str, list[int]]:
    """Nudge every row that is due, and return their IDs by kind of work."""
    found = {name: kind.oldest_due() for name, kind in kinds.items()}
    if not dry_run:
        for name, ids in found.items():
            for pk in ids:
                if not kinds[name].in_hand(pk):
                    kinds[name].nudge(pk)
    return found


@app.task(name="astrabox.sweep")
def _sweep_task() -> None:
    try:
        sweep()
        heartbeat.beat()
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The sweep could not read the database: %s", describe_error(error))
    finally:
        release_connection()


class _Publisher:
    """Sends nudges from a thread of its own, so that a slow or absent broker delays no caller."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="nudges")
        self._paused_until = 0.0
        self.only_worker: Executor | None = None
        """The threads of this process's worker, where there can be no other."""

    def publish(self, kind: Work, pk: int, at: datetime | None) -> None:
        if stopping.is_set():
            return
        if self.only_worker and kind.urgent and at is None:
            self.only_worker.submit(self._run, kind, pk)
        else:
            self._thread.submit(self._send, kind, pk, at)

    def _run(self, kind: Work, pk: int) -> None:
        try:
            kind.run(pk)
        except Exception:
            logger.exception("The task for the %s %s, or its sequel, raised.", kind.name, pk)

    def _send(self, kind: Work, pk: int, at: datetime | None) -> None:
        if time.monotonic() < self._paused_until:
            return
        try:
            kind.task.apply_async((pk,), eta=at, retry=False)
        except Exception as error:
            self._paused_until = time.monotonic() + settings.SWEEP_SECONDS
            logger.warning("The broker is unreachable; the sweep will catch up. %s", describe_error(error))


publisher = _Publisher()
