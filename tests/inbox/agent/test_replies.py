"""What the `model` runtime posts, and when it asks the model again."""

import json

import pytest

from inbox.agent import llm
from inbox.models import Message
from tests.fakes.model import Say, call, verdict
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


def test_an_answer_that_begins_like_the_prompt_is_posted_without_that(bot, model):
    def copying(request):
        time, _ = request["messages"][-1]["content"].splitlines()
        return f"{time}\n#12 nova: It is red."

    model.respond = copying

    bot.send("colour?", room="ops", mention=True)

    assert bot.replies == ["It is red."]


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
        (Say("<think>On and on", finish_reason="length"), "output tokens"),
        (Say("I'll refund it.", calls=[("refund", '{"ord')], finish_reason="length"), "output tokens"),
        ("\u200b", "no answer"),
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


def test_what_stands_for_an_empty_answer_is_not_posted_when_the_model_copies_it(bot, model):
    model.respond = lambda request: request["messages"][-2]["content"]
    model.script.append("")

    assert (bot.send("how?").outcome, bot.replies) == ("failed", [])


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

    monkeypatch.setattr("inbox.agent.runtimes.model_calls.sleep", sleep)
    model.script.extend([call("refund"), Say(status=429, headers={"retry-after": str(seconds)})])

    bot.send("refund it")

    assert (waited, states(bot)) == (waits, {"refund it": state})


def filter_out(model, word):
    refusal = Say(status=400, code="content_filter", error="The response was filtered.")
    model.respond = lambda request: refusal if word in request.prompt else "Fine."


def test_a_filtered_line_of_background_fails_no_turn(bot, model):
    filter_out(model, "forbidden")
    bot.send("remember 42", room="ops", mention=True)
    bot.send("something forbidden", room="ops")

    asked = bot.send("first", room="ops", mention=True)
    bot.send("harmless", room="ops")
    bot.send("second", room="ops", mention=True)

    assert (bot.replies, len(model.requests)) == (["Fine."] * 3, 4)
    assert all(text in model.requests[-1].prompt for text in ("remember 42", "first", "harmless"))
    assert Message.objects.get(pk=asked.pk).steps[-1][0] == "content filter"


@pytest.mark.parametrize("mention", [False, True])
def test_a_line_that_is_refused_only_later_leaves_the_history(bot, model, mention):
    bot.send("something forbidden", room="ops", mention=mention)
    bot.send("first", room="ops", mention=True)
    filter_out(model, "forbidden")

    bot.send("second", room="ops", mention=True)
    before = len(model.requests)
    bot.send("third", room="ops", mention=True)

    assert (bot.replies[-2:], len(model.requests) - before) == (["Fine."] * 2, 1)


def test_a_filtered_question_fails_only_its_own_turn(bot, model):
    filter_out(model, "forbidden")

    outcomes = [bot.send(text).outcome for text in ("remember 42", "something forbidden", "next")]

    assert outcomes == ["answered", "failed", "answered"]
    assert "remember 42" in model.requests[-1].prompt


@pytest.fixture
def signed(model, settings, monkeypatch):
    """For each call to Anthropic, whether each earlier step's thinking went back with it."""
    settings.MODEL_PROVIDER, complete, sent = "anthropic", llm.complete, []

    async def watch(model, prompt, **options):
        sent.append([bool(message.thoughts) for message in prompt.messages if message.calls])
        return await complete(model, prompt, **options)

    monkeypatch.setattr(llm, "complete", watch)
    return sent


def test_signed_thinking_is_dropped_when_history_is_trimmed_under_it(bot, model, signed):
    thinking = Say(reasoning="Hm.", calls=[("refund", {})])
    too_long = Say(status=400, error="prompt is too long: 9000 tokens > 2048 maximum")
    model.script.extend(["Noted.", thinking, too_long, thinking, "Done."])

    bot.send("word " * 2000)
    bot.send("refund it")

    assert (signed[2:], bot.replies[-1]) == ([[True], [False], [False, True]], "Done.")
    assert "word word" not in json.dumps(model.requests[-1])


@pytest.mark.parametrize(("instructions", "kept"), [("", True), ("Be brief.", False)])
def test_signed_thinking_outlasts_a_question_unless_the_prompt_changed(
    bot, model, api, signed, instructions, kept
):
    model.script.extend([Say(reasoning="Hm.", calls=QUESTION), "Painted."])
    bot.send("paint it")
    agent = Message.objects.get().deployment.agent_id
    assert (
        api.patch(f"/api/v1/agents/{agent}", {"instructions": instructions}, format="json").status_code == 200
    )

    bot.send("1")

    assert (signed[-1], bot.replies[-1]) == ([kept], "Painted.")


def test_a_filtered_line_does_not_stop_the_judge(make_bot, model):
    bot = make_bot(attention_policy="proactive")
    bot.send("something forbidden", room="ops")
    refusal = Say(status=400, code="content_filter")
    model.respond = lambda request: refusal if "forbidden" in request.prompt else verdict(False)

    assert bot.send("is the build red?", room="ops").reason_code == "judge_declined"
