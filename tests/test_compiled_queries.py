"""Every compiled query lives in a `queries.py`, and finds what the ORM finds.

A new query needs a line in `CASES`: its arguments, taken from the `scene`. If the scene holds no row for
it, add one there, or let the case make it. What a case writes is rolled back.
"""

import re
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import models, transaction
from django.utils import timezone

from astrabox.db.statements import compiled
from channels_app.models import Delivery
from deployments.models import KnowledgeBase
from inbox.models import Admission, Alias, Message, Schedule, Stage, Turn
from tests.fakes.model import call

ROOT = Path(__file__).parents[1]
PACKAGES = ("astrabox", "channels_app", "deployments", "inbox", "judges")

CASES = {
    # astrabox.work
    "row_with_fence": lambda s: (Turn, s.turn.pk, s.turn.fence),
    "due_row_with_fence": lambda s: (Turn, s.asking.pk, s.asking.fence, s.later),
    # deployments
    "configuration_stamp": lambda s: (),
    "due_base_ids": lambda s: (KnowledgeBase.objects.create(name="due", due_at=s.now).due_at,),
    # inbox.messages
    "alias_by_key": lambda s: (s.deployment, s.alias.key),
    "message_with_conversation": lambda s: (s.deployment, s.answered.dedup_key),
    "conversation_by_key": lambda s: (s.deployment, s.conversation.key, s.channel.lane, s.channel.key),
    "event_by_platform_id": lambda s: (s.channel, s.answered.dedup_key),
    # inbox.turns
    "session_by_key": lambda s: (s.deployment, s.session.key),
    "deployment_id_of_session": lambda s: (s.session.pk,),
    "session_with_account": lambda s: (s.session.pk,),
    "busy_sessions": lambda s: (Turn.objects.filter(pk=s.asking.pk).update(state="ready") and s.agent,),
    "queued_admissions": lambda s: (s.queued.admission.session,),
    "rows_by_id": lambda s: (Admission, [s.answered.admission.pk, s.queued.admission.pk, 0]),
    "unseen_admissions": lambda s: ([s.chatter.pk, s.answered.pk, s.queued.pk],),
    "admissions_of_turn": lambda s: (s.turn,),
    "pending_messages_of_turn": lambda s: (s.asking,),
    "waiting_sessions_of_agent": lambda s: (s.agent, s.now),
    "places_served_since": lambda s: (s.agent, 0),
    "open_question_ids": lambda s: (s.deployment.pk, s.now),
    "usage_on_day": lambda s: (s.agent, s.agent.usage.latest("day").day),
    "due_session_ids": lambda s: (s.now,),
    "due_turn_ids": lambda s: (s.later,),
    # inbox.agent
    "turns_between": lambda s: (s.session, 0, s.asking.pk),
    "events_with_text": lambda s: ([s.answered.event_id, s.chatter.event_id, s.queued.event_id],),
    "last_seen_positions": lambda s: (s.session, s.conversation),
    "context_messages": lambda s: (s.conversation, 0, s.chatter.pk),
    "due_transcript_ids": lambda s: (s.now,),
    # inbox.schedules
    "due_schedule_ids": lambda s: (
        Schedule.objects.create(deployment=s.deployment, conversation=s.conversation, due_at=s.now).due_at,
    ),
    # judges.decision
    "blocking_message_ids": lambda s: (s.waiting.conversation_id,),
    "waiting_of_asker": lambda s: (s.deployment, s.waiting.channel_id, "ann"),
    "due_message_ids": lambda s: (s.now,),
    # channels_app.ingress
    "message_by_key": lambda s: (s.deployment, s.answered.dedup_key),
    "rare_cases": lambda s: (s.waiting.conversation_id, s.waiting.dedup_key, s.now),
    # channels_app.outbox
    "subscription": lambda s: (s.session.pk, s.conversation.pk),
    "delivery_by_id": lambda s: (s.unsent.pk,),
    "blocking_delivery_ids": lambda s: (
        s.deployment.pk,
        s.unsent.pk + 1,
        s.conversation.pk,
        s.channel.pk,
        s.now,
    ),
    "conversation_by_id": lambda s: (s.conversation.pk,),
    "due_delivery_ids": lambda s: (s.now,),
    "stale_draft_ids": lambda s: (Delivery.objects.filter(pk=s.unsent.pk).update(stale_at=s.now) and s.now,),
    "unfinished_delivery_ids": lambda s: (s.deployment.pk, s.conversation.pk),
    "messages_awaiting_receipts": lambda s: (),
}


@pytest.fixture
def scene(bot, model):
    """A room with replies and chatter, and unfinished work of every kind."""
    bot.send("lunch?", room="ops")
    bot.send("first question", room="ops", mention=True)
    answered = bot.send("it's 100%s a question", room="ops", mention=True)
    chatter = bot.send("thanks", room="ops")
    model.script.append(call("ask_user", questions=[{"title": "Which one?"}]))
    asking = bot.send("do it", sender="bob").turn
    waiting = {stage: bot.send("wait", room="lobby") for stage in (Stage.QUOTE, Stage.TRANSCRIPT)}
    queued = Message.objects.get(pk=bot.post("next", sender="cy").json()["id"])

    now, deployment, conversation = timezone.now(), bot.deployment, answered.conversation
    for stage, message in waiting.items():
        message.write(stage=stage, due_at=now, waits_until=now)
    place = {"deployment": deployment, "conversation": conversation}
    return SimpleNamespace(
        now=now,
        later=now + timedelta(days=365),
        deployment=deployment,
        agent=deployment.agent,
        conversation=conversation,
        channel=conversation.channel,
        answered=answered,
        turn=answered.turn,
        session=answered.turn.session,
        chatter=chatter,
        asking=asking,
        waiting=waiting[Stage.QUOTE],
        queued=queued,
        alias=Alias.objects.create(**place, key="receipt"),
        unsent=Delivery.objects.create(
            **place, text="Later.", reply_context={}, due_at=now, pauses_chat=True
        ),
    )


def files_that_compile():
    files = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    uses = re.compile(r"^ *@(\w+\.)*compiled\b|(?<!class )\bcompiled\(", re.MULTILINE)
    return [file.relative_to(ROOT) for file in files if uses.search(file.read_text())]


def compiled_queries():
    modules = (import_module(".".join(file.with_suffix("").parts)) for file in files_that_compile())
    return {value for module in modules for value in vars(module).values() if isinstance(value, compiled)}


def described(row):
    """A row's values with their types, and those of the rows that were read with it."""
    if not isinstance(row, models.Model):
        return repr(row)
    fields = sorted((name, repr(value)) for name, value in vars(row).items() if name != "_state")
    # The ORM also links a one-to-one row back to its owner, which would never end.
    related = [
        (field.name, described(field.get_cached_value(row)))
        for field in row._meta.concrete_fields
        if field.is_relation and field.is_cached(row)
    ]
    return repr((type(row), row._state.adding, row._state.db, fields, related))


def test_compiled_queries_live_only_in_files_named_queries():
    assert {file.name for file in files_that_compile()} == {"queries.py"}


def test_every_compiled_query_has_a_name_and_a_case_of_its_own():
    assert sorted(query.build.__name__ for query in compiled_queries()) == sorted(CASES)


@pytest.mark.store
def test_every_compiled_query_finds_what_the_orm_finds(scene, subtests):
    for query in compiled_queries():
        name = query.build.__name__
        with subtests.test(name), transaction.atomic():
            arguments = CASES[name](scene)
            queryset = query.build(*arguments)
            arrange = list if queryset.ordered else sorted
            expected = arrange(map(described, queryset))

            assert expected, f"The case for {name} finds no row, so it compares nothing."
            assert arrange(map(described, query(*arguments).all())) == expected
            transaction.set_rollback(True)
