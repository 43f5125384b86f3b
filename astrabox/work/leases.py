"""The one lease-and-retry mechanism, shared by decisions, Turns, Deliveries and source connections.

A row with a `due_at` is unfinished. A worker claims it by raising its `fence` and moving `due_at`
a short way ahead, and keeps moving it while it works. If the worker dies the row falls due again;
if it was only frozen, its old fence matches nothing and its writes are refused.
"""

import random
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import DatabaseError, models
from django.utils import timezone

from astrabox.db.locks import mark_under_way, serialised
from astrabox.db.statements import Statement
from astrabox.work import aio, queries

T = TypeVar("T")


class LeaseLost(Exception):
    """The row was taken over or cancelled. Its former holder stops without writing."""


def after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def backoff(failures: int, cap: float) -> float:
    """Seconds until the next attempt: doubling from about one, with jitter."""
    return min(settings.RETRY_FIRST_SECONDS * 2 ** min(failures - 1, 20), cap) * random.uniform(0.7, 1)


class Leased(models.Model):
    due_at = models.DateTimeField(null=True, blank=True, editable=False)
    leased = models.BooleanField(default=False, editable=False)
    fence = models.PositiveIntegerField(default=0, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)
    error = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    @property
    def is_due(self) -> bool:
        return self.due_at is not None and self.due_at <= timezone.now()

    def claim(self, **changes: Any) -> None:
        """Take a due row, or one that is yet to be saved. A holder that has since renewed keeps it."""
        lease = {"due_at": after(settings.LEASE_SECONDS), "leased": True, "fence": self.fence + 1}
        changes = {"attempts": self.attempts + 1, **lease, **changes}
        if self._state.adding:
            self._set(changes)
        else:
            self._change(queries.due_row_with_fence(type(self), self.pk, self.fence, timezone.now()), changes)
        mark_under_way()

    def write(self, **changes: Any) -> None:
        """Change the row, unless somebody has claimed or released it since this copy was read."""
        self._change(self._ours(), changes)

    def release(self, due_at: datetime | None = None, **changes: Any) -> None:
        """End any lease, whoever holds it. The row is finished, unless it is given a `due_at`."""
        self.write(due_at=due_at, leased=False, fence=self.fence + 1, **changes)

    def renew(self) -> None:
        """Extend the lease once a third of it is used up."""
        if self.due_at is None or self.due_at < after(settings.LEASE_SECONDS * 2 / 3):
            with serialised(f"lease:{self._meta.label}"):
                self.write(due_at=after(settings.LEASE_SECONDS))

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the lease from another thread, while this one is in a call that may block for long."""
        done = threading.Event()

        def keep() -> None:
            while not done.wait(settings.LEASE_SECONDS / 6):
                with suppress(LeaseLost, DatabaseError):  # The holder finds out at its next write.
                    self.renew()

        keeper = threading.Thread(target=keep, name="lease", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()

    def check_held(self) -> None:
        if self._ours().first() is None:
            raise LeaseLost

    def wait_for(
        self,
        awaitable: Awaitable[T],
        *,
        timeout: float | None,
        tick: Callable[[], None] = lambda: None,
        every: float = 1,
    ) -> T:
        """Run a coroutine as `aio.run` does, and keep the lease meanwhile."""

        def keep() -> None:
            self.renew()
            tick()

        return aio.run(awaitable, timeout=timeout, tick=keep, every=min(every, settings.LEASE_SECONDS / 6))

    def _ours(self) -> Statement[int]:
        return queries.row_with_fence(type(self), self.pk, self.fence)

    def _change(self, rows: Statement[Any], changes: dict[str, Any]) -> None:
        if not rows.update(**changes):
            raise LeaseLost
        self._set(changes)

    def _set(self, changes: dict[str, Any]) -> None:
        for name, value in changes.items():
            setattr(self, name, value)
