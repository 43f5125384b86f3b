"""The overview's numbers. Each query reads a bounded range of IDs, so history does not slow it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from channels_app.console.watch.wording import OUTCOMES
from channels_app.models import Delivery
from channels_app.queries import with_shown_outcome
from inbox.models import Message
from inbox.turns.usage import Usage, daily_totals

MESSAGES_READ = 50_000
DELIVERIES_READ = 3_000
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@dataclass
class Period:
    """Whole hours or days in UTC, ending with the one in progress."""

    step: timedelta
    length: int

    @cached_property
    def starts(self) -> list[datetime]:
        hour = timezone.now().replace(minute=0, second=0, microsecond=0)
        last = hour.replace(hour=0) if self.step == DAY else hour
        return [last - self.step * back for back in reversed(range(self.length))]

    @property
    def labels(self) -> list[str]:
        return [f"{start.day} {start:%b}" if self.step == DAY else f"{start:%H:%M}" for start in self.starts]

    def index(self, moment: datetime) -> int:
        return min((moment - self.starts[0]) // self.step, self.length - 1)


@dataclass(frozen=True)
class Outcomes:
    counts: dict[str, list[int]]
    partial: bool
    """The period holds more messages than were read."""


@dataclass(frozen=True)
class Latencies:
    seconds: list[list[float]]
    partial: bool


def outcomes(period: Period) -> Outcomes:
    rows, partial = newest(Message.objects.all(), MESSAGES_READ, "received_at", period)
    columns = {
        f"n{index}": Count("pk", filter=Q(received_at__gte=start, received_at__lt=start + period.step))
        for index, start in enumerate(period.starts)
    }
    counts = {outcome: [0] * period.length for outcome in OUTCOMES}
    by_outcome = with_shown_outcome(rows).values_list("shown_outcome").annotate(**columns)  # type: ignore[misc]
    counts |= {row[0]: list(row[1:]) for row in by_outcome}
    return Outcomes(counts, partial)


def latencies(period: Period) -> Latencies:
    """Measure the time from receiving each message to the platform accepting the first part of its reply."""
    rows, partial = newest(Delivery.objects.all(), DELIVERIES_READ, "created_at", period)
    # A reminder belongs to a Turn too, but has no place in its output log, and so no `seq`.
    replies = rows.filter(kind=Delivery.Kind.REPLY, part=0, seq__gt=0, delivered_at__isnull=False)
    seconds: list[list[float]] = [[] for _ in period.starts]
    timed = set()
    for turn, made, received, delivered in replies.order_by("pk").values_list(
        "turn", "created_at", "turn__message__received_at", "delivered_at"
    ):
        # A Turn that asked a question replies again later, and that wait is a person's.
        if received and turn not in timed:
            timed.add(turn)
            seconds[period.index(made)].append((delivered - received).total_seconds())
    return Latencies(seconds, partial)


def tokens(period: Period) -> tuple[list[int], list[int]]:
    """Input and output tokens for each day."""
    days = _usage(period)
    return [day.input_tokens for day in days], [day.output_tokens for day in days]


def costs(period: Period) -> list[float | None]:
    """What model calls cost on each day. None for a day whose calls had no price, or were free."""
    return [day.cost or (None if day else 0) for day in _usage(period)]


def _usage(period: Period) -> list[Usage]:
    totals = daily_totals(period.starts[0].date())
    return [totals[start.date()] for start in period.starts]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1] if values else 0


def newest(rows: QuerySet[Any], limit: int, time: str, period: Period) -> tuple[QuerySet[Any], bool]:
    """The newest `limit` rows that fall in the period, and whether it has more. IDs rise with time."""
    beyond = rows.order_by("-pk").values_list("pk", flat=True)[limit : limit + 1]
    floor = next(iter(beyond), 0)
    within = rows.filter(**{f"{time}__gte": period.starts[0]})
    return within.filter(pk__gt=floor), within.filter(pk=floor).exists()
