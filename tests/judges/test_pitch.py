"""What a backtest says about a team's own history, and the replies that it writes for it."""

import io
import json

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from judges.backtest import read_transcript
from judges.backtest.questions import questions_in
from tests.fakes.model import Say, call
from tests.judges import exports
from tests.judges.exports import TALK, WRITERS, Said
from tests.judges.support import run, run_json

NOTES = "## Opening hours\n\nThe office is open from 9 to 5.\n\n## Roll back a deploy\n\nRun rollback.sh."


@pytest.fixture
def export(tmp_path):
    return exports.slack_zip(tmp_path, TALK)


@pytest.mark.parametrize("write", WRITERS)
def test_the_pitch_counts_questions_answers_and_what_the_documents_cover(make_bot, model, tmp_path, write):
    bot = make_bot(agent={"notes": NOTES})

    printed = run("backtest", bot.id, "--transcript", write(tmp_path, TALK))

    assert printed.splitlines()[:6] == [
        "In 8 messages from 2025-05-01 to 2025-05-02, 3 people asked 4 questions.",
        "2 people answered 2 of them (50%), half within 6 minutes.",
        "Nobody answered 2 (50%). After 1 of those somebody wrote within ten minutes, "
        "and may have answered without a quote or a name.",
        "The Agent's documents cover 1 of the 2 unanswered.",
        "The newest that still need an answer:",
        "  Who can approve my travel budget?",
    ]
    assert not model.requests


@pytest.mark.parametrize(
    ("talk", "found"),
    [
        ([("Bob", "Is CI up today?"), ("Bob", "It is, never mind", 1)], {1: None}),
        ([("Bob", "Is CI up today?"), ("Bob", "anyone know at all?", 1), ("Dana", "Yes", 2)], {1: "Yes"}),
        ([("Bob", "Release is out"), ("Dana", "Does it have the fix?", 1)], {}),
        ([("Bob", "@Dana can you look at this?"), ("Dana", "ok?"), ("Bob", "https://a.example/?q=a b")], {}),
        (
            [("Bob", "Is CI up today?"), ("Dana", "Where are the logs?"), ("Céline", "No", 1)],
            {1: "No", 2: None},
        ),
    ],
)
def test_which_lines_are_questions_and_answers(tmp_path, talk, found):
    lines = read_transcript(
        exports.discord_file(tmp_path, [Said(n, *said) for n, said in enumerate(talk, 1)])
    )
    assert {int(each.line.id): each.answer and each.answer.text for each in questions_in(lines)} == found


def test_saved_answers_count_for_an_agent_without_documents(make_bot, api, export):
    bot = make_bot(agent={"runtime": "faq"})
    saved = {"question": "What are the office's opening hours?", "answer": "Nine to five."}
    api.post(f"/api/v1/agents/{bot.deployment.agent_id}/answers", saved)

    report = run_json("backtest", bot.id, "--transcript", export, "--answers", 1)

    assert (report["pitch"]["covered"], report["answers"]["samples"][0]["reply"]) == (1, "Nine to five.")


def test_notes_that_the_role_withholds_are_neither_counted_nor_shown(make_bot, api, model, export):
    api.post("/api/v1/roles", {"name": "guest", "tools": []})
    bot = make_bot(agent={"notes": NOTES}, access={"default": {"role": "guest"}})
    model.respond = lambda request: "I do not know."

    report = run_json("backtest", bot.id, "--transcript", export, "--answers", 2)

    assert (report["pitch"]["covered"], len(model.requests)) == (0, 2)
    assert not any("9 to 5" in request.prompt for request in model.requests)


def test_the_wait_sees_an_exports_replies(bot, export):
    report = run_json("backtest", bot.id, "--transcript", export, "--policy", "all", "--wait", 180)
    assert report["rows"][0]["new"]["reason_code"] == "answered_by_person"
    assert report["pitch"]["covered"] is None


def test_replies_are_priced_first_run_no_tool_and_leave_only_their_cost(make_bot, model, settings, export):
    settings.MODEL_INPUT_PRICE = settings.MODEL_OUTPUT_PRICE = 10.0
    bot, out, err = make_bot(agent={"notes": NOTES}), io.StringIO(), io.StringIO()
    said_before = []

    def respond(request):
        said_before.append(err.getvalue())
        return call("remind", text="x", at="2030-01-01") if len(said_before) == 1 else "See here. [1]"

    def rows():
        return {each.__name__: each.objects.count() for each in apps.get_models()}

    model.respond, before = respond, rows()

    call_command(
        "backtest", bot.id, f"--transcript={export}", "--answers=2", "--json", stdout=out, stderr=err
    )

    answers = json.loads(out.getvalue())["answers"]
    assert said_before[0].startswith("Writing 2 replies will cost about 0.0")
    assert {each["question"]: each["person_said"] for each in answers["samples"]} == {
        TALK[0].text: TALK[2].text,
        TALK[3].text: None,
    }
    assert all(each["reply"].startswith("See here.") and each["citations"] for each in answers["samples"])
    assert answers["used"]["cost"] > 0
    assert not any(request.get("tools") for request in model.requests)
    assert rows() == before | {"DailyUsage": 1, "TrialUsage": 1}


def test_a_failed_or_unsourced_reply_is_shown_as_such(make_bot, model, export):
    bot = make_bot(agent={"notes": NOTES})
    model.script.extend([Say(status=400), "I guess so."])

    report = run_json("backtest", bot.id, "--transcript", export, "--require-sources", "--answers", 2)

    failed, unsourced = report["answers"]["samples"]
    assert "400" in failed["error"]
    assert (unsourced["reply"], unsourced["error"]) == ("", "")


def test_stored_questions_are_answered_from_the_notes_with_no_model(make_bot, model):
    bot = make_bot(agent={"notes": NOTES, "runtime": "faq"})
    bot.send("What are the opening hours?", room="ops")

    printed = run("backtest", bot.id, "--answers", 5)

    assert "Nobody answered." in printed
    assert "The office is open" in printed
    assert not model.requests


def test_an_outside_runtime_is_never_called(make_bot, receiver, export):
    bot = make_bot(agent={"runtime": "http", "runtime_config": {"url": receiver.url}})
    with pytest.raises(CommandError, match="cannot be tried with the http runtime"):
        run("backtest", bot.id, "--transcript", export, "--answers", 1)
