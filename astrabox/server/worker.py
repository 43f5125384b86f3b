"""A Celery worker and its beat, as threads of the current process."""

import threading
import time

from celery.beat import EmbeddedService, Scheduler
from django.conf import settings

from astrabox.celery import app
from astrabox.work import runner

# Beside every kind's own slots: the sweep, and nudges that find no slot and return at once.
_SPARE_THREADS = 4


class _Scheduler(Scheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Return the wait unchanged.

        Celery's own version wakes 10 ms early and spins until the time has come.
        """
        return n

    def setup_schedule(self) -> None:
        """Make every periodic task due at start, or a server that is often restarted would never prune."""
        super().setup_schedule()
        for entry in self.schedule.values():
            entry.last_run_at -= entry.schedule.run_every


def start_worker() -> None:
    # Threads are made on demand. gevent cannot host asyncio plugins, and prefork costs 50 MB a slot.
    threads = sum(kind.slots for kind in runner.kinds.values()) + _SPARE_THREADS
    worker = app.WorkController(
        pool_cls="threads",
        concurrency=threads,
        use_eventloop=False,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    if settings.EMBEDDED:
        runner.publisher.only_worker = worker.pool.executor
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
    EmbeddedService(app, thread=True, scheduler_cls=_Scheduler, max_interval=settings.SWEEP_SECONDS).start()


def wait_for_running_work(deadline: float) -> int:
    """Wait until nothing runs or the monotonic `deadline` passes. Returns how much is still running."""
    while (running := runner.running()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return running
