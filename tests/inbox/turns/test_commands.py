"""Chat commands."""

import pytest

from tests.fakes.model import call
from tests.inbox.support import REFUSED, Refund, press, states

OWNED = {"owners": ["ann"], "default": {"role": "default", "members": "everyone"}, "chats": {"ops": {}}}


@pytest.mark.store
def test_stop_cancels_a_slow_turn_and_the_model_never_sees_it(bot, model, mid_turn):
    mid_turn(lambda: [bot.post("queued"), bot.post("/stop")], "A long answer")

    slow = bot.send("think hard")

    assert (slow.outcome, slow.reason_code) == ("silent", "stopped")
    assert (bot.replies, bot.notices) == ([], ["Stopped."])
    assert set(states(bot).values()) == {"handled"}
    assert bot.send("next").outcome == "answered"
    assert len(model.requests) == 2
    assert "/stop" not in model.requests[-1].prompt


def test_stop_says_so_when_nothing_runs(bot):
    bot.send("/stop")

    assert bot.notices == ["There is nothing to stop."]


def test_stop_closes_an_open_approval(make_bot, model, install):
    refund = install(Refund(needs_approval=True))
    bot = make_bot({"tools": ["refund"]})
    model.script.append(call("refund"))
    bot.send("refund it")

    bot.send("/stop")

    assert (press(bot, 1).reason_code, refund.calls) == ("question_closed", [])


def test_stop_leaves_other_chats_alone(bot, worker):
    bot.post("hi", sender="bob", message_id="bobs")

    bot.send("/stop")

    assert bot.message("bobs").outcome == "answered"


@pytest.mark.store
def test_new_forgets_the_history(bot, model):
    bot.send("The code is 4711.")

    bot.send("/new")
    bot.send("What is the code?")

    assert bot.notices == ["Started a new conversation."]
    assert "4711" not in model.requests[-1].prompt


@pytest.mark.parametrize(("text", "mention"), [("/help", False), ("/HELP", False), ("@nova /help", True)])
def test_help_lists_the_commands_without_the_model(bot, model, text, mention):
    assert bot.send(text, room="ops", mention=mention).reason_code == "command"

    assert all(command in bot.notices[0] for command in ("/new", "/stop", "/why", "/help"))
    assert (model.requests, states(bot)) == ([], {text: "handled"})


@pytest.mark.parametrize("text", ["/stop the presses", "/etc/hosts", "what does /new do?"])
def test_text_that_only_resembles_a_command_goes_to_the_agent(bot, text):
    bot.send(text)

    assert (bot.replies, bot.notices) == ([f"Echo: {text}"], [])


def test_a_command_for_another_bot_or_from_one_is_not_obeyed(bot):
    bot.send("/help@otherbot", room="ops")
    bot.send("/help", room="ops", sender="robo", sender_is_bot=True)

    assert bot.received == []


@pytest.mark.store
def test_why_tells_an_owner_the_last_decision_and_nobody_else(make_bot):
    bot = make_bot(access=OWNED)
    bot.send("lunch?", room="ops", sender="bob")

    bot.send("/why", room="ops", sender="bob")
    bot.send("/why", room="ops")

    assert bot.notices[0] == "Only an owner can ask why."
    assert "from bob: context (`not_addressed`)" in bot.notices[1]


def test_why_keeps_a_failures_cause_out_of_the_chat(make_bot, model):
    bot = make_bot(access=OWNED)
    model.script.append(REFUSED)
    bot.send("hi", room="ops", mention=True)

    bot.send("/why", room="ops")

    assert "turn_failed" in bot.notices[-1]
    assert "401" not in bot.notices[-1]
