import pytest

from judges.backtest import read_transcript, run_backtest
from tests.judges.support import VOICE, Judge
from tests.paths import PUBLIC_DATA

CORPUS = PUBLIC_DATA / "chat/irc_dev.jsonl"


@pytest.fixture
def bot(make_bot):
    bot = make_bot(attention_policy="proactive", screen_chatter=True)
    bot.send("hi", room="ops", sender="u1", sender_name="Will Turner")
    bot.send("Will: hi", room="ops")
    return bot


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("lol", "too short"),
        ("👍", "too short"),
        ("https://example.com/a/b?c=d", "too short"),
        ("Will, can you help with the build?", "somebody else"),
        ("will that was quick work", "somebody else"),
        ("@dana is the build green?", "somebody else"),
        ("and then we all went home", "carries on"),
    ],
)
def test_plain_chatter_is_declined_without_a_model_call(bot, model, text, why):
    message = bot.send(text, room="ops")
    assert (message.outcome, message.reason_code, model.judged) == ("context", "screened_out", [])
    assert why in message.reason


@pytest.mark.parametrize(
    "message",
    [
        {"text": "Will it build on ARM?"},
        {"text": "@here is the build green?"},
        {"text": "prod is down"},
        {"text": "why did it stop"},
        {"text": "thanks nova"},
        {"text": "¿cómo despliego esto"},
        {"text": "部署为什么失败了？"},
        {"text": "der Build ist seit heute rot", "sender": "newcomer"},
        {"attachments": VOICE},
    ],
    ids=lambda message: message.get("text", "a recording"),
)
def test_what_may_ask_for_something_is_left_to_the_judge(bot, message):
    assert bot.send(room="ops", **message).reason_code == "judge_declined"


def test_a_short_follow_up_to_the_agent_is_left_to_the_judge(bot):
    bot.send("restart it", room="ops", thread={"id": "t"}, mention=True)
    assert bot.send("yes", room="ops").reason_code == "judge_declined"
    assert bot.send("yes", room="ops", sender="bob", thread={"id": "t"}).reason_code == "judge_declined"
    assert bot.send("yes", room="ops", sender="bob").reason_code == "screened_out"


def test_a_statement_is_kept_unless_its_sender_is_in_a_talk_with_people(bot, worker):
    def says(sender):
        return bot.send("the repository has MySQL 5.5", room="ops", sender=sender).reason_code

    bot.send("How do I pin a package?", room="ops", sender="dana")
    assert [says("dana") for _ in range(4)] == ["judge_declined"] * 3 + ["screened_out"]
    assert says("ann") == "screened_out"
    worker.later(301)
    assert says("ann") == "judge_declined"


def test_the_screen_is_off_by_default(make_bot):
    assert make_bot(attention_policy="proactive").send("lol", room="ops").reason_code == "judge_declined"


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the irc_dev.jsonl transcript")
def test_the_figures_in_the_manual_hold(bot, install):
    install(Judge(lambda context: True))

    report = run_backtest(bot.deployment, transcript=read_transcript(CORPUS), limit=None)

    kept = sum(row.new.engage for row in report.rows if row.label)
    assert (report.messages - report.model_calls, report.messages) == (1669, 2336)
    assert (kept, report.scores.should_answer) == (141, 143)
    assert round(report.scores.always_speak.f1, 2) == 0.14
