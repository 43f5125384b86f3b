"""Delivering replies: retries, order, receipts and streams."""

import asyncio
import threading

import pytest
from django.db import OperationalError

from astrabox.seams.channel import (
    ChannelDescriptor,
    ChannelField,
    ChannelRoom,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from astrabox.work import runner
from channels_app.models import Delivery, Subscription
from channels_app.outbox import streaming
from inbox.models import Admission, Message, OutputEvent, Session
from inbox.turns import finish, output
from tests.channels_app.scripted import MENTION, Scripted, Streaming
from tests.fakes.model import Say, call
from tests.fakes.server import wait_for


def test_a_minute_of_503s_ends_in_one_delivery_under_one_key(bot, receiver, worker):
    receiver.fail(503, times=7)
    bot.send("hello")
    worker.later(2)
    assert len(receiver.attempts) == 2

    for _ in range(6):
        worker.later(20)

    assert bot.replies == ["Echo: hello"]
    assert len({attempt.headers["webhook-id"] for attempt in receiver.attempts}) == 1
    assert (Delivery.objects.get().state, Delivery.objects.get().attempts) == ("delivered", 8)


def test_a_429_pauses_its_chat_and_no_other(bot, receiver, worker):
    receiver.fail(429, retry_after=30)
    bot.send("one", room="ops", mention=True, message_id="one")
    bot.send("thread", room="ops", thread={"id": "t"}, mention=True, message_id="thread")
    bot.send("elsewhere", room="dev", mention=True, message_id="elsewhere")
    worker.later(25)
    assert [reply["reply_to"] for reply in bot.received] == ["elsewhere"]

    worker.later(6)

    assert sorted(reply["reply_to"] for reply in bot.received) == ["elsewhere", "one", "thread"]


def test_a_permanent_failure_is_visible_blocks_nothing_and_can_be_resent(bot, receiver, worker, api):
    receiver.fail(400)
    bot.send("one")
    bot.send("two")
    worker.later(3600)
    [failed] = api.get("/api/v1/deliveries", {"state": "failed"}).json()["results"]
    assert (failed["attempts"], failed["error"], bot.replies) == (1, "HTTP 400: Bad Request", ["Echo: two"])

    assert api.post(f"/api/v1/deliveries/{failed['id']}/resend").status_code == 200
    worker.drain()

    assert bot.replies == ["Echo: two", "Echo: one"]
    assert api.post(f"/api/v1/deliveries/{failed['id']}/resend").status_code == 409


def test_retries_end_after_a_day(bot, receiver, worker):
    receiver.fail(500, times=5)
    bot.send("hello")

    worker.later(25 * 3600)

    assert Delivery.objects.get().state == "failed"


class InParts(Scripted):
    def split_text(self, *, text, config):
        return text.split()


def test_a_failing_part_holds_back_the_rest_and_repeats_nothing(make_platform, model, worker):
    platform = make_platform(InParts())
    model.script.extend(["one two three", "four"])
    platform.provider.failures.extend([None, TransientDeliveryError("busy")])
    platform.send("first")
    platform.send("second")
    assert platform.provider.texts == ["one"]

    worker.later(2)

    assert platform.provider.texts == ["one", "two", "three", "four"]


@pytest.mark.parametrize(
    ("setting", "idempotency_seconds", "state", "flagged"),
    [("resend", 0, "delivered", True), ("hold", 0, "held", False), ("hold", 3600, "delivered", False)],
)
@pytest.mark.parametrize("cause", ["timeout", "crash"])
def test_an_unknown_outcome_follows_the_setting(
    make_platform, worker, cause, setting, idempotency_seconds, state, flagged
):
    platform = make_platform(on_unknown_delivery=setting)
    platform.provider.idempotency_seconds = idempotency_seconds
    platform.say("hello")
    worker.drain(only=["session"])
    if cause == "crash":
        Delivery.objects.get().claim(state="sending")
    else:
        platform.provider.failures.append(UnknownDeliveryOutcomeError("dropped"))

    worker.later(20)
    worker.later(20)

    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.possible_duplicate) == (state, flagged)


class WithToken(Scripted):
    def describe(self):
        return ChannelDescriptor(
            "scripted", "Scripted", credential_fields=(ChannelField("token", "Token", secret=True),)
        )


def test_an_adapters_own_exception_is_retried_and_loses_its_secret(make_platform, worker):
    platform = make_platform(WithToken(), credentials={"token": "123:top-secret"})
    platform.provider.failures.append(RuntimeError("POST /bot123:top-secret/send failed"))

    platform.send("hello")
    assert Delivery.objects.get().error == "RuntimeError: POST /bot[redacted]/send failed"

    worker.later(2)
    assert platform.provider.texts == ["Echo: hello"]


def test_an_empty_reply_delivers_nothing(make_platform, model):
    platform = make_platform(Streaming())
    model.script.extend(["NO_REPLY"] * 2)

    assert platform.send("hello").outcome == "silent"
    assert (platform.provider.opened, Delivery.objects.count()) == ([], 0)


def test_a_wake_reaches_every_subscription_with_no_inbound(make_bot, api, worker, model):
    bot = make_bot(access_mode="open", access={"default": {"agent": "chat"}})
    for thread in ("t1", "t2"):
        bot.send("hello", room="ops", thread={"id": thread}, mention=True)
    model.script.append("The build is done.")
    session = Session.objects.get()

    assert api.post(f"/api/v1/sessions/{session.pk}/wake", {"text": "build finished"}).status_code == 202
    worker.drain()

    assert sorted((r["conversation_id"], r["text"]) for r in bot.received[2:]) == [
        ("t1", "The build is done."),
        ("t2", "The build is done."),
    ]
    log = api.get(f"/api/v1/sessions/{session.pk}/output").json()["results"]
    assert [event["type"] for event in log] == ["turn_started", "settled"] * 3
    assert set(Subscription.objects.values_list("position", flat=True)) == {log[-1]["seq"]}
    assert (
        api.get(f"/api/v1/sessions/{session.pk}/output", {"after": log[-2]["seq"]}).json()["results"]
        == log[-1:]
    )


def test_a_quick_reply_is_streamed_as_started_then_settled(make_platform):
    platform = make_platform(Streaming())

    platform.send("hello")

    kinds = [event.type for event in platform.provider.events if event.type != "progress"]
    assert (kinds, platform.provider.closed) == (["turn_started", "settled"], 1)
    assert Delivery.objects.get().receipts == ["sent-1"]


def test_a_failure_is_streamed_without_its_cause(make_platform, model):
    platform = make_platform(Streaming())
    model.script.append(Say(status=401, error="bad key sk-123"))

    platform.send("hello")

    last = platform.provider.events[-1]
    assert last.type == "failed"
    assert "401" not in last.text + last.error


def test_a_stream_shows_progress_and_resumes_on_the_same_message(
    transactional_db, make_platform, model, worker
):
    platform, gate = make_platform(Streaming()), threading.Event()
    events = platform.provider.events
    model.script.append(Say("First half. Second half", gate=gate))
    platform.say("hello", room=ChannelRoom("chat"), attention=MENTION)
    threads = [worker.in_thread(only=["session"])]
    wait_for(Delivery.objects.exists, "the first progress")
    platform.provider.failures.extend([None, None, ConnectionError("the connection dropped")])
    wait_for(lambda: worker.nudges, "its nudge")
    threads.append(worker.in_thread(only=["delivery"]))
    wait_for(lambda: len(events) == 2, "the progress to be shown")

    gate.set()
    for thread in threads:
        thread.join()
    worker.later(2)

    assert [(event.type, event.text) for event in events] == [
        ("turn_started", ""),
        ("progress", "First half."),
        ("turn_started", ""),
        ("settled", "First half. Second half"),
    ]
    assert platform.provider.opened == [[], ["sent-1"]]
    assert len({event.response_id for event in events}) == 1
    assert not OutputEvent.objects.filter(type="progress").exists()


def test_a_refused_stream_ends_failed(make_platform):
    platform = make_platform(Streaming())
    platform.provider.failures.append(PermanentDeliveryError("kicked"))

    platform.send("hello")

    assert (Delivery.objects.get().state, platform.provider.closed) == ("failed", 1)


def test_an_idle_stream_makes_way_and_is_reopened(
    transactional_db, make_platform, model, worker, monkeypatch
):
    monkeypatch.setattr(streaming, "_IDLE_SECONDS", 0)
    platform, gate = make_platform(Streaming()), threading.Event()
    model.script.append(Say("First half. Second half", gate=gate))
    platform.say("hello")
    turn = worker.in_thread(only=["session"])
    wait_for(lambda: Delivery.objects.exists() and worker.nudges, "the first progress")

    platform.send("/help")
    assert len(platform.provider.sent) == 1
    gate.set()
    turn.join()
    worker.drain()

    assert platform.provider.opened == [[], ["sent-1"]]
    assert (platform.provider.events[-1].type, platform.provider.events[-1].text) == (
        "settled",
        "First half. Second half",
    )


def test_time_spent_disabled_does_not_use_up_the_retries(bot, receiver, worker):
    receiver.fail(500, times=2)
    bot.send("hello")
    bot.edit(enabled=False)
    worker.later(25 * 3600)

    bot.edit(enabled=True)
    worker.later(1)
    worker.later(20)

    assert bot.replies == ["Echo: hello"]


def test_a_question_after_a_wake_is_answered_only_where_it_was_asked(bot, api, worker, model):
    bot.send("hello", room="ops", thread={"id": "asked"}, mention=True)
    model.script.append(call("ask_user", questions=[{"title": "Go?", "choices": ["Yes", "No"]}]))
    api.post(f"/api/v1/sessions/{Session.objects.get().pk}/wake", {"text": "time to ask"})
    worker.drain()

    assert bot.send("1", room="ops", thread={"id": "other"}).reason_code == "not_addressed"
    assert bot.send("1", room="ops", thread={"id": "asked"}).reason_code == "question_answered"


def test_a_paused_chats_deliveries_leave_the_sweep_to_others(bot, receiver, worker):
    receiver.fail(429, retry_after=30)
    bot.send("one", room="ops", mention=True)
    bot.send("thread", room="ops", thread={"id": "t"}, mention=True)
    bot.post("elsewhere", room="dev", mention=True)
    worker.drain(only=["session"])

    assert runner.sweep(dry_run=True)["delivery"] == [Delivery.objects.get(text__contains="elsewhere").pk]


def test_a_turns_own_thread_sends_its_reply(bot, worker):
    bot.post("hello")

    worker.step()

    assert bot.replies == ["Echo: hello"]
    assert (Delivery.objects.get().attempts, runner.kinds["delivery"].running) == (1, 0)


def test_a_reply_is_held_if_its_deployment_was_disabled_during_the_turn(transactional_db, bot, model, worker):
    gate = threading.Event()
    model.script.append(Say("Late.", gate=gate))
    bot.post("hello")
    turn = worker.in_thread()
    wait_for(lambda: model.requests, "the Turn")

    bot.edit(enabled=False)
    gate.set()
    turn.join()
    assert (bot.replies, Delivery.objects.get().attempts) == ([], 0)

    bot.edit(enabled=True)
    worker.later(1)
    assert bot.replies == ["Late."]


def test_a_reply_whose_transaction_rolls_back_is_not_sent(bot, worker, monkeypatch):
    def fail(*arguments):
        raise OperationalError("the connection dropped")

    bot.post("hello")
    with monkeypatch.context() as broken:
        broken.setattr(finish, "nudge_waiting_sessions", fail)
        with pytest.raises(OperationalError):
            worker.drain()
    assert (bot.received, Delivery.objects.count()) == ([], 0)

    worker.later(20)
    worker.later(5)
    assert bot.replies == ["Echo: hello"]


def test_a_nudge_that_cannot_be_sent_does_not_strand_a_claimed_reply(transactional_db, bot, worker):
    def no_threads_left(*nudge):
        raise RuntimeError("can't start new thread")

    bot.post("one", room="ops", mention=True)
    bot.post("two", room="ops", mention=True, sender="bob")
    Message.objects.filter(participant="bob").update(terms_data={"steer": "Be brief."})
    worker.publish = no_threads_left

    worker.step()

    assert len(bot.replies) == 1
    assert Admission.objects.filter(session__isnull=False).count() == 1


def test_a_reply_is_sent_whole_if_its_draft_is_refused_as_the_turn_ends(
    transactional_db, make_platform, model, worker
):
    class SlowToRefuse(Streaming):
        async def open_delivery(self, **arguments):
            if not refusing.is_set():
                refusing.set()
                await asyncio.to_thread(turn.join)
                raise PermanentDeliveryError("The draft's markup is unbalanced.")
            return await super().open_delivery(**arguments)

    platform, refusing = make_platform(SlowToRefuse()), threading.Event()
    model.script.append(Say("First half. Second half", gate=refusing))
    platform.say("hello")
    turn = worker.in_thread(only=["session"])
    wait_for(lambda: Delivery.objects.exists() and worker.nudges, "the first progress")

    worker.drain(only=["delivery"])
    worker.later(2)

    assert Delivery.objects.get().state == "delivered"
    assert platform.provider.events[-1].text == "First half. Second half"


def test_a_reply_takes_the_route_of_the_latest_message_that_has_one(make_platform, worker):
    platform = make_platform(attention_policy="all")
    for number, route in enumerate([{"to": "first"}, {"to": "second"}, None]):
        platform.say("hi", dedup_key=str(number), reply_context=route)
    worker.drain()

    assert [sent.reply_context for sent in platform.provider.sent] == [{"to": "second"}]


def test_a_stream_gets_last_words_when_its_turn_fails_with_nothing_to_repair(
    make_platform, model, monkeypatch
):
    platform = make_platform(Streaming())
    model.script.extend([call("inbox_ignore"), Say(status=401)])
    fail = finish.fail

    def show_then_fail(deployment, turn, *args, **kwargs):
        output.show_progress(deployment, turn, "Let me see")
        fail(deployment, turn, *args, **kwargs)

    monkeypatch.setattr(finish, "fail", show_then_fail)
    platform.send("spam")

    assert platform.provider.events[-1].text == "(no reply)"


class Typing(Scripted):
    typing_interval_seconds = 0.001

    def __init__(self):
        super().__init__()
        self.typed_in = set()

    async def show_typing(self, *, reply_context, binding):
        self.typed_in.add(reply_context["to"])


def test_a_paused_chat_is_shown_no_typing(make_platform, model, monkeypatch):
    platform = make_platform(Typing())
    platform.provider.failures.append(TransientDeliveryError("429", retry_after=30))
    platform.send("one")
    platform.provider.typed_in.clear()
    monkeypatch.setattr("inbox.agent.host._QUICK_SECONDS", 0)
    model.delay = 0.1

    platform.send("two")
    platform.send("elsewhere", conversation_key="other", reply_context={"to": "other"})

    assert platform.provider.typed_in == {"other"}
