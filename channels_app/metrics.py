"""Figures about Deliveries, retries and source connections."""

from collections.abc import Iterator

from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client import Metric

from astrabox.operations.metrics import gauge, gauges, measure
from channels_app.models import Delivery
from channels_app.retrying import retrying_work
from channels_app.sources.health import health_of
from deployments.models import Deployment


@measure
def deliveries() -> Iterator[Metric]:
    unsent = Delivery.objects.without_drafts().filter(delivered_at=None)
    found = dict(unsent.values_list("state").annotate(Count("pk")))
    finished = (Delivery.State.DELIVERED, Delivery.State.WITHDRAWN, Delivery.State.DISMISSED)
    counts = {state: found.get(state, 0) for state in Delivery.State.values if state not in finished}
    yield gauges("deliveries_undelivered", "Deliveries that have not got through.", "state", counts)
    oldest = Delivery.objects.filter(due_at__isnull=False).aggregate(since=Min("trying_since"))["since"]
    seconds = (timezone.now() - oldest).total_seconds() if oldest else 0
    yield gauge("delivery_retry_seconds", "How long the oldest unfinished Delivery has been tried.", seconds)


@measure
def retries() -> Iterator[Metric]:
    now, work = timezone.now(), retrying_work()
    counts = {kind: each.rows for kind, each in work.items()}
    yield gauges("work_retrying", "Work that has failed and will be tried again.", "kind", counts)
    ages = {kind: (now - (each.since or now)).total_seconds() for kind, each in work.items()}
    yield gauges("work_retrying_seconds", "The age of the oldest work that is retried.", "kind", ages)


@measure
def connections() -> Iterator[Metric]:
    enabled = Deployment.objects.filter(enabled=True).select_related("source").defer("credentials", "secret")
    health = {deployment.name: health_of(deployment) for deployment in enabled}
    up = {name: not each.needs_attention for name, each in health.items() if each.state != "unused"}
    yield gauges("connection_up", "1 if the source connection is held and not failing.", "deployment", up)
