"""The console's pages for gaps, saved answers and memories."""

import csv
import io

import pytest

from channels_app.models import Delivery
from channels_app.operations.erasure import erase
from deployments.models import AuditEntry, SavedAnswer
from inbox.models import Memory, Vote
from tests.console.forms import errors
from tests.console.watching import HOSTILE, member_of, shown
from tests.fakes.model import call

PARKING = "Where do visitors park?"


@pytest.fixture
def operator(db):
    return member_of("Operators")


def test_a_persons_answer_is_saved_with_one_click_and_stays_theirs_to_erase(desk, operator):
    asked = desk.ask(PARKING, message_id="q")
    line = desk.bot.send(f"In row C. {HOSTILE}", room="ops", sender="bob", reply_to="q")
    button = f"/admin/messages/{asked.pk}/accept/{line.pk}/"
    page = shown(operator, "/admin/gaps/")
    assert button in page
    assert "<img src=x" not in page
    assert member_of("Viewers").post(button).status_code == 403
    operator.post(button)
    assert "already been saved" in operator.post(button, {"tab": "another"}, follow=True).text
    assert len(desk.answers) == 1
    assert desk.found("visitor parking") == line.text
    assert desk.gaps == []
    assert "<img src=x" not in shown(operator, "/admin/answers/")
    erase("bob", actor=None)
    assert (desk.answers, desk.gaps) == ([], [(PARKING, 1, None)])


def test_the_export_keeps_peoples_text_as_text(desk, operator):
    desk.ask('=HYPERLINK("x", "停车")', message_id="q")
    desk.bot.send('@SUM(1),\n"two"', room="ops", sender="bob", reply_to="q")
    (row,) = csv.DictReader(io.StringIO(operator.get("/admin/gaps/export/").content.decode("utf-8-sig")))
    assert (row["question"], row["count"]) == ('\'=HYPERLINK("x", "停车")', "1")
    assert row["suggested_answer"] == '\'@SUM(1),\n"two"'


@pytest.mark.parametrize("shared", [True, False])
def test_an_answer_to_a_dm_stays_there_unless_the_operator_shares_it(desk, operator, shared):
    url = f"/admin/messages/{desk.ask(PARKING, room=None).pk}/correct/"
    assert 'name="dm_only" id="id_dm_only" checked' in shown(operator, url)
    operator.post(url, {"question": PARKING, "answer": "Row C."} | ({} if shared else {"dm_only": "on"}))
    assert [each["dm_only"] for each in desk.answers] == [not shared]
    assert desk.gaps == []


def test_an_answer_is_added_edited_and_deleted_with_no_text_in_the_audit_log(desk, operator):
    typed = {"agent": desk.bot.agent_id, "question": PARKING, "answer": "Row C."}
    refused = operator.post("/admin/answers/new/", typed | {"answer": "x" * 4001})
    assert "4,000 characters" in errors(refused)["answer"]
    operator.post("/admin/answers/new/", typed)
    url = f"/admin/answers/{SavedAnswer.objects.get().pk}/"
    operator.post(url, {"question": PARKING, "answer": "Row D.", "approved": "on"})
    assert desk.found(PARKING) == "Row D."
    assert "Row D." in shown(operator, "/admin/answers/", q="row d", state="approved")
    assert "Row D." not in shown(operator, "/admin/answers/", state="suggested")
    assert "cannot be undone" in shown(operator, f"{url}delete/")
    operator.post(f"{url}delete/")
    assert desk.answers == []
    assert "Row" not in str(list(AuditEntry.objects.filter(target_type="saved answer").values()))


def test_an_answer_keeps_plain_line_breaks_and_is_found_in_any_letter_case(desk, operator):
    typed = {"agent": desk.bot.agent_id, "question": "Счёт\r\nневерный", "answer": "Über\r\nuns"}
    operator.post("/admin/answers/new/", typed)
    [saved] = desk.answers
    assert "\r" not in saved["question"] + saved["answer"]
    assert all("Über" in shown(operator, "/admin/answers/", q=words) for words in ("счёт", "über"))


def test_a_suggestion_is_approved_from_the_list(desk, operator):
    desk.correct(desk.ask(PARKING), "Row C.", sender="bob")
    button = f"/admin/answers/{SavedAnswer.objects.get().pk}/approve/"
    assert button in shown(operator, "/admin/answers/")
    operator.post(button)
    assert desk.found(PARKING) == "Row C."


def test_memories_are_listed_and_forgotten(make_bot, model, operator):
    model.script.extend([call("remember", text=f"Tuesdays {HOSTILE}"), "Done."])
    make_bot(agent={"tools": ["remember"]}).send("Keep this.", sender="ann", sender_name="Ann A.")
    page = shown(operator, "/admin/memories/")
    assert ("Tuesdays" in page, "Ann A." in page, "<img src=x" in page) == (True, True, False)
    operator.post(f"/admin/memories/{Memory.objects.get().pk}/delete/")
    assert not Memory.objects.exists()
    assert "Tuesdays" not in str(list(AuditEntry.objects.values()))


def test_the_overview_has_the_share_that_helped_and_a_link_to_correct_the_rest(desk, operator):
    asked = desk.ask(PARKING)
    for sender, emoji in (("ann", "👎"), ("bob", "👍"), ("bob", "👍🏽"), ("cat", "👍"), ("dan", "👍")):
        desk.vote(asked, emoji, sender)
    form = f"/admin/messages/{asked.pk}/correct/"
    assert all(each in shown(operator, "/admin/") for each in (">75% of votes", "3 voted up, 1 down", form))
    assert "3 voted it up, and 1 down" in shown(operator, f"/admin/messages/{asked.pk}/")
    operator.post(form, {"question": PARKING, "answer": "Row C."})
    assert form not in shown(operator, "/admin/")


def test_nobody_votes_in_anothers_console_dm(desk, operator, worker):
    operator.post(f"/admin/chat/agents/{desk.bot.agent_id}/", {"text": PARKING})
    worker.drain()
    url = f"/admin/deliveries/{Delivery.objects.get().pk}/vote/"
    assert member_of("Operators").post(url, {"emoji": "👍"}).status_code == 404
    operator.post(url, {"emoji": "👍"})
    assert Vote.objects.get().participant == f"user:{operator.user.pk}"
