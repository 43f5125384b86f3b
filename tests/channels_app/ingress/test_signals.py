"""Several signals under one key: promotion, split feeds and recalls."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from astrabox.seams.channel import ChannelInbound
from astrabox.work import runner
from inbox.models import Message, SourceEvent, Turn
from tests.channels_app.scripted import MENTION
from tests.fakes.model import call

NOW = "2026-01-05T10:00:00Z"
SIGNALS = {
    "chatter": lambda key: {"message_id": key, "text": f"text of {key}."},
    "mention": lambda key: {"message_id": key, "text": f"text of {key}.", "mention": True},
    "observation": lambda key: {
        "message_id": key,
        "text": f"text of {key}.",
        "signal": "observation",
        "sent_at": NOW,
    },
    "authorization": lambda key: {"message_id": key, "signal": "authorization", "mention": True},
    "recall": lambda key: {"recall": key},
}


def signal(bot, name, key="k", **fields):
    return bot.post(**{"room": "ops", **SIGNALS[name](key), **fields}).json()


@pytest.mark.store
@pytest.mark.parametrize(
    "order", [("chatter", "mention"), ("observation", "authorization"), ("authorization", "observation")]
)
def test_two_halves_run_once_in_either_order(bot, worker, order):
    for name in (*order, *order):
        signal(bot, name)
        worker.drain()

    assert [(reply["reply_to"], "text of k." in reply["text"]) for reply in bot.received] == [("k", True)]


def test_a_message_that_was_shown_as_context_can_still_be_promoted(bot, worker):
    signal(bot, "chatter")
    bot.send("other", room="ops", mention=True)

    signal(bot, "mention")
    worker.drain()

    assert [reply["reply_to"] for reply in bot.received][1:] == ["k"]
    assert {item["state"] for item in bot.inbox()} == {"handled"}


def test_an_observation_never_runs_and_no_operator_can_run_it(make_bot, worker, api, model):
    bot = make_bot(attention_policy="all")
    answer = signal(bot, "observation", mention=True)
    worker.later(60)

    assert api.post(f"{bot.url}/messages/{answer['id']}/answer").status_code == 409
    assert (bot.message("k").reason_code, model.requests) == ("observation", [])


def test_context_that_the_observation_feed_brings_late_still_reaches_the_turn(bot, worker, model):
    signal(bot, "authorization")
    signal(bot, "observation", "earlier")
    signal(bot, "observation")
    worker.drain()

    assert "text of earlier." in model.requests[0].last


def test_after_a_day_the_sender_is_told_and_a_late_observation_is_context(bot, worker, model):
    signal(bot, "authorization")
    worker.later(23 * 3600)
    assert bot.notices == []

    worker.later(2 * 3600)
    assert (len(bot.notices), bot.message("k").outcome) == (1, "failed")

    for name in ("observation", "authorization"):
        signal(bot, name)
    worker.later(60)
    assert (bot.message("k").reason_code, len(bot.notices), model.requests) == ("late_observation", 1, [])


@pytest.mark.parametrize("change", [{"sender": "eve"}, {"room": "elsewhere"}])
@pytest.mark.parametrize("order", [("observation", "authorization"), ("authorization", "observation")])
def test_a_signal_from_another_sender_or_conversation_is_refused(bot, worker, order, change):
    signal(bot, order[0])

    assert signal(bot, order[1], **change)["status"] == "ignored"
    worker.drain()
    assert bot.received == []

    signal(bot, order[1])
    worker.drain()
    assert len(bot.replies) == 1


@pytest.mark.parametrize(
    "order",
    [
        ("observation", "recall", "authorization"),
        ("authorization", "recall", "observation"),
        ("recall", "mention"),
        ("mention", "recall"),
    ],
)
def test_a_recalled_message_never_runs(bot, worker, model, order):
    for name in order:
        signal(bot, name)
    worker.later(2 * 24 * 3600)

    assert (bot.message("k").reason_code, bot.received, model.requests) == ("recalled", [], [])
    assert not SourceEvent.objects.exclude(text="").exists()


@pytest.mark.store
def test_a_recalled_text_leaves_history_and_context(bot, model):
    model.respond = lambda request: "Fine."
    bot.send("shown as context", room="ops", message_id="a")
    bot.send("asked outright", room="ops", message_id="b", mention=True)
    for key in ("a", "b", bot.received[0]["message_id"]):
        bot.send(recall=key)

    bot.send("again", room="ops", mention=True)

    assert not any(
        text in model.requests[1].prompt for text in ("shown as context", "asked outright", "Fine.")
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"signal": "observation", "dedup_key": "k"},
        {"signal": "authorization", "dedup_key": "k", "participant": "ann"},
        {
            "signal": "authorization",
            "dedup_key": "k",
            "participant": "ann",
            "attention": MENTION,
            "content": "x",
        },
        {"signal": "other"},
    ],
)
def test_a_breach_of_the_signal_table_is_a_value_error(fields):
    with pytest.raises(ValueError, match=r"observation|authorization"):
        ChannelInbound(**fields)


def should_run(names):
    """The rule, for a worker that is never behind: permission and text must both come before any recall."""
    seen = set(names[: names.index("recall")] if "recall" in names else names)
    return "mention" in seen or ("authorization" in seen and bool(seen & {"observation", "chatter"}))


def runs_by_key(model):
    new_lines = [request.last.rpartition("[Now]")[2] for request in model.requests]
    return lambda key: sum(f"text of {key}." in lines for lines in new_lines)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_signals_runs_a_key_at_most_once_and_only_with_permission(bot, worker, model, seed):
    rng = random.Random(seed)
    plans = {f"k{number}": rng.choices(list(SIGNALS), k=rng.randint(1, 6)) for number in range(25)}
    remaining = {key: list(names) for key, names in plans.items()}
    while remaining := {key: names for key, names in remaining.items() if names}:
        key = rng.choice(sorted(remaining))
        signal(bot, remaining[key].pop(0), key)
        worker.drain()

    runs = runs_by_key(model)
    assert {key: runs(key) for key in plans} == {key: int(should_run(names)) for key, names in plans.items()}


def test_racing_signals_and_workers_run_a_key_at_most_once(transactional_db, bot, worker, model):
    rng = random.Random(7)
    plans = {uuid.UUID(int=number).hex: rng.choices(list(SIGNALS), k=4) for number in range(20)}
    posts = [(name, key) for key, names in plans.items() for name in names]

    def post_and_work(post):
        try:
            assert "status" in signal(bot, *post, room=post[1][-1])
            for session_id in runner.kinds["session"].due():
                runner.kinds["session"].run(session_id)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(post_and_work, posts))
    worker.later(1)

    runs = runs_by_key(model)
    for key, names in plans.items():
        permitted = should_run([name for name in names if name != "recall"])
        assert runs(key) in ({0, permitted} if "recall" in names else {permitted}), names
    assert Message.objects.count() == len(plans)
    assert not Turn.objects.filter(due_at__isnull=False).exists()


@pytest.mark.store
def test_a_teammates_late_copy_of_a_recalled_message_never_runs(make_bot, worker, model):
    quick, slow = (make_bot({"team": "crew"}, {"shared_scope": "office"}) for _ in range(2))
    signal(quick, "chatter")
    signal(quick, "recall")

    signal(slow, "mention")
    worker.drain()

    assert (slow.message("k").reason_code, model.requests) == ("recalled", [])


def test_a_recalled_question_leaves_the_history(bot, model):
    model.script.append(
        call("ask_user", questions=[{"title": "Is the code 4711?", "choices": ["Yes", "No"]}])
    )
    bot.send("hello")
    bot.send(recall=bot.received[0]["message_id"])

    bot.send("never mind")

    assert "4711" not in model.requests[-1].prompt
