import asyncio
import json

import pytest
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from astrabox.common.utils.errors import APIError
from inbox.models import Message
from judges.backtest import read_transcript, run_backtest
from judges.backtest.running import CONCURRENT_CALLS
from tests.fakes.model import Say
from tests.judges.support import Judge, answer_questions, asked, policy, run, run_json


@pytest.fixture
def transcript(tmp_path):
    def write(*records):
        path = tmp_path / "chat.jsonl"
        rows = [{"text": each} if isinstance(each, str) else each for each in records]
        path.write_text("".join(json.dumps({"room": "ops", "sender": "ann", **row}) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def history(make_bot, model):
    bot = make_bot(name="ops-bot")
    bot.send("morning all", room="ops")
    bot.send("why is the deploy stuck?", room="ops", sender="bob")
    bot.send("nova, status", room="ops", mention=True)
    answer_questions(model)
    return bot


def codes(report):
    return [row.new.reason_code for row in report.rows]


@pytest.mark.store
def test_reports_what_a_draft_would_change(history, model):
    report = run_backtest(history.deployment, policy="proactive", instruction="Answer about deploys.")

    (change,) = report.changes
    assert (change.sender, change.text) == ("bob", "why is the deploy stuck?")
    assert (change.old.engage, change.old.reason_code) == (False, "not_addressed")
    assert (change.new.engage, change.new.reason_code) == (True, "judge_accepted")
    assert (report.messages, report.spoken, report.speak_rate) == (3, 2, 0.6667)
    assert (report.newly_answered, report.newly_silent, report.scores) == (1, 0, None)
    assert (report.model_calls, report.input_tokens, report.output_tokens) == (2, 22, 14)
    assert ["Answer about deploys." in request.system for request in model.judged] == [True, True]


@pytest.mark.store
def test_sends_nothing_and_stores_only_its_tokens(history, model, worker):
    with CaptureQueriesContext(connection) as queries:
        run_backtest(history.deployment, policy="proactive")
    worker.drain()

    written = [query["sql"] for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert [sql for sql in written if "inbox_trialusage" not in sql] == []
    assert (len(history.received), len(model.requests)) == (1, 1)
    assert (history.deployment.attention_policy, history.deployment.revision) == ("mentions", 1)


def test_without_a_draft_it_repeats_the_live_decisions(make_bot, model):
    bot = make_bot(attention_policy="participated")
    answer_questions(model)
    bot.send("anyone?", room="ops")
    bot.send("hello", room="ops", mention=True)
    for text, room in [("and then?", "ops"), ("fine", "ops"), ("here too?", "dev"), ("/help", "ops")]:
        bot.send(text, room=room)

    for limit in (200, 4):  # The shorter one starts after the topic was answered.
        rows = run_backtest(bot.deployment, limit=limit).rows
        assert [row.error for row in rows] == [""] * min(limit, 6)
        assert [row.new for row in rows] == [row.old for row in rows]


@pytest.mark.store
def test_marks_on_real_decisions_are_scored_beside_always_speaking(history):
    for message, mark in zip(Message.objects.order_by("id"), [False, True, None], strict=True):
        message.write(should_answer=mark)

    scores = run_backtest(history.deployment, policy="proactive").scores

    assert (scores.labelled, scores.should_answer) == (2, 1)
    assert vars(scores.draft) == {"precision": 1, "recall": 1, "f1": 1}
    assert vars(scores.always_speak) == {"precision": 0.5, "recall": 1, "f1": 0.6667}


def test_recalled_and_refused_messages_are_not_played(make_bot):
    bot = make_bot(allowed_participants=["ann"])
    bot.send("kept", room="ops")
    bot.send("refused", room="ops", sender="eve")
    bot.send("regretted", room="ops", message_id="oops")
    bot.send(recall="oops")

    assert [row.text for row in run_backtest(bot.deployment).rows] == ["kept"]


def test_reply_links_and_labels_are_hidden_from_the_judge(bot, install, transcript):
    judge = install(Judge())
    path = transcript(
        {"id": "first", "text": "a", "label": True, "chain_root": "ROOT"},
        {"id": "second", "text": "b", "label": False, "reply_to": "first", "chain_root": "ROOT"},
    )

    run_backtest(bot.deployment, policy="proactive", transcript=read_transcript(path))

    assert [context.conversation for context in judge.contexts] == ["ops", "ops"]
    assert not any(word in repr(judge.contexts) for word in ("ROOT", "first", "label"))


def test_the_judge_is_shown_earlier_lines_that_no_turn_saw(bot, model, transcript):
    path = transcript("seen", {"text": "hi", "mention": True}, "one", {"text": "far", "room": "dev"}, "two")

    run_backtest(bot.deployment, policy="participated", transcript=read_transcript(path))

    shown = {each["message"]["text"]: each["earlier"] for each in map(asked, model.judged)}
    assert shown == {"one": [], "two": [{"sender": "ann", "text": "one"}]}


def test_judges_one_room_concurrently_within_a_bound(bot, install, transcript):
    class Gathering(Judge):
        together, running, most = asyncio.Barrier(CONCURRENT_CALLS), 0, 0

        async def judge(self, *, context):
            self.running += 1
            self.most = max(self.most, self.running)
            await self.together.wait()
            self.running -= 1
            return await super().judge(context=context)

    judge, progress, total = install(Gathering()), [], 3 * CONCURRENT_CALLS
    lines = read_transcript(transcript(*map(str, range(total))))

    report = run_backtest(
        bot.deployment, policy="proactive", transcript=lines, on_progress=lambda *step: progress.append(step)
    )

    assert (judge.most, report.errors) == (CONCURRENT_CALLS, 0)
    assert [row.text for row in report.rows] == list(map(str, range(total)))
    assert progress == [(done, total) for done in range(total + 1)]


@pytest.mark.store
def test_an_hourly_cap_counts_earlier_verdicts_by_the_transcripts_clock(make_bot, model, transcript):
    bot = make_bot(unprompted_per_hour=1)
    answer_questions(model)
    said = [("no", "14:30"), ("a?", "14:40"), ("b?", "15:29"), ("c?", "15:30")]
    path = transcript(*({"text": text, "sent_at": f"2024-05-01T{at}:00+05:30"} for text, at in said))

    report = run_backtest(bot.deployment, policy="proactive", transcript=read_transcript(path))

    assert codes(report) == ["judge_declined", "judge_accepted", "unprompted_limit", "judge_accepted"]
    assert report.model_calls == len(model.judged) == 3


def test_an_error_is_neither_an_answer_nor_silence(bot, model, transcript):
    model.verdicts.append(Say(status=500))
    lines = read_transcript(transcript({"text": "help?", "label": True}))

    report = run_backtest(bot.deployment, policy="proactive", transcript=lines)

    assert (report.errors, report.model_calls, report.scores, report.rows[0].new) == (1, 1, None, None)
    assert "HTTP 500" in report.rows[0].error


def test_the_chat_policy_is_asked_once_a_line(make_bot, install, transcript):
    seen = []
    install(policy(engage=lambda s: seen.append(s.text) or {"yes": True}.get(s.text)))
    bot = make_bot(chat_policy="test", attention_policy="proactive")

    report = run_backtest(bot.deployment, transcript=read_transcript(transcript("yes", "other")))

    assert (codes(report), seen) == (["policy_engaged", "judge_declined"], ["yes", "other"])


@pytest.mark.parametrize(
    ("draft", "problem"),
    [
        ({"instruction": "Be useful."}, "applies only to participated and proactive"),
        ({"policy": "proactive", "instruction": "x" * 4001}, "4000"),
        ({"policy": "sometimes"}, "not a valid choice"),
    ],
)
def test_a_draft_that_could_not_be_saved_is_refused(bot, draft, problem):
    with pytest.raises(APIError, match=problem):
        run_backtest(bot.deployment, **draft)


def test_a_judged_draft_needs_a_judge(bot, settings):
    settings.TITLE_MODEL_ENABLED = False
    with pytest.raises(APIError, match="needs a judge"):
        run_backtest(bot.deployment, policy="proactive")


@pytest.mark.store
def test_the_command_finds_a_deployment_by_name_or_id(history, capsys):
    printed = run("backtest", "ops-bot", "--policy", "proactive")
    assert "speak rate 66.7%" in printed
    assert "why is the deploy" in printed
    assert "3/3" in capsys.readouterr().err
    assert run_json("backtest", history.id, "--policy", "always")["reasons"] == {
        "policy_all": 2,
        "mention": 1,
    }
    with pytest.raises(CommandError, match="There are: ops-bot"):
        run("backtest", "opsbot")


def test_the_command_tries_the_screen_on_a_whole_transcript(bot, transcript):
    path = transcript(
        *["lol"] * 250, {"text": "how do I roll back a deploy?", "sender": "bob", "label": True}
    )
    arguments = ("backtest", bot.id, "--transcript", path, "--policy", "proactive", "--screen")

    report = run_json(*arguments)

    assert (report["reasons"], report["model_calls"]) == ({"screened_out": 250, "judge_declined": 1}, 1)


@pytest.mark.parametrize(("marks", "said"), [(9, "needs 10 labelled messages, and these have 9"), (10, "F1")])
def test_the_command_prints_scores_only_from_enough_labels(bot, transcript, marks, said):
    path = transcript(*[{"text": "hello", "label": True}] * marks)

    printed = run("backtest", bot.id, "--transcript", path)

    assert said in printed
    assert ("Always speak" in printed) == (marks == 10)


def test_says_when_a_rule_overrides_the_draft(make_bot):
    bot = make_bot(access={"chats": {"ops": {"role": "default", "members": "everyone", "engage": "never"}}})
    bot.send("hello", room="ops")
    assert "overrides the draft. Try it with --rule" in run("backtest", bot.id, "--policy", "all")


@pytest.mark.parametrize(
    ("second_line", "problem"),
    [
        ('{"room": "ops", "sender": "ann", "text": "cut', "line 2: each line must be one whole JSON object"),
        ('{"channel": "ops", "sender": "ann", "text": "hi"}', "line 2: room: Field required"),
        ('{"room": "ops", "sender": "ann", "text": "hi", "label": "maybe"}', "line 2: label: "),
        ('{"room": "ops", "sender": "ann", "text": "hi", "sent_at": "01/02/2024"}', "line 2: sent_at: "),
    ],
)
def test_a_faulty_transcript_line_is_named(transcript, second_line, problem):
    path = transcript("fine")
    path.write_text(path.read_text() + second_line)
    with pytest.raises(APIError, match=problem):
        read_transcript(path)


def test_reads_a_transcript_as_windows_saves_it(tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_bytes('\ufeff{"room": 7, "sender": 42, "text": "a\u2028b"}\r\n\r\n'.encode())
    (line,) = read_transcript(path)
    assert (line.facts.chat, line.sender, line.text) == ("7", "42", "a\u2028b")
