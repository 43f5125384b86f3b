"""Handing a conversation over to the helpers."""

import json

import pytest

from channels_app.models import Delivery
from inbox.models import Handover, Message, Question
from judges.actions import answer_now
from judges.backtest import read_transcript, run_backtest
from tests.fakes.model import call
from tests.judges.support import Judge, result, room_rule, run

PAUSED = ("context", "handed_over")


@pytest.fixture
def bot(make_bot):
    return make_bot(helpers=["hal", "hope"])


def say(bot, text, **fields):
    return bot.send(text, **{"room": "ops", "mention": True, **fields})


def calls(bot):
    return [body for body in bot.received if body.get("mentions")]


@pytest.mark.store
def test_human_notifies_the_helpers_once_and_pauses_only_that_conversation(bot):
    question = say(bot, "my invoice is wrong")
    say(bot, "/human")
    say(bot, "/human now", sender="bob")

    (notice,) = calls(bot)
    assert notice["mentions"] == ["hal", "hope"]
    assert notice["text"].startswith("hal, hope: A person is needed here: `my invoice is wrong`")
    assert "for 1 day" in notice["text"]
    assert Handover.objects.get().question == question
    assert result(say(bot, "hello?")) == PAUSED
    assert say(bot, "hello?", room="lobby").outcome == "answered"


@pytest.mark.store
def test_the_need_is_one_short_line_of_text(bot):
    say(bot, "/human see `[this](https://x.example)`\n\n# now " + "a" * 1000)

    line = calls(bot)[0]["text"].partition("\n")[0]
    assert "`see '[this](https://x.example)' # now aaa" in line
    assert len(line) < 350


def test_without_helpers_nothing_is_paused(make_bot):
    bot = make_bot()
    say(bot, "/human")

    assert "No helpers" in bot.notices[0]
    assert say(bot, "hello?").outcome == "answered"


@pytest.mark.parametrize(("sender", "ends"), [("hal", True), ("olga", True), ("ann", False), ("eve", False)])
def test_a_helper_or_an_owner_resumes(make_bot, sender, ends):
    bot = make_bot(access=room_rule(members=["ann"], helpers=["hal"]) | {"owners": ["olga"]})
    say(bot, "/human")
    say(bot, "/resume", sender=sender)

    assert (say(bot, "hello?").outcome == "answered") == ends
    assert Handover.objects.open().exists() != ends


@pytest.mark.store
def test_a_handover_ends_by_itself_and_the_next_notifies_again(bot, worker):
    say(bot, "/human")
    worker.later(24 * 3600 - 5)
    assert result(say(bot, "hello?")) == PAUSED
    worker.later(10)

    assert say(bot, "hello?").outcome == "answered"
    say(bot, "/human")
    assert len(calls(bot)) == 2


def test_work_that_was_under_way_is_dropped(make_bot, model, install, worker):
    install(Judge(lambda context: True))
    bot = make_bot(helpers=["hal"], attention_policy="proactive", wait_for_people_seconds=180)
    model.script.append(call("ask_user", questions=[{"title": "Which?", "choices": ["A", "B"]}]))
    asking, waiting = say(bot, "do it", sender="cy"), say(bot, "Why is it down?", mention=False)
    bot.post("and me", room="ops", mention=True, sender="bob", message_id="queued")
    say(bot, "/human")
    worker.later(200)

    assert (result(waiting), result(bot.message("queued"))) == (PAUSED, PAUSED)
    assert (result(asking), Question.objects.get().state) == (("silent", "handed_over"), "withdrawn")


def test_an_operator_can_still_have_a_message_answered(bot, worker):
    say(bot, "/human")
    paused = say(bot, "hello?")
    answer_now(paused, actor=None)
    worker.drain()

    assert result(paused) == ("answered", "operator")


def test_the_agent_hands_over_with_its_tool(bot, model):
    model.script += [call("hand_over", need="Ann wants a refund."), call("hand_over", need="Again."), "Soon."]
    question = say(bot, "refund me")

    (notice,) = calls(bot)
    assert "`Ann wants a refund.`" in notice["text"]
    assert (bot.replies, result(question)) == (["Soon."], ("answered", "handed_over"))
    assert Handover.objects.get().question == question
    assert result(say(bot, "hello?")) == PAUSED


def test_the_tool_is_not_offered_without_helpers(make_bot, model):
    say(make_bot(), "refund me")

    assert "hand_over" not in model.requests[0].tool_names


@pytest.mark.store
@pytest.mark.parametrize("remove", [lambda bot: bot.send(recall="q"), lambda bot: run("erase", "ann")])
def test_a_recall_and_an_erasure_reach_the_need(bot, remove):
    say(bot, "my pin is 4711", message_id="q")
    say(bot, "/human")
    remove(bot)

    assert (Handover.objects.get().need, Delivery.objects.get(kind="handover").text) == ("", "")


def test_explain_knows_the_command_and_the_pause(bot, api):
    def explain(text):
        return api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": text, "mention": True})

    assert "It notifies hal, hope" in str(explain("/human").json()["steps"])
    assert not Handover.objects.exists()
    say(bot, "/human")
    assert explain("hello?").json()["reason_code"] == "handed_over"


@pytest.mark.store
def test_a_backtest_knows_the_pause_in_history_and_in_a_transcript(make_bot, tmp_path):
    bot = make_bot(helpers=["hal"], attention_policy="all")
    lines = [("ann", "/human"), ("ann", "one"), ("hal", "/resume"), ("ann", "two")]
    path = tmp_path / "chat.jsonl"
    path.write_text("\n".join(json.dumps({"room": "ops", "sender": by, "text": text}) for by, text in lines))
    for sender, text in lines:
        say(bot, text, sender=sender, mention=False)

    for transcript in (None, read_transcript(path)):
        rows = run_backtest(bot.deployment, transcript=transcript).rows
        codes = {row.text: row.new.reason_code for row in rows}
        assert (codes["one"], codes["two"]) == ("handed_over", "policy_all")
    assert Message.objects.count() == len(lines)


def test_a_help_channel_without_helpers_hands_over_to_the_bot_inbox(make_bot):
    bot = make_bot(require_sources=True)
    say(bot, "/human my invoice is wrong")

    assert (Handover.objects.open().get().need, calls(bot)) == ("my invoice is wrong", [])
    assert "until an operator" in bot.received[0]["text"]
    assert result(say(bot, "hello?")) == PAUSED


def test_human_under_ones_own_question_hands_that_question_over(make_bot, worker):
    bot = make_bot(helpers=["hal"], attention_policy="all", wait_for_people_seconds=180)
    question = say(bot, "Why is it down?", mention=False, message_id="q")
    say(bot, "/human", thread={"id": "q"})
    worker.later(200)

    assert (result(question), Handover.objects.get().need, bot.replies) == (PAUSED, "Why is it down?", [])
