"""Sending and pruning, as background work.

The code that does the work also nudges it, so each function here imports that code when called.
"""

from django.conf import settings

from astrabox.celery import app
from astrabox.work.runner import Work
from channels_app.outbox.queries import due_delivery_ids, stale_draft_ids


def _deliver(delivery_id: int) -> None:
    from channels_app.outbox.send import deliver

    deliver(delivery_id)


def _withdraw_stale(draft_id: int) -> None:
    from channels_app.outbox.drafts import withdraw_stale

    withdraw_stale(draft_id)


deliveries = Work("delivery", _deliver, due_delivery_ids, slots=settings.WORKER_TURNS)
stale_drafts = Work("draft", _withdraw_stale, stale_draft_ids, slots=2)


@app.task(name="astrabox.prune")
def _prune() -> None:
    from channels_app.operations.retention import prune_by_setting

    prune_by_setting()
