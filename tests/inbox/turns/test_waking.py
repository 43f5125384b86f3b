"""When Pending items start a Turn: policies, bursts, the budget, other bots, and wake-up calls."""

import pytest

from tests.fakes.model import verdict
from tests.inbox.support import edit_agent, output, refusal, session_of, states


def test_an_ordinary_message_waits_for_a_mention_in_its_own_channel(bot, model, worker):
    bot.send("lunch?", room="ops")
    bot.send("elsewhere", room="sales", mention=True)
    worker.later(3600)
    assert states(bot)["lunch?"] == "pending"
    assert "lunch?" not in model.requests[0].prompt

    bot.send("what did I miss?", room="ops", mention=True)

    assert states(bot)["lunch?"] == "handled"
    assert "lunch?" in model.requests[1].prompt


def test_messages_left_out_by_the_context_cap_stay_pending(bot):
    for number in range(12):
        bot.send(f"line {number}", room="ops")

    bot.send("well?", room="ops", mention=True)

    assert set(states(bot, state="pending")) == {"line 0", "line 1"}


@pytest.mark.store
def test_a_digest_stays_pending_below_its_size_and_is_one_turn_at_it(make_bot, model):
    bot = make_bot(attention_policy="digest")
    for number in range(4):
        bot.send(f"line {number}", room="ops")
    assert (set(states(bot).values()), model.requests) == ({"pending"}, [])

    bot.send("line 4", room="ops")

    [request] = model.requests
    assert [line.rpartition(": ")[2] for line in request.last.splitlines()] == [f"line {n}" for n in range(5)]
    assert set(states(bot).values()) == {"handled"}


@pytest.mark.parametrize("silence", ["NO_REPLY", "**NO_REPLY**", "NO_REPLY."])
def test_a_digest_runs_30_seconds_after_its_oldest_and_may_stay_silent(make_bot, model, worker, silence):
    bot = make_bot(attention_policy="digest")
    model.script.append(silence)
    bot.send("first", room="ops")
    worker.later(20)
    bot.send("second", room="ops")
    assert model.requests == []

    worker.later(11)

    assert len(model.requests) == 1
    assert (states(bot), bot.received) == ({"first": "handled", "second": "handled"}, [])


def test_a_mention_does_not_wait_for_the_digest(make_bot, model, worker):
    bot = make_bot(attention_policy="digest")
    bot.send("chatter", room="ops")

    assert bot.send("now, please", room="ops", mention=True).outcome == "answered"

    worker.later(60)
    assert len(model.requests) == 1


def test_under_silent_an_ordinary_message_is_not_even_context(make_bot, model):
    bot = make_bot(attention_policy="silent")
    bot.send("chatter", room="ops")

    bot.send("hello", room="ops", mention=True)

    assert "chatter" not in model.requests[0].prompt
    assert states(bot) == {"chatter": "pending", "hello": "handled"}


@pytest.mark.store
def test_a_debounce_joins_a_burst_into_one_turn(make_bot, model, worker):
    bot = make_bot(debounce_seconds=30)
    for text in ("one", "two", "three"):
        bot.send(text, message_id=text)
        worker.later(20)
    assert model.requests == []

    worker.later(11)

    assert [request.last for request in model.requests] == ["one\ntwo\nthree"]
    assert [body["reply_to"] for body in bot.received] == ["three"]


def test_a_sender_who_never_pauses_is_still_answered(make_bot, worker):
    bot = make_bot(debounce_seconds=30)

    for _ in range(8):
        bot.send("more")
        worker.later(20)

    assert len(bot.replies) == 1


@pytest.mark.store
def test_a_spent_budget_stops_turns_and_judges_until_the_next_day(make_bot, model, worker):
    bot = make_bot({"daily_token_budget": 18}, attention_policy="proactive")
    bot.send("first")

    stopped = [bot.send("second"), bot.send("Does anyone know?", room="ops")]

    assert {(each.outcome, each.reason_code) for each in stopped} == {("context", "token_budget")}
    assert (len(model.requests), model.judged, states(bot)["second"]) == (1, [], "pending")
    worker.later(24 * 3600)
    assert bot.send("third").outcome == "answered"


def test_judging_counts_against_the_budget(make_bot, model):
    bot = make_bot({"daily_token_budget": 18}, attention_policy="proactive")
    model.verdicts.append(verdict(False))
    bot.send("Does anyone know?", room="ops")

    assert bot.send("hello").reason_code == "token_budget"


def test_the_budget_stops_what_was_queued_before_it_ran_out(make_bot, worker):
    bot = make_bot({"daily_token_budget": 18})
    for sender in ("ann", "bob"):
        bot.post("hi", sender=sender, message_id=sender)

    worker.drain()

    assert [bot.message(sender).reason_code for sender in ("ann", "bob")] == [
        "direct_message",
        "token_budget",
    ]


@pytest.mark.store
def test_a_bot_that_mentions_ours_after_each_reply_starts_no_loop(make_bot, model):
    bot = make_bot(attention_policy="all")

    for _ in range(3):
        assert bot.send("hi", room="ops", mention=True).outcome == "answered"
        quoted = bot.received[-1]["message_id"]
        echo = bot.send(
            "hi to you", sender="robo", sender_is_bot=True, room="ops", mention=True, reply_to=quoted
        )
        assert (echo.outcome, echo.reason_code) == ("context", "bot_sender")

    assert len(model.requests) == len(bot.replies) == 3


def test_a_wake_up_call_replies_with_no_inbound(bot, api, model, worker):
    model.script.extend(["Hello.", "Stand-up in five minutes."])
    bot.send("hi")
    position = output(api, bot)[-1]["seq"]

    response = api.post(f"{session_of(api, bot)}/wake", {"text": "Remind them"})
    worker.drain()

    assert (response.status_code, response.json()["state"]) == (202, "pending")
    assert bot.replies == ["Hello.", "Stand-up in five minutes."]
    since = api.get(f"{session_of(api, bot)}/output", {"after": position}).json()["results"]
    assert [event["type"] for event in since] == ["turn_started", "settled"]


@pytest.mark.parametrize(
    ("change", "code"), [({"archived": True}, "AGENT_ARCHIVED"), ({"daily_token_budget": 1}, "TOKEN_BUDGET")]
)
def test_an_agent_that_cannot_run_is_not_woken(bot, api, change, code):
    bot.send("hi")
    edit_agent(api, bot, **change)

    assert refusal(api.post(f"{session_of(api, bot)}/wake", {"text": "Up"})) == (409, code)
