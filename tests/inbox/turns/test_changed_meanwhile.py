"""A Turn whose account or messages were taken away after it was decided on."""

import pytest
from django.contrib.auth.models import User

from inbox.models import Turn
from tests.factories import UserFactory
from tests.fakes.model import Say, call
from tests.inbox.support import REFUSED, Refund, press, session_of, states

DISABLED = "The account robot is disabled, so nothing runs as it."


@pytest.fixture
def robot(make_bot, refund, install):
    """A bot that runs as the account `robot`."""
    UserFactory(username="robot")
    install(Refund("big_refund", needs_approval=True))
    return make_bot({"tools": ["refund", "big_refund"]}, execution_mode="account", execution_account="robot")


def disable():
    User.objects.filter(username="robot").update(is_active=False)


def last_ending():
    turn = Turn.objects.latest("id")
    return turn.state, turn.error


def test_a_queued_message_does_not_run_as_a_disabled_account(robot, worker, model):
    robot.post("refund it")
    disable()
    worker.drain()

    assert last_ending() == ("failed", DISABLED)
    assert (states(robot), len(model.requests)) == ({"refund it": "needs_repair"}, 0)


def test_a_wake_does_not_run_as_a_disabled_account(robot, api, worker):
    robot.send("hi")
    api.post(f"{session_of(api, robot)}/wake", {"text": "refund it"})
    disable()
    worker.drain()

    assert last_ending() == ("failed", DISABLED)


def test_an_approved_tool_does_not_run_as_a_disabled_account(robot, model):
    model.script.append(call("big_refund"))
    robot.send("refund it")
    disable()
    press(robot, 1)

    assert last_ending() == ("failed", DISABLED)
    assert not Turn.objects.get().tool_calls.exists()


def test_a_running_turn_starts_no_tool_once_its_account_is_disabled(robot, model, refund, mid_turn):
    mid_turn(disable)
    model.script[-1].calls = [("refund", {})]
    robot.send("refund it")

    assert (last_ending(), refund.calls) == (("failed", DISABLED), [])


def test_a_retry_whose_messages_were_all_recalled_ends_in_silence(bot, model, worker):
    model.script.append(Say(status=503))
    bot.send("oops", message_id="a")
    bot.send(recall="a")
    worker.later(5)

    assert (len(model.requests), bot.received) == (1, [])
    assert (bot.message("a").reason_code, last_ending()) == ("recalled", ("settled", ""))


@pytest.mark.store
def test_a_retry_answers_the_message_that_was_not_recalled(bot, model, worker):
    model.script.append(Say(status=503))
    bot.post("oops", message_id="a")
    bot.send("hello")
    bot.send(recall="a")
    worker.later(5)

    assert bot.replies == ["Echo: hello"]


def test_a_failure_after_ignoring_every_message_promises_no_repair(bot, model):
    model.script.extend([call("inbox_ignore"), REFUSED])
    bot.send("spam")

    assert (states(bot), bot.received, Turn.objects.get().state) == ({"spam": "ignored"}, [], "failed")


def test_a_failure_after_ignoring_one_message_of_two_is_told(bot, model):
    bot.post("spam", message_id="a")
    model.script.extend([call("inbox_ignore", ids=[bot.message("a").event_id]), REFUSED])
    bot.send("help")

    assert (states(bot), len(bot.notices)) == ({"spam": "ignored", "help": "needs_repair"}, 1)
