import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from inbox.models import Message
from tests.fakes.model import Say, call, verdict
from tests.fakes.server import wait_for
from tests.judges.support import answer_questions, result, room_rule, run_json

pytestmark = [pytest.mark.usefixtures("early_in_the_hour"), pytest.mark.store]


@pytest.fixture
def early_in_the_hour(worker):
    worker.later((60 - timezone.now().minute) * 60)


@pytest.fixture
def bot(make_bot):
    limited = {"role": "default", "members": "everyone", "limit": {"turnsPerHour": 2}}
    access = {"owners": ["olga"], "chats": {"ops": limited, "dev": limited}}
    return make_bot(agent={"tools": ["probe"]}, access=access)


def ask(bot, times=1, **fields):
    return [bot.send("hi", **{"room": "ops", "mention": True, **fields}).reason_code for _ in range(times)]


def test_turns_are_limited_per_member_chat_and_hour(bot, worker):
    bot.send("chatter is free", room="ops")
    assert ask(bot, 3) == ["mention", "mention", "turn_limit"]
    assert ask(bot, thread={"id": "t"}) == ["turn_limit"]
    assert ask(bot, sender="bob") + ask(bot, room="dev") + ask(bot, 3, sender="olga") == ["mention"] * 5
    worker.later(3600)
    assert ask(bot) == ["mention"]


def test_the_person_is_told_privately_once_an_hour(bot, worker):
    ask(bot, 5)
    (notice,) = (body for body in bot.received if body["type"] == "notice")
    assert (notice["private"], notice["conversation_id"]) == (True, "ann")
    worker.later(3600)
    ask(bot, 4)
    assert len(bot.notices) == 2


def test_without_a_private_route_the_room_is_not_told(rich_bot):
    bot = rich_bot(access=room_rule(limit={"turnsPerHour": 0}))
    assert (ask(bot, facts={"private_reply_context": None}), bot.received) == (["turn_limit"], [])


def test_answering_a_question_is_free(probe, bot, model):
    probe.needs_approval = True
    ask(bot)
    model.script.extend([call("probe"), "Done."])
    ask(bot)
    assert (bot.send("1", room="ops").reason_code, bot.replies[-1]) == ("question_answered", "Done.")


def test_the_limit_holds_under_concurrent_messages(transactional_db, bot, worker):
    def post(number):
        try:
            return bot.post("hi", room="ops", thread={"id": number}, mention=True).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(post, range(12))) == {200}
    worker.drain()

    assert (len(bot.replies), len(bot.notices)) == (2, 1)
    assert Message.objects.filter(reason_code="turn_limit").count() == 10


def test_the_cap_on_unprompted_replies_spares_the_judge_and_no_mention(make_bot, model, worker):
    bot = make_bot(attention_policy="proactive", unprompted_per_hour=1)
    answer_questions(model)

    reasons = [bot.send(text, room="ops").reason_code for text in ("no", "one?", "two?")]

    assert (reasons, len(model.judged)) == (["judge_declined", "judge_accepted", "unprompted_limit"], 2)
    assert [*ask(bot), bot.send("here?", room="dev").reason_code] == ["mention", "judge_accepted"]
    worker.later(3600)
    assert bot.send("now?", room="ops").reason_code == "judge_accepted"


def test_the_cap_holds_when_two_verdicts_come_back_together(transactional_db, make_bot, model, worker):
    bot = make_bot(attention_policy="proactive", unprompted_per_hour=1)
    gate = threading.Event()
    model.verdicts.extend([Say(verdict(True), gate=gate)] * 2)
    threads = []
    for count in (1, 2):
        bot.post("help?", room="ops")
        threads.append(worker.in_thread(only=["decision"]))
        wait_for(lambda count=count: len(model.judged) == count, "the judge to be asked")

    gate.set()
    for thread in threads:
        thread.join()

    assert sorted(Message.objects.values_list("reason_code", flat=True)) == [
        "judge_accepted",
        "unprompted_limit",
    ]


def test_judging_counts_against_the_daily_token_budget(make_bot, model):
    bot = make_bot(agent={"daily_token_budget": 18}, attention_policy="proactive")
    bot.send("one", room="ops")
    assert (result(bot.send("two", room="ops")), len(model.judged)) == (("context", "token_budget"), 1)


@pytest.mark.parametrize(
    ("fields", "facts"), [({"debounce_seconds": 2}, {}), ({}, {"album_id": "x", "hold_seconds": 1.5})]
)
def test_a_burst_spends_one_turn(rich_bot, worker, fields, facts):
    bot = rich_bot(access=room_rule(limit={"turnsPerHour": 2}), **fields)

    for burst in ("abc", "de", "f"):
        for key in burst:
            bot.post(key, room="ops", mention=True, message_id=key, facts=facts)
        worker.later(5)

    assert [bot.message(key).reason_code for key in "abcdef"] == ["mention"] * 5 + ["turn_limit"]
    assert run_json("backtest", bot.id)["reasons"] == {"mention": 5, "turn_limit": 1}


def test_a_backtest_charges_a_digest_once(make_bot, worker):
    bot = make_bot(attention_policy="digest", unprompted_per_hour=1)
    for text in "abcdef":
        bot.send(text, room="ops")

    report = run_json("backtest", bot.id)

    assert (report["reasons"], report["newly_silent"]) == ({"digest": 5, "unprompted_limit": 1}, 0)
