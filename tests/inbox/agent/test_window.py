"""A message is answered only by a Turn that showed it to the model, and the prompt tells the time."""

import base64
import re
from datetime import UTC, datetime, timedelta

import pytest

from inbox.models import Message, Turn
from tests.fakes.model import Say, call

TOO_LONG = Say(status=400, error="This model's maximum context length is 4096 tokens.")


def queue(bot, texts, **fields):
    for number, text in enumerate(texts):
        assert bot.post(text, message_id=f"q{number}", **fields).status_code == 200


def has_window_of(model, chars):
    """Refuse longer prompts, and reply with the labels of the messages that were shown."""

    def respond(request):
        asked = [each["content"] for each in request["messages"] if each["role"] == "user"][-1]
        return TOO_LONG if len(request.prompt) > chars else " ".join(re.findall(r"<\d+>", asked))

    model.respond = respond


def assert_each_was_shown_to_its_turn(count):
    messages = list(Message.objects.order_by("id"))
    assert [message.outcome for message in messages] == ["answered"] * count
    for number, message in enumerate(messages):
        assert f"<{number}>" in message.turn.text


@pytest.mark.store
def test_a_hundred_long_messages_are_all_shown_whole_and_in_order(bot, model, worker):
    has_window_of(model, 30_000)
    queue(bot, [f"{'word ' * 200}<{number}>{' word' * 200}" for number in range(100)])

    worker.drain()

    assert_each_was_shown_to_its_turn(100)
    assert " ".join(bot.replies) == " ".join(f"<{number}>" for number in range(100))
    assert not any("cut to fit" in request.prompt for request in model.requests)
    assert len(bot.replies) < 25


def test_a_short_question_between_two_logs_is_shown(bot, model, worker):
    has_window_of(model, 10**9)
    log = {"name": "a.log", "media_type": "text/plain", "data": base64.b64encode(b"line\n" * 30_000).decode()}
    bot.post("<0>", attachments=[log])
    bot.post("<1> why?")
    bot.post("<2>", attachments=[log])

    worker.drain()

    assert_each_was_shown_to_its_turn(3)


def test_a_reply_goes_to_a_message_that_it_answers_and_one_that_waited_says_why(bot, model, worker):
    has_window_of(model, 30_000)
    queue(bot, [f"<{number}>{'x' * 20_000}" for number in range(2)])

    worker.drain()

    first, second = bot.message("q0"), bot.message("q1")
    assert [turn.message for turn in Turn.objects.order_by("id")] == [first, second]
    assert ("window" in dict(first.steps), "window" in dict(second.steps)) == (False, True)


def test_a_message_that_waits_survives_lost_nudges_and_the_failure_of_the_turn_before(bot, model, worker):
    model.script += [TOO_LONG, Say(status=400, error="The content was filtered.", code="content_filter")]
    queue(bot, [f"<{number}>{'x' * 20_000}" for number in range(2)])

    worker.step()
    worker.lose_nudges()
    assert [bot.message(key).outcome for key in ("q0", "q1")] == ["failed", "pending"]
    worker.later(5)

    assert bot.message("q1").outcome == "answered"
    assert "<1>" in model.requests[-1].last


def test_one_message_too_large_for_the_real_window_keeps_both_ends(bot, model):
    has_window_of(model, 6000)

    assert bot.send(f"<0>{'x' * 30_000}<1>").outcome == "answered"

    shown = model.requests[-1].last
    cut = int(re.search(r"([\d,]+) characters are cut to fit", shown)[1].replace(",", ""))
    assert bot.replies == ["<0> <1>"]
    assert cut + shown.count("x") == 30_000


def test_long_context_gives_way_and_the_model_is_told(bot, model):
    has_window_of(model, 5000)
    for number in range(20):
        bot.send(f"line {number} {'x' * 2000}", room="ops")

    bot.send("<0> what is all this?", room="ops", mention=True)

    assert bot.replies == ["<0>"]
    assert "line 19" in model.requests[-1].last
    assert "oldest of those are not shown" in model.requests[-1].last


def test_a_window_that_shrinks_after_a_tool_call_still_shows_every_message(bot, model, worker):
    model.script.append(call("inbox_list"))
    has_window_of(model, 8000)
    queue(bot, [f"<0>{'x' * 15_000}", "<1> why?", f"<2>{'x' * 15_000}"])

    worker.drain()

    assert bot.replies == ["<0> <1> <2>"]


def test_the_time_is_the_deployments_and_leaves_earlier_messages_unchanged(make_bot, model, worker):
    bot = make_bot(timezone="Asia/Tokyo")
    bot.send("first")
    worker.later(timedelta(days=1, hours=3).total_seconds())
    bot.send("second")

    first, second = (request["messages"] for request in model.requests)
    assert second[: len(first)] == first
    stated = re.match(r"\[Time: (.*), time zone Asia/Tokyo\]\nsecond", second[-1]["content"])[1]
    at = datetime.strptime(stated, "%A %Y-%m-%d %H:%M %z")
    assert at.utcoffset() == timedelta(hours=9)
    assert at.astimezone(UTC) == Turn.objects.latest("id").created_at.replace(second=0, microsecond=0)


def test_the_time_stays_the_same_while_a_turn_waits_for_an_answer(bot, model, worker):
    model.script.append(call("ask_user", questions=[{"title": "Which one?"}]))
    bot.send("help")
    worker.later(120)
    bot.send("the first")

    before, after = (request["messages"] for request in model.requests)
    assert after[: len(before)] == before


def test_a_filtered_message_does_not_fail_those_that_share_its_turn(bot, model, worker):
    refusal = Say(status=400, code="content_filter", error="The response was filtered.")
    model.respond = lambda request: refusal if "forbidden" in request.prompt else "Fine."
    queue(bot, ["one", "something forbidden", "three", "four"])

    worker.drain()

    outcomes = Message.objects.order_by("id").values_list("outcome", flat=True)
    assert list(outcomes) == ["answered", "failed", "answered", "answered"]


def test_a_message_that_was_cut_to_fit_says_so_once(bot, model):
    has_window_of(model, 8000)

    short, long = bot.send("<0>"), bot.send(f"<1>{'word ' * 5000}")

    assert [[step for step, _ in each.steps].count("cut") for each in (short, long)] == [0, 1]
