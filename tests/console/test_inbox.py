import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from channels_app.console.watch import inbox_views
from inbox.models import Admission, Assignment
from tests.console.watching import FRAGMENT, member_of, shown
from tests.fakes.model import Say, call

pytestmark = pytest.mark.store


@pytest.fixture
def operator(db):
    return member_of("Operators")


@pytest.fixture
def sidebar(bot):
    return f"/admin/chat/agents/{bot.agent_id}/inbox/"


@pytest.fixture
def broken(bot, model):
    model.script.extend([call("assignment_inspect"), Say(status=400)])
    return bot.send("this one breaks").admission


def counts(page):
    return {state: int(count) for state, count in re.findall(r'data-state="(\w+)".*?<b>(\d+)', page)}


def test_the_states_are_counted_and_filter_the_items(bot, sidebar, operator, broken):
    bot.send("just chatter", room="ops")
    bot.send("a question")
    page = shown(operator, sidebar, state="pending")
    assert counts(page) == {"pending": 1, "processing": 0, "handled": 1, "ignored": 0, "needs_repair": 1}
    assert "just chatter" in page
    assert "a question" not in page


def test_paging_reaches_every_item(bot, sidebar, operator, monkeypatch):
    monkeypatch.setattr(inbox_views, "PAGE", 2)
    for number in range(3):
        bot.send(f"line-{number}", room="ops")
    first = shown(operator, sidebar)
    older = html.unescape(re.search(r'(\?[^"]*)" data-within>Older', first)[1])
    assert re.findall(r"line-\d", first + shown(operator, sidebar + older)) == ["line-2", "line-1", "line-0"]


def test_looking_writes_nothing(bot, sidebar, operator):
    message = bot.send("chatter", room="ops")
    with CaptureQueriesContext(connection) as queries:
        for url in (sidebar, sidebar.removesuffix("inbox/"), f"/admin/chat/messages/{message.pk}/"):
            assert "chatter" in shown(operator, url)
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_an_item_opens_its_message_among_its_neighbours(bot, sidebar, operator):
    sent = [bot.send(f"line-{number}", room="ops") for number in range(45)]
    page = shown(operator, f"/admin/chat/messages/{sent[1].pk}/")
    assert f'data-messages="{sent[1].pk} " aria-current' in page
    assert ("line-0" in page, "line-2" in page, "line-44" in page) == (True, True, False)
    assert "line-44" in shown(operator, f"/admin/chat/messages/{sent[1].pk}/", latest=1)


def test_a_report_opens_its_assignment_until_that_is_gone(bot, sidebar, operator, model):
    model.script.append(call("assignment_start", title="Count the stars", brief="all of them"))
    bot.send("go")
    url = f"/admin/assignments/{Assignment.objects.get().pk}/"
    assert f'href="{url}"' in shown(operator, sidebar)
    assert "Count the stars" in shown(operator, url)
    Assignment.objects.all().delete()
    assert url not in shown(operator, sidebar)
    assert "Its source is gone" in shown(operator, sidebar)


def test_a_recalled_message_stays_listed_without_a_link(bot, sidebar, operator):
    message = bot.send("oops", room="ops")
    assert f"/admin/chat/messages/{message.pk}/" in shown(operator, sidebar)
    assert bot.post(recall=message.dedup_key).json()["status"] == "recalled"
    page = shown(operator, sidebar)
    assert "Its source is gone" in page
    assert "oops" not in page
    assert "/admin/chat/messages/" not in page


def test_a_broken_item_shows_the_tools_that_ran_and_can_be_retried(bot, sidebar, operator, broken, worker):
    for url in (sidebar, "/admin/admissions/?state=needs_repair", f"/admin/messages/{broken.message_id}/"):
        assert re.search(r"may repeat these tools:\s+<span[^>]*>assignment_inspect", shown(operator, url))
    assert operator.post(f"/admin/admissions/{broken.pk}/retry/", headers=FRAGMENT).status_code == 204
    worker.drain()
    assert Admission.objects.get().state == "handled"
    assert len(bot.replies) == 1
    assert shown(operator, f"/admin/messages/{broken.message_id}/").count('id="turn-') == 2


def test_dismissing_runs_nothing_and_works_once(bot, operator, broken, worker):
    url = f"/admin/admissions/{broken.pk}/dismiss/"
    assert "Dismissed." in operator.post(url, follow=True).text
    worker.drain()
    assert (Admission.objects.get().state, bot.replies) == ("handled", [])
    assert operator.post(url, headers=FRAGMENT).json()["code"] == "NOT_REPAIRABLE"


def test_a_viewer_is_offered_no_repair(sidebar, broken):
    page = shown(member_of("Viewers"), sidebar)
    assert "this one breaks" in page
    assert "<button" not in page
