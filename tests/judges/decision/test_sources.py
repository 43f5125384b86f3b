"""Speaking only with a source."""

import pytest

from astrabox.seams.agent_runtime import AgentRuntime, Citation, Reply
from astrabox.work import aio
from inbox.models import OutputEvent
from inbox.turns.withholding import NO_SOURCE
from tests.fakes.model import Say, call
from tests.judges.support import Judge, result, run_json

NOTES = "# Refunds\n\nRefunds are paid within 30 days."
KNOWN, UNKNOWN = "When are refunds paid?", "Which kernel supports my graphics card?"
CITED = Reply("Within 30 days.", citations=[Citation("refunds.md", "Refunds", "https://example.com/refunds")])


class Scripted(AgentRuntime):
    name, reply = "scripted", CITED

    async def run(self, *, turn, host):
        return self.reply


@pytest.fixture
def judge(install):
    return install(Judge(lambda context: True))


@pytest.fixture
def runtime(install):
    return install(Scripted())


@pytest.fixture
def bot(make_bot, judge, runtime):
    agent = {"notes": NOTES, "runtime": "scripted"}
    return make_bot(agent=agent, attention_policy="proactive", require_sources=True)


def test_a_cited_reply_to_an_answerable_question_is_posted(bot):
    assert result(bot.send(KNOWN, room="ops")) == ("answered", "judge_accepted")
    assert bot.replies == [CITED.text]


def test_what_the_knowledge_cannot_answer_reaches_no_judge(bot, judge):
    message = bot.send(UNKNOWN, room="ops")
    assert (result(message), message.turn, judge.contexts) == (("context", "not_in_knowledge"), None, [])


@pytest.mark.parametrize("reply", ["I guess 90 days.", Reply(no_answer=True)])
def test_an_unasked_reply_without_a_citation_is_not_posted(bot, runtime, reply):
    runtime.reply = reply
    message = bot.send(KNOWN, room="ops")
    assert (result(message), message.turn.text, bot.received) == (("silent", "not_in_knowledge"), "", [])


@pytest.mark.parametrize("asking", [{}, {"room": "ops", "mention": True}])
def test_somebody_who_asks_is_told_how_to_reach_a_person(bot, runtime, asking):
    runtime.reply = "Kernel 9, surely."
    message = bot.send(UNKNOWN, **asking)
    assert (result(message), bot.replies) == (("answered", "not_in_knowledge"), [NO_SOURCE])
    assert not OutputEvent.objects.filter(text__contains="Kernel 9").exists()


def test_the_report_of_a_tool_that_somebody_asked_for_needs_no_source(probe, make_bot, model):
    bot = make_bot(agent={"tools": ["probe"]}, require_sources=True)
    model.script.extend([call("probe"), "Done."])
    bot.send("Probe it")
    assert bot.replies == ["Done."]


@pytest.mark.parametrize(
    ("says", "reason"), [("In 30 days [1].", "judge_accepted"), ("Soon.", "not_in_knowledge")]
)
def test_the_model_must_cite_a_passage(make_bot, judge, model, says, reason):
    bot = make_bot(agent={"notes": NOTES}, attention_policy="proactive", require_sources=True)
    model.script.append(says)
    assert result(bot.send(KNOWN, room="ops"))[1] == reason


@pytest.mark.parametrize("required", [False, True])
def test_a_reply_that_may_be_withheld_does_not_stream(make_bot, install, required):
    class Writing(Scripted):
        async def run(self, *, turn, host):
            host.progress("Kernel 9")
            await aio.in_caller(host.tick)
            return CITED

    install(Writing())
    message = make_bot(agent={"runtime": "scripted"}, require_sources=required).send(UNKNOWN)
    assert message.turn.has_progress is not required


def test_the_agent_asks_nothing_unasked(make_bot, judge, model):
    bot = make_bot(agent={"notes": NOTES}, attention_policy="proactive", require_sources=True)
    model.script.append(call("ask_user", questions=[{"title": "Which order?"}]))
    assert (result(bot.send(KNOWN, room="ops")), bot.received) == (("silent", "not_in_knowledge"), [])


def test_a_later_answer_by_a_person_is_still_linked(bot):
    question = bot.send(UNKNOWN, room="ops", message_id="q")
    answer = bot.send("Take 6.8.", room="ops", sender="bob", reply_to="q")
    assert (result(question)[1], question.answered_by) == ("not_in_knowledge", answer)


def test_explain_and_backtest_search_too(bot, api):
    told = api.post(f"{bot.url}/explain", {"room": "ops", "text": UNKNOWN}).json()
    assert told["reason_code"] == "not_in_knowledge"

    bot.edit(attention_policy="mentions", require_sources=False)
    for text in (KNOWN, UNKNOWN):
        bot.send(text, room="ops")
    report = run_json("backtest", bot.id, "--policy", "proactive", "--require-sources")
    assert (report["reasons"], report["model_calls"]) == ({"judge_accepted": 1, "not_in_knowledge": 1}, 1)


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("Hi!", "Hello."),
        ("@nova ok, thanks a lot", "You are welcome."),
        ("Thanks, that worked!", "You are welcome."),
        ("nova: never mind, fixed it", "All right."),
        ("thanks, which kernel", NO_SOURCE),
        ("hi, which kernel", NO_SOURCE),
        ("kernel", NO_SOURCE),
    ],
)
def test_a_greeting_or_thanks_gets_a_fixed_reply_and_is_no_gap(bot, runtime, text, reply):
    runtime.reply = "Kernel 9, surely."
    message = bot.send(text)
    assert (bot.replies[0].startswith(reply), message.turn.no_answer) == (True, reply == NO_SOURCE)


def test_asking_back_does_not_get_round_the_need_for_a_source(make_bot, model):
    bot = make_bot(agent={"notes": NOTES}, require_sources=True)
    asking = Say(text="Kernel 9, I think.", calls=[("ask_user", {"questions": [{"title": "Which card?"}]})])
    model.script += [asking, "Kernel 9, surely."]
    bot.send(UNKNOWN)
    bot.send("The green one")

    question, reply = bot.replies
    assert ("Which card?" in question, "Kernel 9" in question, reply) == (True, False, NO_SOURCE)


def test_an_unasked_turn_arranges_no_later_post(make_bot, judge, model):
    bot = make_bot(agent={"notes": NOTES, "tools": ["*"]}, attention_policy="proactive", require_sources=True)
    for mention in (False, True):
        bot.send(KNOWN, room="ops", mention=mention)

    later = {"remind", "assignment_start"}
    assert [later & set(request.tool_names) for request in model.requests] == [set(), later]


def test_a_mention_edited_into_a_question_that_met_silence_is_answered_once(bot, runtime):
    runtime.reply = "I guess 90 days."
    bot.send(KNOWN, room="ops", message_id="q")
    runtime.reply = CITED
    for _ in range(2):
        bot.send(f"@nova {KNOWN}", room="ops", message_id="q", mention=True, edited=True)

    assert (result(bot.message("q")), bot.replies) == (("answered", "mention"), [CITED.text])
