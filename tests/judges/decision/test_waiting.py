"""Waiting for people."""

import pytest
from django.db import connection
from django.urls import reverse

from astrabox.seams.agent_runtime import AgentRuntime
from astrabox.seams.channel import TransientDeliveryError
from astrabox.work import aio
from astrabox.work.leases import after
from channels_app.console.watch.timeline import timeline_of
from channels_app.models import Delivery
from channels_app.outbox.queries import messages_awaiting_receipts
from deployments.models import Agent
from inbox.models import Message, Turn
from inbox.turns import guard
from judges.actions import answer_now
from judges.backtest import run_backtest
from judges.consult import pending
from judges.decision import queries
from judges.tasks import decisions
from tests.console.watching import member_of, shown
from tests.fakes.model import Say
from tests.judges.support import Judge, asked, result, room_rule

QUESTION = "How do I roll back a deploy?"
OVERTAKEN = "answered_by_person"


@pytest.fixture
def judge(install):
    return install(Judge(lambda context: "?" in context.message.content))


@pytest.fixture
def bot(make_bot, judge):
    return make_bot(attention_policy="proactive", wait_for_people_seconds=180)


def ask(bot, text=QUESTION, **fields):
    return bot.send(text, **{"room": "ops", "message_id": "q", "sender_name": "Ann Lee", **fields})


def answer(bot, text="Run the rollback script.", **fields):
    return bot.send(text, **{"room": "ops", "sender": "bob", **fields})


@pytest.mark.store
def test_a_question_that_nobody_answers_is_judged_after_the_wait(bot, judge, worker):
    question = ask(bot)
    worker.later(179)
    assert (result(question), judge.contexts) == (("pending", "awaiting_people"), [])
    assert not question.leased

    worker.lose_nudges()
    worker.later(2)

    assert result(question) == ("answered", "judge_accepted")
    assert [body["reply_to"] for body in bot.received] == ["q"]


@pytest.mark.store
@pytest.mark.parametrize(
    "line",
    [
        {"reply_to": "q"},
        {"thread": {"id": "q"}},
        {"text": "ann: run the rollback script"},
        {"text": "The script does that, @Ann"},
        {"reply_to": "q", "text": "Same here, a restart fixed it"},
        {"text": "I think Ann Lee wants the rollback script"},
    ],
    ids=str,
)
def test_a_person_who_answers_keeps_the_agent_out(bot, judge, worker, line):
    question, said = ask(bot), answer(bot, **line)
    worker.later(200)

    assert result(question) == ("context", OVERTAKEN)
    assert question.answered_by == said
    assert (result(said), judge.contexts, bot.received) == (("context", "answers_person"), [], [])


@pytest.mark.parametrize(
    "line",
    [
        {"text": "Lunch is here."},
        {"reply_to": "q", "text": "+1, I'm having the same issue on Windows"},
        {"text": "Thanks Ann, that worked!"},
        {"text": "The annual planning is at https://example.com/ann"},
        {"reply_to": "q", "sender": "ann"},
        {"reply_to": "q", "sender_is_bot": True},
        {"reply_to": "q", "sender": "spammer"},
        {"reply_to": "q", "text": "/help"},
        {"text": "ann: run the script", "room": "lobby"},
        {"reply_to": "q", "room": "lobby"},
    ],
    ids=str,
)
def test_what_is_no_answer(bot, worker, line):
    bot.edit(access={"blocked": ["spammer"]}, access_mode="open")
    question = ask(bot)
    answer(bot, **line)
    worker.later(200)

    assert (result(question), question.answered_by) == (("answered", "judge_accepted"), None)


@pytest.mark.parametrize(("kind", "reason"), [("thread", OVERTAKEN), ("topic", "judge_accepted")])
def test_a_later_line_answers_in_a_thread_but_not_in_a_topic(bot, worker, kind, reason):
    question = ask(bot, thread={"id": "t", "kind": kind})
    answer(bot, thread={"id": "t", "kind": kind})
    worker.later(200)
    assert result(question)[1] == reason


@pytest.mark.store
def test_a_quote_answers_one_question_and_the_follow_ups_tied_to_it(bot, worker):
    lines = [
        ask(bot),
        ask(bot, "Anyone?", message_id="f", reply_to="q"),
        ask(bot, "Is CI up?", message_id="o"),
    ]
    answer(bot, "Ann: run the script", reply_to="q")
    worker.later(200)
    assert [result(line)[1] for line in lines] == [OVERTAKEN, OVERTAKEN, "judge_accepted"]


def test_a_strangers_answer_counts_but_the_judge_never_reads_their_lines(bot, judge, worker):
    bot.edit(access=room_rule(members=["ann", "cy"]))
    first, _ = ask(bot), ask(bot, "Is CI up?", message_id="o", sender="cy", sender_name="Cy")
    answer(bot, reply_to="q")
    worker.later(200)
    assert (result(first)[1], [context.later for context in judge.contexts]) == (OVERTAKEN, [()])


def test_an_answer_is_found_when_a_chat_policy_is_asked_first(policy_bot, judge):
    fields = {"attention_policy": "proactive", "wait_for_people_seconds": 180}
    bot = policy_bot(fields, sender=lambda signals: None, engage=lambda signals: None)
    question, said = ask(bot), answer(bot, reply_to="q")
    assert (result(question)[1], result(said)[1]) == (OVERTAKEN, "answers_person")


def test_the_built_in_judge_reads_the_later_lines_and_their_quotes(make_bot, model, worker):
    bot = make_bot(attention_policy="proactive", wait_for_people_seconds=180)
    ask(bot)
    worker.later(100)
    for _ in range(40):
        answer(bot, "lunch")
    ask(bot, "never mind, fixed it", message_id="n", reply_to="q")
    worker.later(81)

    (later,) = [asked(request)["later"] for request in model.judged]
    assert len(later) == 31
    assert later[-1] == {
        "sender": "ann",
        "text": "never mind, fixed it",
        "quotes": {"sender": "ann", "text": QUESTION},
    }


@pytest.mark.parametrize("addressed", [{"room": None}, {"mention": True}])
def test_what_addresses_the_agent_never_waits_nor_is_held_up(bot, addressed):
    question = ask(bot)
    assert answer(bot, "What time is it?", **addressed).outcome == "answered"
    assert result(question) == ("pending", "awaiting_people")


@pytest.mark.parametrize("place", [{}, {"thread": {"id": "q"}}])
def test_a_mention_by_the_asker_ends_the_wait_with_one_reply(bot, judge, model, worker, place):
    question = ask(bot)
    mention = ask(bot, "Do you know?", message_id="m", mention=True, **place)
    worker.later(200)

    assert (result(question), question.turn_id) == (("answered", "asker_mentioned"), mention.turn_id)
    assert (len(bot.replies), judge.contexts) == (1, [])
    assert QUESTION in model.requests[0].last


@pytest.mark.parametrize(
    "setting", [{"wait_for_people_seconds": 0.001}, {"review_unprompted": True}], ids=str
)
@pytest.mark.parametrize("done", [[], [decisions.name]], ids=["undecided", "queued"])
def test_a_mention_by_the_asker_takes_over_a_question_before_its_turn(make_bot, judge, worker, setting, done):
    bot = make_bot(attention_policy="proactive", **setting)
    bot.post(QUESTION, room="ops", message_id="q")
    worker.drain(only=done)
    bot.post("Do you know?", room="ops", mention=True)
    worker.later(1)

    assert result(bot.message("q")) == ("answered", "asker_mentioned")
    assert (len(bot.replies), Delivery.objects.count()) == (1, 1)


@pytest.mark.parametrize(
    ("sender", "changed_something", "replies"),
    [
        ("ann", False, ["Asked."]),
        ("ann", True, ["Unasked.", "Asked."]),
        ("bob", False, ["Unasked.", "Asked."]),
    ],
)
def test_a_mention_by_the_asker_takes_over_a_running_turn_that_has_changed_nothing(
    bot, install, worker, sender, changed_something, replies
):
    class Interrupted(AgentRuntime):
        name = "interrupted"

        async def run(self, *, turn, host):
            return await aio.in_caller(self.reply)

        def reply(self):
            if Message.objects.count() > 1:
                return "Asked."
            Turn.objects.update(retryable=not changed_something)
            bot.post("Do you know?", room="ops", sender=sender, mention=True)
            return "Unasked."

    install(Interrupted())
    Agent.objects.filter(pk=bot.agent_id).update(runtime="interrupted")
    bot.edit(name="interrupted")
    question = ask(bot)
    worker.later(200)

    assert (bot.replies, result(question)[0]) == (replies, "answered")
    assert {item["state"] for item in bot.inbox()} == {"handled"}


@pytest.mark.store
@pytest.mark.parametrize("place", [{}, {"reply_to": "q"}, {"thread": {"id": "q"}}], ids=str)
@pytest.mark.parametrize("text", ["It says E_LOCKED", "It says E_LOCKED, any idea?"])
@pytest.mark.parametrize("after_seconds", [0, 100])
def test_a_late_reply_answers_the_askers_follow_up_too(bot, model, worker, place, text, after_seconds):
    question = ask(bot)
    worker.later(after_seconds)
    follow_up = ask(bot, text, message_id="f", **place)
    worker.later(181 - after_seconds)
    worker.later(200)

    (request,) = model.requests
    assert request.last.index(QUESTION) < request.last.index(text)
    assert [body["reply_to"] for body in bot.received] == ["q"]
    assert (result(follow_up), follow_up.turn_id) == (("answered", "burst"), Turn.objects.get().pk)
    assert result(question) == ("answered", "judge_accepted")


@pytest.mark.parametrize(
    "place", [{"reply_to": "lunch"}, {"thread": {"id": "t"}}, {"room": "lobby"}], ids=str
)
def test_what_the_asker_says_elsewhere_is_no_follow_up(bot, worker, place):
    answer(bot, "Lunch is here.", message_id="lunch")
    ask(bot)
    worker.later(100)
    other = ask(bot, "Is there soup?", message_id="o", **place)
    worker.later(81)
    assert (result(other), len(bot.replies)) == (("pending", "awaiting_people"), 1)


@pytest.mark.parametrize(("quoted", "screen"), [("q", False), ("f", False), ("f", True)])
def test_an_answer_to_a_question_or_its_follow_up_withdraws_the_draft(bot, worker, quoted, screen):
    bot.edit(review_unprompted=True, screen_chatter=screen)
    lines = [ask(bot), ask(bot, "It says E_LOCKED", message_id="f")]
    worker.later(200)
    answer(bot, reply_to=quoted)
    assert (Delivery.objects.get().state, {result(line)[1] for line in lines}) == ("withdrawn", {OVERTAKEN})


def test_stop_ends_the_wait_of_only_its_senders_question(bot, worker):
    stopped, other = ask(bot), ask(bot, "Is CI up?", message_id="o", sender="cy", sender_name="Cy")
    ask(bot, "/stop", message_id="s")
    worker.later(200)
    assert (result(stopped), result(other)[0]) == (("silent", "stopped"), "answered")
    assert (bot.received[0]["text"], len(bot.replies)) == ("Stopped.", 1)


@pytest.mark.parametrize("stage", ["queued", "retrying"])
def test_stop_in_its_thread_reaches_a_question_whose_wait_is_over(bot, model, worker, stage):
    model.script.append(Say(status=503))
    question = ask(bot)
    question.write(due_at=question.received_at)
    decisions.nudge(question.pk)
    worker.drain(only=[decisions.name] if stage == "queued" else None)

    bot.post("/stop", room="ops", thread={"id": "q", "kind": "topic"})
    worker.later(200)

    assert (result(question), bot.notices, bot.replies) == (("silent", "stopped"), ["Stopped."], [])


def test_a_question_that_is_taken_from_its_turn_is_in_the_prompt_once(bot, model, worker):
    model.script.append(Say(status=503))
    answer(bot, "The deploy broke.")
    question = ask(bot)
    question.write(due_at=question.received_at)
    decisions.nudge(question.pk)
    worker.drain()

    ask(bot, "Do you know?", message_id="m", mention=True)

    assert result(question) == ("answered", "asker_mentioned")
    assert [model.requests[-1].prompt.count(said) for said in (QUESTION, "The deploy broke.")] == [1, 1]


def test_a_backtest_follows_stop(bot, judge):
    ask(bot)
    ask(bot, "/stop", message_id="s")
    run_backtest(bot.deployment)
    assert judge.contexts == []


@pytest.mark.store
def test_questions_that_fall_due_together_each_get_their_own_reply(bot, worker):
    ask(bot)
    ask(bot, "Is CI up?", message_id="o", sender="cy")
    worker.later(200)
    assert sorted(body["reply_to"] for body in bot.received) == ["o", "q"]


@pytest.mark.parametrize("policy", ["all", "digest"])
def test_a_policy_without_a_judge_waits_too(make_bot, worker, policy):
    bot = make_bot(attention_policy=policy, digest_size=1, wait_for_people_seconds=180)
    answered, left = ask(bot), ask(bot, "Is CI up?", message_id="o", sender="cy", sender_name="Cy")
    answer(bot, reply_to="q")
    assert bot.received == []
    worker.later(200)
    assert (result(answered)[1], result(left)[0], len(bot.replies)) == (OVERTAKEN, "answered", 1)


def test_a_chats_rule_sets_or_lifts_the_wait(bot):
    rules = {"chats": {"ops": {"wait_for_people_seconds": 0}, "lobby": {"wait_for_people_seconds": 5}}}
    bot.edit(access=rules, access_mode="open")
    lobby = ask(bot, room="lobby", message_id="l")
    assert (ask(bot).outcome, (lobby.due_at - lobby.received_at).total_seconds()) == ("answered", 5)


def test_a_recall_or_an_operator_ends_the_wait(bot, worker):
    recalled, urgent = ask(bot), ask(bot, "Is CI up?", message_id="o")
    bot.send(recall="q")
    answer_now(urgent, actor=None)
    worker.later(200)
    assert (result(recalled)[1], result(urgent), len(bot.replies)) == (
        "recalled",
        ("answered", "operator"),
        1,
    )


def test_a_person_who_answers_before_the_turn_starts_wins(bot, model, worker):
    question = ask(bot)
    question.write(due_at=question.received_at)
    decisions.nudge(question.pk)
    worker.drain(only=["decision"])
    assert result(question) == ("pending", "judge_accepted")

    bot.post("Run the script.", room="ops", sender="bob", reply_to="q")
    worker.later(1)
    assert (result(question), model.requests, bot.received) == (("context", OVERTAKEN), [], [])


def test_a_person_who_answers_while_the_turn_runs_wins(bot, install, model, worker):
    class Slow(AgentRuntime):
        name = "slow"

        async def run(self, *, turn, host):
            await aio.in_caller(bot.post, "Run the script.", room="ops", sender="bob", reply_to="q")
            return "Too late."

    install(Slow())
    Agent.objects.filter(pk=bot.agent_id).update(runtime="slow")
    bot.edit(name="slow")
    question = ask(bot)
    worker.later(200)
    assert (result(question), question.turn.text, bot.received) == (("silent", OVERTAKEN), "", [])


@pytest.mark.store
def test_a_reply_that_waits_for_a_retry_is_withdrawn_and_is_in_no_prompt(bot, model, receiver, worker):
    model.script.append("Use the red button.")
    receiver.fail(503)
    question = ask(bot)
    worker.later(181)
    assert Delivery.objects.get().state == "pending"

    answer(bot, reply_to="q")
    worker.later(60)

    assert (result(question), Delivery.objects.get().state, bot.received) == (
        ("silent", OVERTAKEN),
        "withdrawn",
        [],
    )
    answer(bot, "Hello", mention=True)
    assert "red button" not in model.requests[-1].prompt


def test_a_person_who_answers_during_a_failed_attempt_wins(rich_bot, platform, judge, worker):
    bot = rich_bot(attention_policy="proactive", wait_for_people_seconds=180)

    async def refuse(**_):
        await aio.in_caller(bot.post, "Run the script.", room="ops", sender="bob", reply_to="q")
        raise TransientDeliveryError("Busy.")

    platform.deliver_outbound = refuse
    question = ask(bot)
    worker.later(181)
    assert (result(question), Delivery.objects.get().state) == (("silent", OVERTAKEN), "withdrawn")


def test_an_answer_after_the_agents_is_linked_and_changes_nothing(bot, worker):
    question = ask(bot)
    worker.later(200)
    said = answer(bot, reply_to="q")
    assert (result(question), question.answered_by) == (("answered", "judge_accepted"), said)
    assert Turn.objects.get().text


def test_explain_goes_on_as_if_nobody_answered(bot, api):
    told = api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": QUESTION}).json()
    assert told["engage"]
    assert {"step": "people", "result": "People have 180 s to answer it first."} in told["steps"]
    assert not Message.objects.exists()


def test_the_questions_page_shows_the_answer_until_it_is_recalled(bot):
    question, _ = (
        ask(bot),
        answer(bot, "Run <b>the script</b>", reply_to="q", message_id="a", sender_name="Bob"),
    )
    viewer, url = member_of("Viewers"), reverse("admin:inbox_message_change", args=[question.pk])
    assert "Run &lt;b&gt;the script" in shown(viewer, url).partition("Answered by")[2]
    bot.send(recall="a")
    assert "the script" not in shown(viewer, url)


def test_after_a_restart_a_source_gets_time_to_deliver_an_answer(
    rich_bot, platform, judge, worker, monkeypatch
):
    bot = rich_bot(attention_policy="proactive", wait_for_people_seconds=180)
    answered, left = ask(bot), ask(bot, "Is CI up?", message_id="o", sender="cy", sender_name="Cy")
    monkeypatch.setattr(pending, "_STARTED_AT", after(600))
    with monkeypatch.context() as connected:
        connected.setattr(platform, "uses_source", lambda config: True)
        worker.later(601)
    answer(bot, reply_to="q")
    worker.later(30)
    assert (result(answered)[1], result(left)[0]) == (OVERTAKEN, "answered")


@pytest.mark.store
@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL plans by the size of the table")
@pytest.mark.parametrize(
    ("query", "searches"),
    [
        (
            lambda m: queries.blocking_message_ids.build(m.conversation_id),
            ["message_by_stage (stage=? AND <expr>=?"],
        ),
        (
            lambda m: queries.waiting_of_asker.build(m.deployment, m.channel_id, "ann"),
            ["(<expr>=? AND participant=?"],
        ),
        (
            lambda m: queries.due_message_ids.build(m.received_at),
            ["message_due (due_at<?", "(stage=? AND <expr>=?"],
        ),
        (lambda m: messages_awaiting_receipts.build(), ["message_by_stage (stage=?"]),
    ],
)
def test_no_lookup_reads_the_other_waiting_messages(bot, query, searches):
    plan = query(ask(bot)).explain()
    assert [search for search in searches if search not in plan] == [], plan


@pytest.mark.parametrize(("author", "seen"), [("cy", "The disk is full."), ("eve", None)])
def test_the_judge_sees_what_a_question_and_a_later_line_reply_to(bot, judge, worker, author, seen):
    bot.edit(access=room_rule(members=["ann", "bob", "cy"]), screen_chatter=True)
    answer(bot, "The disk is full.", sender=author, message_id="alert")
    ask(bot, "Why is that happening?", reply_to="alert")
    answer(bot, "Again.", reply_to="alert")
    worker.later(200)
    run_backtest(bot.deployment)

    live, played = [each for each in judge.contexts if each.message.participant == "ann"]
    for line in (live.message, *live.later, played.message, *played.later):
        assert (line.quotes and line.quotes.content) == seen


def test_the_console_shows_a_late_reply_with_its_question(bot, worker):
    question = ask(bot)
    answer(bot, "What time is it?", mention=True)
    worker.later(200)

    entries = timeline_of([question.conversation]).entries
    assert [entry.quoted for entry in entries if hasattr(entry, "delivery")] == ["", QUESTION]


def bring_to(stage, bot, model, worker):
    """Ask a question with a follow-up, and take its reply as far as `stage`."""
    bot.edit(review_unprompted=True)
    model.script.extend([Say(status=503)] if stage == "retrying" else [])
    lines = [ask(bot), ask(bot, "It says E_LOCKED", message_id="f", reply_to="q")]
    if stage != "waiting":
        lines[0].write(due_at=lines[0].received_at)
        decisions.nudge(lines[0].pk)
        worker.drain(only=[decisions.name] if stage == "queued" else None)
    return lines


@pytest.mark.parametrize("stage", ["waiting", "queued", "retrying", "draft"])
def test_a_mention_edited_into_a_question_takes_over_its_unasked_reply(bot, model, worker, stage):
    lines = bring_to(stage, bot, model, worker)
    bot.post(f"@nova {QUESTION}", room="ops", message_id="q", mention=True, edited=True)
    worker.later(200)

    assert list(map(result, lines)) == [("answered", "mention"), ("answered", "asker_mentioned")]
    assert (len(bot.replies), Delivery.objects.drafts().count()) == (1, 0)
    assert {item["state"] for item in bot.inbox()} == {"handled"}


@pytest.mark.parametrize(
    ("stage", "place"),
    [("waiting", {"reply_to": "q"}), ("waiting", {"thread": {"id": "q"}}), ("draft", {"reply_to": "q"})],
    ids=str,
)
def test_a_question_that_somebody_else_puts_to_the_agent_gets_one_reply(bot, model, worker, stage, place):
    question, _ = bring_to(stage, bot, model, worker)
    other = ask(bot, "Is CI up?", message_id="o", sender="cy")
    mention = answer(bot, "Can you help her?", mention=True, **place)

    assert (result(question), question.turn_id) == (("answered", "burst"), mention.turn_id)
    assert (guard.requesters(mention.turn), result(other)[1]) == (["bob"], "awaiting_people")
    assert (len(bot.replies), Delivery.objects.drafts().count()) == (1, 0)


@pytest.mark.parametrize("stage", ["queued", "retrying", "draft"])
def test_human_under_a_question_ends_its_unasked_reply(bot, model, worker, stage):
    lines = bring_to(stage, bot, model, worker)
    bot.post("/human", room="ops", thread={"id": "q"})
    worker.later(200)

    assert (result(lines[0])[1], bot.replies, Delivery.objects.drafts().count()) == ("handed_over", [], 0)


def test_an_answer_counts_although_the_wait_was_turned_off_before_it(bot, worker):
    answered, left = ask(bot), ask(bot, "Is CI up?", message_id="o", sender="cy", sender_name="Cy")
    bot.edit(wait_for_people_seconds=0)
    said = answer(bot, "Ann: run the script")
    worker.later(200)

    assert (result(answered)[1], answered.answered_by, result(left)[0]) == (OVERTAKEN, said, "answered")


def test_a_question_gets_a_new_draft_when_its_follow_up_is_recalled(bot, model, worker):
    bot.edit(review_unprompted=True)
    question = ask(bot)
    ask(bot, "My token is hunter2", message_id="f")
    last = ask(bot, "It says E_LOCKED", message_id="g")
    worker.later(200)

    bot.send(recall="f")

    assert {result(question), result(last)} == {("pending", "awaiting_review")}
    assert Delivery.objects.drafts().get().turn_id == question.turn_id == last.turn_id
    prompt = model.requests[-1].prompt
    assert [prompt.count(said) for said in (QUESTION, "E_LOCKED", "hunter2")] == [1, 1, 0]
