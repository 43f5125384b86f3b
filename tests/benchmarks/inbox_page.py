"""What an Inbox page costs at 10,000 Admissions and at 1,000,000.

    python -m tests.benchmarks.inbox_page
    .ci/with-services python -m tests.benchmarks.inbox_page

It exits with 1 if any page takes more queries, or twice the CPU time, in the larger Inbox.
"""

import os
import statistics
import sys
import time
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import django
import psutil

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from knox.models import AuthToken  # noqa: E402
from rest_framework.test import APIClient  # noqa: E402

from inbox import queries  # noqa: E402
from inbox.models import (  # noqa: E402
    Admission,
    Channel,
    ChannelPlacement,
    InboxState,
    Message,
    Session,
    SourceEvent,
    Turn,
)
from inbox.models.admissions import IN_STATE  # noqa: E402
from tests.factories import DeploymentFactory, UserFactory  # noqa: E402

SIZES = (10_000, 1_000_000)
PAGE = 50
ROUNDS, REQUESTS = 5, 10

# The hard case for an index: three states have the same few rows at either size, all among the oldest.
_RARE = "(n <= 10000 AND n %% 50 = {})"
_PROCESSING, _IGNORED, _BROKEN = (_RARE.format(remainder) for remainder in (1, 3, 5))
_PENDING = "(n %% 2 = 0)"


class Cost(NamedTuple):
    queries: int
    milliseconds: float


def insert(model, numbers, fixed, **sql):
    """One row for each `n` in `numbers`: `sql` holds expressions, and the rest is as in `fixed`."""
    fields, row = model._meta.concrete_fields, model(**fixed)
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = [
        sql.get(field.name, f"CAST(%s AS {field.cast_db_type(connection)})" if _postgres() else "%s")
        for field in fields
    ]
    given = [
        field.get_db_prep_save(getattr(row, field.attname), connection)
        for field in fields
        if field.name not in sql
    ]
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT {numbers.start} UNION ALL "
            f"SELECT n + 1 FROM numbers WHERE n < {numbers[-1]}) "
            f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {', '.join(values)} FROM numbers",
            given,
        )


@transaction.atomic
def seed(turn, channel, numbers):
    start = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
    at = f"to_timestamp({start} + n)" if _postgres() else f"datetime({start} + n, 'unixepoch')"
    key = "CAST(n AS TEXT)"
    insert(SourceEvent, numbers, {"participant": "ann", "text": "Is the deploy done?"}, id="n", created_at=at)
    insert(ChannelPlacement, numbers, {"channel": channel}, event="n", key=key)
    insert(Message, numbers, {"deployment": turn.session.deployment}, id="n", event="n", dedup_key=key)
    insert(
        Admission,
        numbers,
        {"agent": turn.agent},
        **dict.fromkeys(("id", "event", "message"), "n"),
        event_created_at=at,
        turn=f"CASE WHEN NOT {_PENDING} THEN {turn.pk} END",
        handled_at=f"CASE WHEN NOT ({_PENDING} OR {_PROCESSING} OR {_BROKEN}) THEN {at} END",
        ignored_at=f"CASE WHEN {_IGNORED} THEN {at} END",
        failed_at=f"CASE WHEN {_BROKEN} THEN {at} END",
    )


def _postgres():
    return connection.vendor == "postgresql"


def cpu_clock():
    """This process's CPU seconds, and those of the PostgreSQL process that serves it."""
    if not _postgres():
        return time.process_time
    backend = psutil.Process(connection.connection.info.backend_pid)
    return lambda: time.process_time() + sum(backend.cpu_times()[:2])


def measure(fetch):
    with CaptureQueriesContext(connection) as captured:
        assert len(fetch().json()["results"]) == PAGE
    count, clock, rounds = len(captured), cpu_clock(), []
    for _ in range(ROUNDS):
        began = clock()
        for _ in range(REQUESTS):
            fetch()
        rounds.append((clock() - began) * 1000 / REQUESTS)
    return Cost(count, statistics.median(rounds))


def measure_pages(api, agent):
    """The first page of each list, and one near its oldest end."""
    costs = {}
    for state in (None, *InboxState):
        rows = Admission.objects.filter(*([IN_STATE[state]] if state else []), agent=agent)
        deep = queries._cursor_after(agent, rows.order_by("event_created_at")[PAGE * 2])
        for depth, cursor in (("first", ""), ("deep", deep)):
            query = {"state": state or "", "cursor": cursor, "limit": PAGE}
            costs[f"{state or 'all'}, {depth}"] = measure(
                partial(api.get, f"/api/v1/agents/{agent.pk}/inbox", query)
            )
    return costs


def run():
    deployment, api = DeploymentFactory(), APIClient()
    api.credentials(
        HTTP_AUTHORIZATION=f"Bearer {AuthToken.objects.create(UserFactory(is_superuser=True))[1]}"
    )
    turn = Turn.objects.create(session=Session.objects.create(deployment=deployment), agent=deployment.agent)
    channel = Channel.objects.create(key="ops")
    seeded = 0
    for size in SIZES:
        print(f"Seeding {size:,} Admissions on {connection.vendor}...", file=sys.stderr)
        seed(turn, channel, range(seeded + 1, size + 1))
        seeded = size
        if _postgres():
            connection.cursor().execute("ANALYZE")  # As autovacuum would have by now.
        yield measure_pages(api, deployment.agent)


def main():
    original = connection.creation.create_test_db(verbosity=0, serialize=False)
    try:
        small, large = run()
    finally:
        connection.creation.destroy_test_db(original, verbosity=0)
    print(f"| Page | Queries | CPU ms at {SIZES[0]:,} | at {SIZES[1]:,} | Ratio |\n|---|---|---|---|---|")
    flat = True
    for page, before in small.items():
        after = large[page]
        ratio = after.milliseconds / before.milliseconds
        flat &= after.queries == before.queries and ratio < 2
        times = f"{before.milliseconds:.1f} | {after.milliseconds:.1f} | {ratio:.2f}"
        print(f"| {page} | {before.queries}, {after.queries} | {times} |")
    return int(not flat)


if __name__ == "__main__":
    sys.exit(main())
