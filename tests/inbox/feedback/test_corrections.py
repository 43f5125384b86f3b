"""`/correct`, and saved answers in the API."""

from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from astrabox.common import limits
from channels_app.operations.erasure import erase
from channels_app.operations.retention import prune
from deployments.models import AuditEntry
from inbox.models import SourceEvent

WIFI = "What is the office Wi-Fi password?"
RIGHT = "It is tulip now."
OFFICE = Path(__file__).parents[2] / "deployments/knowledge/office/pages"


@pytest.mark.store
@pytest.mark.parametrize("sender", ["hal", "olga"])
def test_a_helper_or_an_owner_saves_an_answer_that_leads_the_documents(desk, sender):
    desk.correct(desk.ask(WIFI), RIGHT, sender=sender, sender_name="H. O.")
    assert desk.bot.notices[-1].startswith("Saved.")
    (saved,) = desk.answers
    assert [saved[key] for key in ("question", "answer", "made_by", "author")] == [
        WIFI,
        RIGHT,
        "H. O.",
        sender,
    ]
    assert desk.found("password for the wifi?") == RIGHT
    assert "label" in desk.found("What is the printer password?")


@pytest.mark.parametrize(
    ("question", "is_saved"),
    [
        ("Hi all, how many days may I work from home? Thanks", True),
        ("how do I report a stolen laptop?", True),
        ("is a doctr's note needed", True),
        ("how many days can I work from another country?", False),
        ("why can I not work from home?", False),
        ("which day do we have to be in the office?", False),
        ("when do we get new laptops", False),
        ("are sick days paid", False),
    ],
)
def test_a_saved_answer_leads_only_for_its_question(desk, api, question, is_saved):
    api.patch(desk.url, {"notes": "\n".join(page.read_text() for page in sorted(OFFICE.glob("*.md")))})
    for saved in (
        "how many days can I work from home?",
        "my laptop was stolen",
        "do I need a doctor's note?",
    ):
        api.post(f"{desk.url}/answers", {"question": saved, "answer": RIGHT})
    assert (desk.found(question) == RIGHT) == is_saved


def test_a_document_about_the_word_that_differs_leads_and_the_saved_answer_follows(desk, api):
    api.post(f"{desk.url}/answers", {"question": "How do I find the Wi-Fi password?", "answer": RIGHT})

    found = api.post(f"{desk.url}/search", {"question": "How do I find the printer password?"}).json()

    assert [each["title"] for each in found["results"][:2]] == ["Printer password", "Saved answer"]
    assert desk.found("How do I find the wireless password?") == RIGHT


@pytest.mark.store
def test_the_latest_correction_of_a_question_stands(desk):
    asked = desk.ask(WIFI)
    desk.correct(asked, RIGHT)
    desk.correct(asked, "No, since this morning it has been changed to daisy.", message_id="second")
    assert "daisy" in desk.found(WIFI)
    desk.bot.send(recall="second")
    assert desk.found(WIFI) == RIGHT


def test_questions_that_differ_in_a_sign_or_in_order_each_keep_their_answer(desk, api):
    questions = ["A C++ client?", "A C# client?", "From 2 to 3?", "From 3 to 2?", "Use -v?", "Use -V?"]
    for question in questions:
        api.post(f"{desk.url}/answers", {"question": question, "answer": f"On: {question}"})
    assert list(map(desk.found, questions)) == [f"On: {question}" for question in questions]


def test_anybody_elses_is_a_suggestion_until_it_is_approved(desk, api):
    desk.correct(desk.ask(WIFI), RIGHT, sender="bob")
    assert "suggestion" in desk.bot.notices[-1]
    assert "sunflower" in desk.found(WIFI)
    assert api.patch(f"{desk.url}/answers/{desk.answers[0]['id']}", {"approved": True}).status_code == 200
    assert desk.found(WIFI) == RIGHT


def test_in_a_thread_without_quotes_it_corrects_the_last_reply(desk):
    desk.ask(WIFI, message_id="root", thread={"id": "root"})
    desk.bot.send(f"/correct {RIGHT}", room="ops", sender="hal", thread={"id": "root"}, reply_to="root")
    assert desk.found(WIFI) == RIGHT


def test_a_colon_may_follow_the_command(desk):
    desk.bot.send(f"/correct: {RIGHT}", room="ops", sender="hal", reply_to=desk.receipt(desk.ask(WIFI)))
    assert desk.found(WIFI) == RIGHT


def test_a_correction_that_cannot_be_saved_says_why(desk):
    asked, private = desk.ask(WIFI, message_id="q"), desk.ask(WIFI, room=None)
    desk.bot.send(f"/correct {RIGHT}", room="ops", sender="hal")
    desk.correct(asked, "")
    desk.correct(private, RIGHT)
    desk.correct(asked, "x" * (limits.SAVED_ANSWER_CHARS + 1))
    desk.bot.send(f"/correct {RIGHT}", room="ops", sender="hal", reply_to="another Agent's reply")
    desk.bot.send(recall="q")
    desk.correct(asked, RIGHT)
    *how, too_long, no_question = desk.bot.notices
    assert [each.startswith("Reply to one of my answers") for each in how] == [True] * 3
    assert "4,000 characters" in too_long
    assert "do not have the question" in no_question
    assert desk.answers == []


def test_waiting_suggestions_leave_room_for_answers(desk, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_SUGGESTIONS", 1)
    asked = desk.ask(WIFI)
    for sender in ("bob", "cat", "hal"):
        desk.correct(asked, RIGHT, sender=sender)
    assert "1 suggestions waiting" in desk.bot.notices[1]
    assert [each["author"] for each in desk.answers] == ["hal", "bob"]


def test_the_api_refuses_one_answer_too_many_and_a_long_question(desk, api, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_ANSWERS", 1)
    questions = ("q" * (limits.SAVED_QUESTION_CHARS + 1), "First?", "Second?")

    saved = [api.post(f"{desk.url}/answers", {"question": each, "answer": RIGHT}) for each in questions]

    assert [each.status_code for each in saved] == [400, 201, 409]


@pytest.mark.store
def test_the_api_adds_edits_and_deletes_and_audits_no_text(desk, api, admin):
    url = f"{desk.url}/answers"
    assert set(api.post(url, {"question": " ", "answer": "x" * 4001}).json()["fields"]) == {
        "question",
        "answer",
    }
    made = api.post(url, {"question": WIFI, "answer": RIGHT}).json()
    assert (made["made_by"], made["approved"], desk.found(WIFI)) == (admin.username, True, RIGHT)
    api.patch(f"{url}/{made['id']}", {"answer": "It is daisy."})
    assert desk.found(WIFI) == "It is daisy."
    assert api.delete(f"{url}/{made['id']}").status_code == 204
    assert "sunflower" in desk.found(WIFI)
    entries = AuditEntry.objects.filter(target_type="saved answer").order_by("pk")
    assert [(each.action, each.detail, each.target_name) for each in entries] == [
        (action, detail, f"Saved answer {made['id']}")
        for action, detail in (("created", {}), ("changed", {"answer": "changed"}), ("deleted", {}))
    ]


@pytest.mark.store
def test_erasing_the_asker_removes_their_question_and_keeps_the_answer(desk):
    desk.correct(desk.ask(WIFI), RIGHT)
    assert erase("ann", actor=None)["saved_questions"] == 1
    assert [(each["question"], each["answer"]) for each in desk.answers] == [("", RIGHT)]


@pytest.mark.store
def test_retention_removes_a_correction_and_keeps_what_an_operator_wrote(desk, api):
    desk.correct(desk.ask(WIFI), RIGHT)
    api.post(f"{desk.url}/answers", {"question": "Gym?", "answer": "No."})
    SourceEvent.objects.update(created_at=timezone.now() - timedelta(days=31))
    assert prune(30)["saved_answers"] == 1
    assert [each["question"] for each in desk.answers] == ["Gym?"]
