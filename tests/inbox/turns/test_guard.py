"""Every way into a Turn is refused once the permission that it relied on has been taken away."""

import pytest
from django.contrib.auth.models import User

from astrabox.seams.chat_policy import ChatPolicy, ChatRule
from channels_app.console.watch import chats
from deployments.models import AccountLink, Role
from inbox.locks import team_lock
from inbox.models import Assignment, Message, Turn
from inbox.turns import deferred, finish
from tests.factories import UserFactory
from tests.fakes.model import Say, call
from tests.inbox.support import REFUSED, edit_agent, item, refusal, repair, session_of

OPS = {"room": "ops", "mention": True}
RULE = {"role": "staff", "members": "everyone"}
RULES = {"chats": {"ops": RULE}}
EDITS = {
    "chat_not_served": {"access": {"chats": {}}},
    "sender_blocked": {"access": {**RULES, "blocked": ["ann"]}},
    "sender_not_allowed": {"allowed_participants": ["bob"]},
    "stranger": {"access": {"chats": {"ops": {**RULE, "members": ["bob"]}}}},
}


@pytest.fixture
def bot(make_bot, refund):
    Role.objects.create(name="staff")
    Role.objects.create(name="guest", tools=[])
    return make_bot({"tools": ["refund"]}, access=RULES)


@pytest.fixture(params=[*EDITS, "agent_archived"])
def revoke(request, api, bot):
    """A function that takes one permission away. Its `reason` is the code that must follow."""

    def take_away():
        if request.param in EDITS:
            bot.edit(**EDITS[request.param])
        else:
            edit_agent(api, bot, archived=True)

    take_away.reason = request.param
    return take_away


def wake(api, bot):
    return api.post(f"{session_of(api, bot)}/wake", {"text": "check in"})


@pytest.mark.store
def test_a_queued_message_does_not_start(bot, revoke, worker, model):
    bot.post("hi", message_id="a", **OPS)
    revoke()
    worker.drain()

    assert (bot.message("a").reason_code, len(model.requests), bot.received) == (revoke.reason, 0, [])


def test_a_turn_is_not_retried(bot, revoke, worker, model):
    model.script.append(Say(status=503))
    bot.send("hi", message_id="a", **OPS)
    revoke()
    worker.later(5)

    assert (bot.message("a").reason_code, len(model.requests), bot.received) == (revoke.reason, 1, [])


@pytest.mark.parametrize("calls", [[], [("refund", {})]], ids=["reply", "tool"])
def test_a_running_turn_calls_no_tool_and_posts_no_reply(bot, revoke, model, refund, mid_turn, calls):
    mid_turn(revoke, "" if calls else "Here you are.")
    model.script[-1].calls = calls

    assert (bot.send("hi", **OPS).reason_code, refund.calls, bot.received) == (revoke.reason, [], [])


def test_an_answered_question_does_not_resume(bot, revoke, worker, model):
    model.script.append(call("ask_user", questions=[{"title": "Which?", "choices": ["A", "B"]}]))
    bot.send("hi", message_id="a", **OPS)
    bot.post(action=bot.received[0]["question"]["choices"][0]["action"], room="ops")
    revoke()
    worker.drain()

    assert (bot.message("a").reason_code, len(model.requests), len(bot.received)) == (revoke.reason, 1, 1)


def test_a_deferred_result_is_not_posted(bot, revoke, api, worker, model):
    model.script.append(Say(status=503))
    bot.send("hi", message_id="a", **OPS)
    turn = Turn.objects.get()
    with team_lock(turn.agent):
        finish.defer(bot.deployment, turn)
    revoke()

    assert refusal(api.post(deferred.result_url(turn), {"text": "Done."})) == (409, "TURN_FINISHED")
    worker.drain()
    assert (bot.message("a").reason_code, bot.received) == (revoke.reason, [])


def test_an_operators_retry_says_why_it_is_refused(bot, revoke, api, model):
    model.script.append(REFUSED)
    bot.send("hi", **OPS)
    revoke()

    assert refusal(repair(api, item(bot, "hi"), "retry")) == (409, revoke.reason.upper())


def test_a_wake_in_a_group_without_a_rule_is_refused(bot, api, worker, model):
    bot.send("hi", **OPS)
    assert wake(api, bot).status_code == 202
    bot.edit(access={"chats": {}})
    worker.drain()

    assert refusal(wake(api, bot)) == (409, "CHAT_NOT_SERVED")
    assert (len(model.requests), len(bot.received)) == (1, 1)


def test_a_wake_in_a_blocked_persons_dm_is_refused(bot, api):
    bot.edit(access={"owners": ["ann"]})
    bot.send("hi")
    bot.edit(access={"blocked": ["ann"]})

    assert refusal(wake(api, bot)) == (409, "SENDER_BLOCKED")


@pytest.mark.parametrize(("turns_before", "state"), [(1, "failed"), (2, "completed")])
def test_an_assignment_and_its_report_stop_with_the_groups_rule(bot, worker, model, turns_before, state):
    model.script.append(call("assignment_start", title="Survey", brief="Count the desks."))
    bot.post("delegate", **OPS)
    while Turn.objects.count() < turns_before:
        assert worker.step(only=["session"])
    bot.edit(access={"chats": {}})
    worker.drain()

    assert (Turn.objects.count(), len(bot.replies), Assignment.objects.get().state) == (
        turns_before,
        1,
        state,
    )


def test_a_blocked_sender_costs_nobody_else_their_answer(bot, worker, model):
    model.script.append(Say(status=503))
    bot.post("spam", message_id="a", **OPS)
    bot.send("help", message_id="b", sender="bob", **OPS)
    bot.edit(**EDITS["sender_blocked"])
    worker.later(5)

    assert (bot.message("a").reason_code, bot.message("b").outcome) == ("sender_blocked", "answered")


def test_a_turn_loses_the_tools_of_a_role_that_was_taken_away(bot, model, refund, mid_turn):
    mid_turn(lambda: bot.edit(access={"chats": {"ops": {**RULE, "role": "guest"}}}))
    model.script[-1].calls = [("refund", {})]

    assert (bot.send("refund it", **OPS).outcome, refund.calls) == ("answered", [])


def test_a_wake_runs_under_the_chats_present_role(bot, api, worker, model):
    bot.send("hi", **OPS)
    bot.edit(access={"chats": {"ops": {**RULE, "role": "guest"}}})
    wake(api, bot)
    worker.drain()

    assert ["refund" in request.tool_names for request in model.requests] == [True, False]


class ServesAll(ChatPolicy):
    name = "serves_all"

    async def chat(self, **_):
        return ChatRule(role="staff", members="everyone")


def test_a_chat_that_only_code_serves_works_until_the_policy_is_removed(bot, api, worker, model, install):
    install(ServesAll())
    bot.edit(access={"chats": {}}, chat_policy="serves_all")
    model.script.append(Say(status=503))
    bot.send("hi", **OPS)
    bot.edit(debounce_seconds=1)
    worker.later(5)
    assert wake(api, bot).status_code == 202
    Message.objects.update(findings=None)  # As pruning leaves them.
    worker.drain()
    assert len(bot.replies) == 2

    bot.edit(chat_policy="")
    assert refusal(wake(api, bot)) == (409, "CHAT_NOT_SERVED")


@pytest.mark.store
@pytest.mark.parametrize(("gone", "said"), [(User, "was deleted"), (AccountLink, "no longer linked")])
def test_nothing_runs_for_a_user_who_was_deleted_or_unlinked(make_bot, api, worker, model, gone, said):
    bot, user = make_bot(execution_mode="linked"), UserFactory()
    link = AccountLink.objects.create(deployment=bot.deployment, participant="ann", user=user)
    bot.post("hi", message_id="a")
    (user if gone is User else link).delete()
    worker.drain()

    assert said in bot.message("a").reason
    assert (refusal(wake(api, bot)), len(model.requests)) == ((409, "ACCOUNT_UNLINKED"), 0)


def test_a_closed_console_room_is_not_answered(bot, worker, model):
    user = UserFactory(is_superuser=True)
    room = chats.save_room(None, "Lobby", [bot.deployment.agent], actor=user)
    chats.say(chats.Chat.group(room), user, text=f"@{bot.deployment.agent.name} hi")
    room.delete()
    worker.drain()

    assert (Message.objects.get().reason_code, len(model.requests)) == ("chat_not_served", 0)
