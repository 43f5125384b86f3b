"""The wait for people in a backtest."""

import json
from datetime import datetime

import pytest
from django.core.management import CommandError

from judges.backtest import read_transcript, run_backtest
from tests.judges.support import Judge, result, run, run_json
from tests.paths import PUBLIC_DATA

CORPUS = PUBLIC_DATA / "chat/irc_dev.jsonl"

# The seconds since the line before, and the line.
TALK = [
    (0, {"text": "How do I roll back?", "sender": "ann", "message_id": "quoted"}),
    (10, {"text": "Is CI up?", "sender": "cyril"}),
    (10, {"text": "Where are the logs?", "sender": "dana"}),
    (10, {"text": "Run the script.", "sender": "bob", "reply_to": "quoted"}),
    (10, {"text": "Do you know?", "sender": "dana", "mention": True}),
    (10, {"text": "Who is on call?", "sender": "eve"}),
    (10, {"text": "Is the VPN down?", "sender": "fred"}),
    (150, {"text": "cyril: it is", "sender": "bob"}),
    (5, {"text": "eve: me", "sender": "bob"}),
]


@pytest.fixture
def judge(install):
    return install(Judge(lambda context: True))


def test_a_backtest_decides_as_live_traffic_did(make_bot, judge, worker, api):
    bot = make_bot(attention_policy="proactive", wait_for_people_seconds=180, unprompted_per_hour=50)
    messages = []
    for pause, line in TALK:
        worker.later(pause)
        messages.append(bot.send(room="ops", **line))
    worker.later(200)
    live, shown = [result(message)[1] for message in messages], judge.contexts[-1].later
    bot.edit(wait_for_people_seconds=0)

    report = api.post(f"{bot.url}/backtest", {"wait": 180}).json()

    assert [row["new"]["reason_code"] for row in report["rows"]] == live
    assert live == [
        *("answered_by_person", "judge_accepted", "asker_mentioned", "answers_person", "mention"),
        *("answered_by_person", "judge_accepted", "answers_person", "answers_person"),
    ]
    assert [line.content for line in shown] == ["cyril: it is", "eve: me"]
    assert shown in [context.later for context in judge.contexts[2:]]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"text": "Can you help her?", "sender": "bob", "mention": True, "reply_to": "q"}, "burst"),
        ({"text": "Same here", "sender": "bob", "reply_to": "q"}, "judge_accepted"),
        ({"text": "/human"}, "handed_over"),
    ],
)
def test_a_backtest_ends_a_wait_as_live_traffic_did(make_bot, judge, worker, api, line, reason):
    waiting, silent = make_bot(attention_policy="proactive", wait_for_people_seconds=180), make_bot()
    for bot in (silent, waiting):
        question = bot.send("How do I roll back?", room="ops", message_id="q")
        bot.send(room="ops", **line)
    worker.later(200)

    row = api.post(f"{silent.url}/backtest", {"policy": "proactive", "wait": 180}).json()["rows"][0]

    assert row["new"]["reason_code"] == result(question)[1] == reason


@pytest.mark.parametrize("seconds", ["-1", "nan", "3m", "43201"])
def test_a_wait_that_could_not_be_saved_is_refused(bot, seconds):
    with pytest.raises(CommandError, match="give a number of seconds from 0 to 43200"):
        run("backtest", bot.id, f"--wait={seconds}")


def test_the_command_takes_a_wait(bot):
    bot.send("How do I roll back?", room="ops")
    bot.send("ann: run the script", room="ops", sender="bob")
    report = run_json("backtest", bot.id, "--policy", "all", "--wait", 180)
    assert (report["wait"], report["reasons"]) == (180, {"answered_by_person": 1, "answers_person": 1})


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the irc_dev.jsonl transcript")
def test_the_figures_in_the_manual_hold(bot, judge):
    records = [json.loads(line) for line in CORPUS.read_text().splitlines()]
    report = run_backtest(
        bot.deployment, policy="proactive", wait=180, transcript=read_transcript(CORPUS), limit=None
    )

    spoke = {row.id: row.new.engage for row in report.rows}
    openers = {each["id"]: each for each in records if is_opener(each)}
    helped = {each["chain_root"] for each in records if helps(each, openers.get(each["chain_root"]))}
    others = openers.keys() - helped
    assert (sum(not spoke[id] for id in helped), len(helped)) == (133, 141)
    assert (sum(spoke[id] for id in others), len(others)) == (97, 104)


def is_opener(record):
    starts = record["chain_root"] == record["id"] and not record.get("sender_is_bot")
    return starts and len(record["text"].split()) >= 4 and record["label"] is not False


def helps(record, opener):
    if opener is None or record["sender"] == opener["sender"]:
        return False
    asked, answered = (datetime.fromisoformat(each["sent_at"]) for each in (opener, record))
    return (answered - asked).total_seconds() <= 180
