"""An Agent's slots go round its Channels."""

import pytest

from astrabox.seams.agent_runtime import Reply
from deployments import cache
from inbox import tasks
from inbox.locks import team_lock
from inbox.models import Session, Turn
from inbox.turns import finish, start

pytestmark = pytest.mark.store


@pytest.fixture
def bot(make_bot):
    return make_bot(agent={"max_concurrent_turns": 1})


def open_threads(bot, room, count):
    for number in range(count):
        bot.post("help", room=room, conversation_id=f"{room}{number}", mention=True)


def served_in_order(worker):
    """Run the backlog from its first nudge. The others would have found the Agent at its limit."""
    worker.lose_nudges()
    tasks.sessions.nudge(tasks.sessions.oldest_due()[0])
    worker.drain()
    return [turn.session.channel.key.rpartition(":")[2] for turn in Turn.objects.order_by("pk")]


def test_a_dm_does_not_wait_behind_a_room_of_threads(bot, worker):
    open_threads(bot, "ops", 8)
    bot.post("help")
    assert served_in_order(worker) == ["ops", "ann", *["ops"] * 7]


def test_two_busy_rooms_take_turns_and_leave_one_for_a_third_chat(bot, worker):
    open_threads(bot, "ops", 3)
    open_threads(bot, "dev", 3)
    bot.post("help")
    assert served_in_order(worker) == ["ops", "dev", "ann", "ops", "dev", "ops", "dev"]


def test_turns_that_end_in_one_transaction_hand_every_slot_on(make_bot, worker):
    bot = make_bot(agent={"max_concurrent_turns": 8})
    open_threads(bot, "ops", 20)
    worker.lose_nudges()
    deployment, sessions = bot.deployment, list(Session.objects.order_by("pk"))

    with team_lock(deployment.agent):
        turns = [start.start_turn(cache.current(), deployment, session) for session in sessions[:8]]
        for turn in turns:
            finish.settle(deployment, turn, Reply())
    worker.step(only=())

    assert {pk for _, pk, _ in worker.nudges} == {session.pk for session in sessions[8:16]}


def test_the_sweep_nudges_each_channels_oldest_first(bot):
    open_threads(bot, "ops", 4)
    bot.post("help", message_id="dm")
    assert tasks.sessions.oldest_due()[1] == bot.message("dm").admission.session_id
