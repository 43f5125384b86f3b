"""Order, leases and sweeps: the rows are the work."""

import threading

import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from astrabox.work import runner
from channels_app.models import Delivery
from inbox.models import Session, Turn
from tests.fakes.model import Say
from tests.fakes.server import wait_for

pytestmark = pytest.mark.store


def test_the_sweep_replaces_every_lost_nudge(bot, worker):
    bot.post("hello")
    worker.lose_nudges()
    runner.sweep()
    worker.drain(only=["session"])
    worker.lose_nudges()
    assert bot.replies == []

    worker.later(1)

    assert bot.replies == ["Echo: hello"]


def test_recovery_runs_no_unaddressed_message(bot, worker, model):
    for number in range(5):
        bot.post(f"chatter {number}", room="ops")
    worker.lose_nudges()

    worker.later(3600)

    assert model.requests == []


def test_repeated_nudges_do_nothing(bot, worker, model):
    bot.send("hello")

    runner.kinds["session"].run(Session.objects.get().pk)
    runner.kinds["turn"].run(Turn.objects.get().pk)
    runner.kinds["delivery"].run(Delivery.objects.get().pk)

    assert (len(model.requests), len(bot.received)) == (1, 1)


def test_two_mentions_behind_a_slow_model_run_in_order_without_overlap(transactional_db, bot, worker, model):
    gate = threading.Event()
    model.script.extend([Say("to ann", gate=gate), "to bob"])
    thread = {"room": "ops", "thread": {"id": "t"}, "mention": True}
    bot.post("first", sender="ann", **thread)
    slow = worker.in_thread()
    wait_for(lambda: model.requests, "the first Turn")

    bot.post("second", sender="bob", **thread)
    runner.kinds["session"].run(Session.objects.get().pk)
    assert len(model.requests) == 1
    gate.set()
    slow.join()

    assert bot.replies == ["to ann", "to bob"]
    assert "to ann" in model.requests[1].prompt


def test_the_database_refuses_a_second_running_turn(bot):
    bot.send("hello")
    Turn.objects.update(state="running", due_at=timezone.now())
    first = Turn.objects.get()

    with pytest.raises(IntegrityError), transaction.atomic():
        Turn.objects.create(session=first.session, agent=first.agent, state="running", due_at=timezone.now())


def test_a_worker_that_lost_its_lease_cannot_settle(transactional_db, bot, worker, model, settings):
    gate = threading.Event()
    model.script.extend([Say("from the first worker", gate=gate), "from the second worker"])
    bot.post("hello")
    frozen = worker.in_thread()
    wait_for(lambda: model.requests, "the first Turn")
    first = Turn.objects.get()

    Turn.objects.update(due_at=timezone.now())
    runner.kinds["turn"].run(first.pk)
    gate.set()
    frozen.join()
    worker.later(2)

    assert bot.replies == ["from the second worker"]
    assert Turn.objects.get().response_id == first.response_id


def test_disabling_holds_work_and_a_day_later_it_is_context(bot, worker):
    bot.post("old", message_id="old")
    bot.edit(enabled=False)
    worker.later(25 * 3600)
    assert bot.message("old").outcome == "pending"

    bot.edit(enabled=True)
    bot.post("fresh", sender="bob")
    bot.edit(enabled=False)
    worker.later(60)
    assert bot.replies == []
    bot.edit(enabled=True)
    worker.later(2)

    assert (bot.message("old").reason_code, bot.replies) == ("stale", ["Echo: fresh"])
