"""A form that arrives twice, as after a double click without scripts, acts once."""

import re
import threading
import time

import pytest
from django.db import connection
from django.urls import reverse

from channels_app.models import Delivery
from deployments.admin.forms import ActionForm
from deployments.models import AuditEntry, Team
from inbox.models import Admission, Message
from tests.console.forms import Console, errors
from tests.console.watching import FRAGMENT
from tests.fakes.model import Say

pytestmark = pytest.mark.store

ADD_TEAM = "/admin/deployments/team/add/"


@pytest.fixture
def console(admin):
    return Console(admin)


@pytest.fixture
def button(console):
    """What a form with no fields sends."""
    return {"csrfmiddlewaretoken": console.values(ADD_TEAM)["csrfmiddlewaretoken"]}


def notes_after_double_click(console, url, fields, between=lambda: None):
    """The browser drops the first response, with its cookies."""
    first = console.post(url, fields)
    console.cookies.pop("messages", None)
    between()
    second = console.post(url, fields, follow=True)
    assert second.redirect_chain[0][0] == first.url
    return [str(note) for note in second.context["messages"]]


def test_save_makes_one_row(console):
    typed = console.values(ADD_TEAM) | {"name": "Support"}

    assert notes_after_double_click(console, ADD_TEAM, typed) == ["Saved “Support”."]
    assert Team.objects.count() == 1


@pytest.mark.parametrize(("verb", "note"), [("retry", "It will run again."), ("dismiss", "Dismissed.")])
def test_a_repair_acts_once(console, button, bot, model, verb, note):
    model.script.append(Say(status=400))
    bot.send("this breaks")
    url = reverse(f"admin:console_{verb}", args=[Admission.objects.get().pk])

    assert notes_after_double_click(console, url, button) == [note]


def test_a_reply_is_resent_once(console, button, bot, worker):
    bot.send("hello")
    url = reverse("admin:console_resend", args=[Delivery.objects.get().pk])

    notes = notes_after_double_click(console, url, button | {"force": "1"}, worker.drain)

    assert (notes, AuditEntry.objects.filter(action="resent").count()) == (["It will be sent again."], 1)


def test_the_same_words_are_sent_again_only_on_purpose(console, button, bot, worker):
    url, said = f"/admin/chat/agents/{bot.agent_id}/", button | {"text": "yes"}
    assert notes_after_double_click(console, url, said) == ["Sent."]
    assert Message.objects.count() == 1

    new_page = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', console.get(url).text)[1]
    console.post(url, said | {"csrfmiddlewaretoken": new_page})
    console.post(url, said, headers=FRAGMENT)
    worker.later(31)
    console.post(url, said)
    assert Message.objects.count() == 4


def test_a_form_that_was_refused_is_checked_again(console):
    taken = Team.objects.create(name="Support")
    typed = console.values(ADD_TEAM) | {"name": "Support"}
    assert "name" in errors(console.post(ADD_TEAM, typed))
    taken.delete()

    assert console.post(ADD_TEAM, typed).status_code == 302


def test_the_second_waits_while_the_first_is_being_saved(transactional_db, console, monkeypatch):
    typed, submit, statuses = console.values(ADD_TEAM) | {"name": "Support"}, ActionForm.submit, []
    waiting, sleep = threading.Event(), time.sleep

    def click_again():
        statuses.append(console.post(ADD_TEAM, typed).status_code)
        connection.close()

    def submit_slowly(form):
        second.start()
        assert waiting.wait(10)
        return submit(form)

    second = threading.Thread(target=click_again)
    monkeypatch.setattr(ActionForm, "submit", submit_slowly)
    monkeypatch.setattr("deployments.repeated_forms.sleep", lambda seconds: (waiting.set(), sleep(seconds)))
    statuses.append(console.post(ADD_TEAM, typed).status_code)
    second.join()

    assert (statuses, Team.objects.count()) == ([302, 302], 1)
