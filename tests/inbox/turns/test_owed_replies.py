"""Who is owed an answer, an apology or a notice, and how long a reply may be. For every runtime."""

import pytest

from astrabox.common import limits, values
from astrabox.seams.agent_runtime import AgentRuntime, Ask
from inbox.messages.facts import Terms
from inbox.models import OutputEvent, Turn
from inbox.turns.guard import sole_requester
from tests.fakes.model import Say, verdict

FAQ = {"runtime": "faq", "notes": "# Refunds\nWithin 30 days."}


def test_faq_says_that_nothing_matches_only_to_somebody_who_asked(make_bot, model):
    bot = make_bot(FAQ, attention_policy="proactive")
    model.verdicts.extend([verdict(True), verdict(True)])

    assert bot.send("where is the printer?", room="ops").reason_code == "agent_silent"
    bot.send("are there refunds?", room="ops")
    bot.send("where is the printer?", room="ops", mention=True)

    found, nothing = bot.replies
    assert ("30 days" in found, nothing.startswith("Nothing")) == (True, True)


def test_a_turn_that_the_judge_started_is_still_its_senders(make_bot, model):
    model.verdicts.append(verdict(True))

    make_bot(attention_policy="proactive").send("is the build red?", room="ops", sender="ann")

    assert sole_requester(Turn.objects.get()) == "ann"
    assert "NO_REPLY" in model.requests[0].system


@pytest.mark.parametrize("policy", ["proactive", "digest"])
def test_a_failure_is_no_apology_to_people_who_asked_nothing(make_bot, model, policy):
    bot = make_bot(attention_policy=policy, digest_size=1)
    model.verdicts.append(verdict(True))
    model.script.append(Say(status=404))

    assert bot.send("is the build red?", room="ops").outcome == "failed"
    assert bot.received == []


def test_a_mention_that_joins_an_overheard_question_is_owed_an_apology(make_bot, model, worker):
    bot = make_bot(attention_policy="proactive", debounce_seconds=5)
    model.verdicts.append(verdict(True))
    model.script.append(Say(status=404))

    bot.send("help me", room="ops", mention=True)
    bot.send("is the build red?", room="ops")
    worker.later(6)

    assert (Turn.objects.get().messages.count(), len(bot.notices)) == (2, 1)


def test_a_turn_that_may_stay_silent_streams_nothing(make_bot, model, mid_turn):
    bot, during = make_bot(attention_policy="digest", digest_size=1), []
    mid_turn(lambda: during.extend(OutputEvent.objects.values_list("type", flat=True)), "Lunch is at noon.")

    bot.send("lunch?", room="ops")

    assert (during, bot.replies) == (["turn_started"], ["Lunch is at noon."])


@pytest.mark.parametrize(("stored", "silent"), [({}, False), ({"unprompted": True}, True)])
def test_terms_stored_by_the_first_release_keep_their_meaning(stored, silent):
    assert values.load(Terms, stored).may_stay_silent is silent


@pytest.mark.store
def test_each_asker_is_told_once_a_day_that_the_budget_is_spent(make_bot, worker):
    bot = make_bot({"daily_token_budget": 1}, attention_policy="proactive")
    bot.send("hi")

    bot.send("is the build red?", room="ops", sender="ann")
    assert bot.notices == []
    for sender in ("ann", "ann", "bob", "ann"):
        bot.send("help", room="ops", sender=sender, mention=True)
    assert ["budget for today" in notice for notice in bot.notices] == [True, True]

    worker.later(24 * 3600)
    for _ in range(3):
        bot.send("help", room="ops", sender="ann", mention=True)
    assert (len(bot.replies), len(bot.notices)) == (2, 3)


def test_messages_that_were_queued_when_the_budget_ran_out_get_one_notice(make_bot, mid_turn):
    bot = make_bot({"daily_token_budget": 1})
    mid_turn(lambda: [bot.post(text) for text in ("two", "three")], "One.")

    bot.send("one")

    assert (bot.replies, len(bot.notices)) == (["One."], 1)


class Talker(AgentRuntime):
    name = "talker"

    async def run(self, *, turn, host):
        text = "```\n" + "line\n" * 108_000
        if turn.current.messages[0].text == "ask":
            host.progress(text)
            await host.ask(key="more", question=Ask("More?", free_text=True))
        return text


def test_a_reply_past_the_limit_is_cut_and_says_so_outside_its_code_block(install, make_bot):
    install(Talker())
    bot = make_bot({"runtime": "talker"})

    bot.send("talk")

    [reply] = bot.replies
    assert limits.REPLY_CHARS - 200 < len(reply) <= limits.REPLY_CHARS
    assert reply.endswith("\n```\n\n(Cut short: a reply may have at most 20,000 characters.)")


def test_a_question_survives_the_cut_of_the_text_before_it(install, make_bot):
    install(Talker())
    bot = make_bot({"runtime": "talker"})

    bot.send("ask")

    said, question = bot.replies[0].split("characters.)")
    assert (len(said) < limits.REPLY_CHARS, "More?" in question) == (True, True)
