"""What a message costs the database. Timings belong to `make bench`."""

import itertools
import re

import pytest
from django.db import connection, transaction
from django.utils import timezone

from astrabox.work import runner
from inbox.models import Channel, ChannelPlacement, Message, SourceEvent, Stage
from tests.fakes.model import verdict

pytestmark = pytest.mark.store

_BOOKKEEPING = re.compile(r"(RELEASE )?SAVEPOINT|SELECT pg_advisory")
_SMALL_INDEXES = r"\w+_(due|unfinished|open)|one_running_turn|delivery_draft"
# Each of these grows with a Deployment's or an Agent's whole history.
_HISTORY_WIDE = re.compile(
    rf"SCAN (?!\(subquery|\w+ USING (COVERING )?INDEX ({_SMALL_INDEXES})\b)"
    "|message_by_deployment|delivery_deployment_id|inbox_all"
)


@pytest.fixture
def busy_room(bot, model):
    model.respond = lambda request: "Done."
    for _ in range(3):
        bot.send("chatter", room="ops")
        bot.send("question", room="ops", mention=True)
    return bot


def record(action):
    """The test client resets Django's query log at each request, so this keeps its own."""
    seen = []

    def note(execute, sql, params, many, context):
        if not _BOOKKEEPING.match(sql):
            seen.append((sql, params))
        return execute(sql, params, many, context)

    with connection.execute_wrapper(note):
        action()
    return seen


def answer(bot, worker):
    bot.post("question", room="ops", mention=True)
    worker.drain()


def test_chatter_takes_at_most_eight_statements(busy_room):
    assert len(record(lambda: busy_room.post("chatter", room="ops"))) <= 8


def test_a_reply_takes_few_statements_and_no_more_in_a_long_session(busy_room, worker):
    early = len(record(lambda: answer(busy_room, worker)))
    for _ in range(10):
        answer(busy_room, worker)

    assert len(record(lambda: answer(busy_room, worker))) <= early <= 43


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL plans by the size of its tables")
def test_no_message_and_no_sweep_reads_the_history(busy_room, worker):
    seen = record(lambda: (busy_room.post("chatter", room="ops"), answer(busy_room, worker), runner.sweep()))

    with connection.cursor() as cursor:
        plans = [
            (row[-1], sql)
            for sql, params in seen
            for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}", params).fetchall()
        ]
    assert len(plans) > 30
    assert [(step, sql[-300:]) for step, sql in plans if _HISTORY_WIDE.search(step)] == []


def work_done(action):
    """The steps that SQLite takes, or the rows that PostgreSQL reads."""
    if connection.vendor == "sqlite":
        steps = itertools.count()
        connection.connection.set_progress_handler(lambda: next(steps) < 0, 1)
        action()
        connection.connection.set_progress_handler(None, 1)
        return next(steps)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        rows_read = "SELECT sum(seq_tup_read + idx_tup_fetch)::int FROM pg_stat_xact_user_tables"
        [before] = cursor.execute(rows_read).fetchone()
        action()
        return cursor.execute(rows_read).fetchone()[0] - before


@pytest.mark.parametrize("stage", [Stage.SCREENING, Stage.JUDGING])
def test_one_teams_undecided_messages_cost_another_team_nothing(make_bot, model, worker, stage):
    swamped, other = make_bot(attention_policy="proactive"), make_bot(attention_policy="proactive")
    place = swamped.send("Is the build green?", room="ops")
    waiting = {"channel": place.channel, "conversation": place.conversation, "due_at": timezone.now()}

    def cost_with(backlog):
        Message.objects.bulk_create(
            Message(deployment_id=swamped.id, dedup_key=f"{backlog}-{n}", stage=stage, **waiting)
            for n in range(backlog)
        )
        model.verdicts.append(verdict(True, "a question"))
        return work_done(lambda: other.send("How do I roll back?", room=f"room{backlog}"))

    cost_with(0)
    assert cost_with(500) * 1.3 > cost_with(3000)
    assert len(other.replies) == 3


@pytest.mark.cluster
def test_plans_made_for_empty_tables_do_not_outlive_their_growth(transactional_db, bot):
    def rows_read():
        cursor.execute("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables")
        return cursor.fetchone()[0]

    def chatter(count):
        for _ in range(count):
            bot.post("chatter", room="ops")

    connection.cursor().execute("VACUUM ANALYZE")
    with transaction.atomic(), connection.cursor() as cursor:
        chatter(20)
        channel = Channel.objects.get()
        events = SourceEvent.objects.bulk_create(SourceEvent() for _ in range(3000))
        ChannelPlacement.objects.bulk_create(
            ChannelPlacement(event=event, channel=channel, key=f"old{event.pk}") for event in events
        )
        Message.objects.bulk_create(Message(deployment_id=bot.id, dedup_key=f"old{n}") for n in range(3000))
        chatter(120)
        before = rows_read()

        chatter(1)

        assert rows_read() - before < 20
