"""Figures about background work as a whole."""

from collections.abc import Iterator

from django.utils import timezone
from prometheus_client import Metric

from astrabox.operations.metrics import gauge, gauges, measure
from astrabox.work import heartbeat, runner


@measure
def background_work() -> Iterator[Metric]:
    yield gauge("worker_alive", "1 if a worker has swept lately.", heartbeat.worker_alive())
    due = {name: kind.due().count() for name, kind in runner.kinds.items()}
    yield gauges("work_due", "Rows that wait for a worker.", "kind", due)
    late = {name: _longest_wait(kind) if due[name] else 0 for name, kind in runner.kinds.items()}
    yield gauges("work_wait_seconds", "How long the oldest of them has been due.", "kind", late)


def _longest_wait(kind: runner.Work) -> float:
    oldest = kind.due().values_list("due_at", flat=True).first()
    return (timezone.now() - oldest).total_seconds() if oldest else 0
