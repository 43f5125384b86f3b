"""A recalled text leaves the tool results and answers that copied it."""

import json

import pytest

from channels_app.models import Delivery
from inbox.models import Question, ToolCall, Turn
from tests.fakes.model import Say, call
from tests.inbox.support import Refund, press
from tests.judges.support import VOICE

pytestmark = pytest.mark.store

TWO_QUESTIONS = call("ask_user", questions=[{"title": "First?"}, {"title": "Second?"}])


@pytest.fixture
def refund(install):
    return install(Refund(needs_approval=True))


@pytest.fixture
def bot(make_bot, refund):
    return make_bot({"tools": ["refund"]}, attention_policy="silent")


def copies():
    """Whatever Turns keep of what they read and were told."""
    kept = ((Turn, "saved"), (ToolCall, "result"), (Question, "answer"))
    return json.dumps([list(model.objects.values_list(field)) for model, field in kept])


def last_prompt(model):
    return json.dumps(model.requests[-1]["messages"])


def test_a_waiting_turn_loses_the_recalled_line_of_a_page_and_keeps_the_rest(bot, model, refund):
    bot.send("a zebra", room="ops", message_id="oops")
    bot.send("a giraffe", room="ops")
    model.script.extend([call("channel_read"), call("refund")])
    bot.send("go", room="ops", mention=True)

    bot.send(recall="oops")

    assert "zebra" not in copies()
    press(bot, 1, room="ops")
    assert ("zebra" in last_prompt(model), "giraffe" in last_prompt(model)) == (False, True)
    assert len(refund.calls) == 1


def test_a_recall_while_the_turn_runs_is_not_undone_when_it_pauses(bot, model, mid_turn):
    bot.send("a zebra", room="ops", message_id="oops")
    model.script.append(call("channel_read"))
    mid_turn(lambda: bot.post(recall="oops"))
    model.script[-1].calls = [("refund", {})]

    bot.send("go", room="ops", mention=True)

    assert "zebra" not in copies()
    press(bot, 1, room="ops")
    assert "zebra" not in last_prompt(model)


def test_a_recalled_reply_leaves_the_pages_of_finished_turns(bot, model):
    model.script.extend(["a zebra", call("channel_read"), "Seen."])
    bot.send("which animal?", room="ops", mention=True)
    bot.send("look", room="ops", mention=True)
    assert "zebra" in copies()

    bot.send(recall=Turn.objects.earliest("id").receipts.get().key)

    assert "zebra" not in copies()


def test_a_recalled_answer_does_not_reach_the_model(bot, model):
    model.script.append(TWO_QUESTIONS)
    bot.send("go")
    bot.send("a zebra", message_id="oops")

    bot.send(recall="oops")
    bot.send("a giraffe")

    answers = [each["answer"] for each in json.loads(model.requests[-1].last)]
    assert answers == ["(This answer was removed.)", "a giraffe"]
    assert "zebra" not in copies()


@pytest.mark.parametrize("other", ["a giraffe", "a giraffe " * 3000], ids=["whole", "cut"])
def test_a_recalled_answer_leaves_a_result_that_the_model_has_already_seen(bot, model, other):
    model.script.extend([TWO_QUESTIONS, call("refund")])
    bot.send("go")
    bot.send("a zebra", message_id="oops")
    bot.send(other)
    assert "zebra" in last_prompt(model)

    bot.send(recall="oops")
    press(bot, 1)

    assert "zebra" not in last_prompt(model) + copies()
    assert "giraffe" in copies()


def test_a_recalled_choice_stands(bot, model):
    questions = [{"title": "Which?", "choices": ["Red", "Blue"]}, {"title": "Why?"}]
    model.script.append(call("ask_user", questions=questions))
    bot.send("go")
    bot.send("2", message_id="choice")

    bot.send(recall="choice")
    bot.send("because")

    assert json.loads(model.requests[-1].last)[0]["answer"] == ["Blue"]


@pytest.mark.parametrize("order", ["7", "7\x00", "7\ud800"], ids=["plain", "NUL", "surrogate"])
def test_looking_results_up_again_runs_no_tool_twice(make_bot, model, install, refund, order):
    lookup = install(Refund("lookup"))
    bot = make_bot({"tools": ["lookup", "refund"]})
    model.script.extend([Say(calls=[("lookup", f'{{"order": "{order}"}}'), ("lookup", {})]), call("refund")])
    bot.send("go")
    before = len(lookup.calls)

    press(bot, 1)

    assert (len(lookup.calls), len(refund.calls)) == (before, 1)


@pytest.mark.parametrize("sent", [True, False], ids=["sent", "waiting"])
def test_a_recalled_recording_takes_its_transcript_out_of_the_outbox(
    bot, model, settings, receiver, worker, sent
):
    settings.TRANSCRIBE_MODEL_NAME = "whisper"
    if not sent:
        receiver.fail(503)
    bot.send(attachments=VOICE, message_id="oops")
    assert "spoken words" in Delivery.objects.get(kind="transcript").text

    bot.send(recall="oops")
    worker.later(60)

    transcript = Delivery.objects.get(kind="transcript")
    assert (transcript.text, transcript.state) == ("", "delivered" if sent else "failed")
    assert Delivery.objects.get(kind="reply").state == "delivered"
