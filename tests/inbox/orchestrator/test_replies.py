"""What the `model` runtime posts, and when it asks the model again."""

import pytest

from tests.fakes.model import Say, call
from tests.inbox.support import detail, item, states

READ = [("channel_read", {})]
QUESTION = [("ask_user", {"questions": [{"title": "Which?", "choices": ["Red", "Blue"]}]})]
WRITTEN_CALL = '<tool_call>{"name": "refund", "arguments": {"order": 7}}</tool_call>'


@pytest.fixture
def bot(make_bot, refund, settings):
    settings.RETRY_FIRST_SECONDS = 0.001
    return make_bot({"tools": ["refund"]})


@pytest.mark.parametrize("last", ["", '"NO_REPLY"', "[NO_REPLY] It is small talk.", "<think>Hm.</think>"])
def test_a_digest_that_ends_in_silence_posts_none_of_its_steps(make_bot, model, last):
    bot = make_bot(attention_policy="digest", digest_size=1)
    model.script.extend([Say("I'll read the log first.", calls=READ), last])

    assert bot.send("lunch?", room="ops").reason_code == "agent_silent"
    assert (bot.received, len(model.requests)) == ([], 2)


def test_a_sentence_that_is_said_again_after_a_tool_is_posted_once(bot, model):
    model.script.extend([Say("It is red.", calls=READ), "It is red."])

    bot.send("colour?")

    assert bot.replies == ["It is red."]


@pytest.mark.parametrize("last", ["There are two.", ""])
def test_the_latest_words_lead_a_question(bot, model, last):
    model.script.extend([Say("I'll look.", calls=READ), Say(f"<think>Hm.</think>{last}", calls=QUESTION)])

    bot.send("paint it")

    lead, question = bot.replies[0].split("\n\n")[:2]
    assert (lead, "Which?" in question) == (last or "I'll look.", True)


UNUSABLE = pytest.mark.parametrize(
    ("answer", "error"),
    [
        ("", "no answer"),
        (Say(reasoning="Hm."), "no answer"),
        ("<think>Hm.</think>", "no answer"),
        (f"One moment. {WRITTEN_CALL}", "tool parser"),
    ],
)


@UNUSABLE
def test_an_unusable_answer_is_asked_for_again(bot, model, refund, answer, error):
    model.script.extend([answer, "Done."])

    bot.send("refund it", room="ops", mention=True)
    bot.send("thanks", room="ops", mention=True)

    assert (bot.replies[0], refund.calls) == ("Done.", [])
    assert ["Automatic notice" in request.prompt for request in model.requests] == [False, True, False]


@UNUSABLE
def test_then_it_is_a_failure_that_the_asker_sees(bot, model, api, answer, error):
    model.respond = lambda request: answer

    bot.send("refund it", room="ops", mention=True)

    assert (len(model.requests), bot.replies, len(bot.notices)) == (3, [], 1)
    assert error in detail(api, item(bot, "refund it"))["error"]


@pytest.mark.parametrize(("then", "replies"), [("It is red.", ["It is red."]), ("NO_REPLY", [])])
def test_the_marker_to_somebody_who_asked_is_questioned_once(bot, model, then, replies):
    model.script.extend(["NO_REPLY", then])

    bot.send("colour?")

    assert (bot.replies, states(bot)) == (replies, {"colour?": "handled"})


def test_silence_that_the_operator_asked_for_stands(make_bot, model):
    model.script.append("NO_REPLY")

    assert make_bot({"instructions": "Answer thanks with NO_REPLY."}).send("thanks").outcome == "silent"


def test_an_ignored_message_is_owed_no_answer(bot, model):
    model.script.extend([call("inbox_ignore"), ""])

    bot.send("buy now")

    assert (bot.received, states(bot)) == ([], {"buy now": "ignored"})


def test_an_answer_that_ran_out_of_tokens_is_marked_as_cut(bot, model):
    model.script.append(Say("Run:\n```sh\nmake te", finish_reason="length"))

    bot.send("how?")

    assert bot.replies == ["Run:\n```sh\nmake te\n```\n\n(Cut short: the model reached its limit on output.)"]


@pytest.mark.parametrize("failure", [Say(status=429), Say("Half an answer", breaks_off=True)])
def test_after_a_tool_only_the_call_to_the_model_is_retried(bot, model, refund, failure):
    model.script.extend([call("refund", order=7), failure, "Done."])

    bot.send("refund it")

    assert (bot.replies, len(refund.calls)) == (["Done."], 1)


@pytest.mark.parametrize(("seconds", "waits", "state"), [(30, [30], "handled"), (3600, [], "needs_repair")])
def test_that_retry_waits_as_long_as_it_is_told_within_a_bound(
    bot, model, monkeypatch, seconds, waits, state
):
    waited = []

    async def sleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr("inbox.orchestrator.runtimes.model_calls.sleep", sleep)
    model.script.extend([call("refund"), Say(status=429, headers={"retry-after": str(seconds)})])

    bot.send("refund it")

    assert (waited, states(bot)) == (waits, {"refund it": state})
