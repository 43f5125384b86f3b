"""The `remind` tool."""

import json

import pytest

from astrabox.common import limits
from channels_app.models import Delivery
from channels_app.operations.erasure import erase
from deployments.models import AuditEntry
from inbox.models import Schedule, SourceEvent
from tests.fakes.model import call


@pytest.fixture
def bot(make_bot):
    return make_bot({"tools": ["remind"]})


@pytest.fixture
def remind(bot, model):
    """Has the model call the tool for a mention, and returns what it was told."""

    def called(sender="ann", room="ops", message_id=None, **arguments):
        model.script += [call("remind", **arguments), "OK."]
        named = {"message_id": message_id} if message_id else {}
        bot.send("remind me", sender=sender, room=room, mention=True, **named)
        return model.requests[-1].last

    return called


def reminders(bot):
    return [body for body in bot.received if body["text"].startswith("Reminder")]


@pytest.mark.store
def test_it_posts_once_where_it_was_asked(bot, remind, worker):
    bot.edit(timezone="Europe/Berlin")
    told = json.loads(remind(message_id="asked", text="call Bob", at="2027-03-26T10:00"))
    assert told["when"] == "Friday 26 March 2027 at 10:00 CET"

    worker.later(3590)
    assert reminders(bot) == []
    worker.later(10)
    worker.later(86_400)

    assert [(each["text"], each["conversation_id"], each["reply_to"]) for each in reminders(bot)] == [
        ("Reminder for ann: call Bob", "ops", "asked")
    ]


@pytest.mark.store
def test_a_person_lists_and_cancels_only_their_own_in_this_chat(bot, remind, worker):
    hers = json.loads(remind(text="hers", in_minutes=5))["id"]
    remind(room=None, text="private", in_minutes=500)

    assert remind("bob", action="list") == "[]"
    assert "no reminder with this id" in remind("bob", action="cancel", id=hers)
    assert [each["id"] for each in json.loads(remind(action="list"))] == [hers]
    assert remind(action="cancel", id=hers) == "Cancelled."
    worker.later(600)
    assert reminders(bot) == []


def test_a_time_that_the_clocks_skip_is_confirmed_as_it_will_be(bot, remind):
    bot.edit(timezone="Europe/Berlin")

    assert "Sunday 28 March 2027 at 03:00 CEST" in remind(text="wake up", at="2027-03-28T02:30")


def test_each_person_has_a_cap(remind, monkeypatch):
    monkeypatch.setattr(limits, "REMINDERS_PER_PERSON", 1)
    remind(text="one", in_minutes=5)

    assert "at most 1 reminders" in remind(room="hr", text="two", in_minutes=5)
    assert "Error" not in remind("bob", text="one", in_minutes=5)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"text": "x"}, "either in_minutes or at"),
        ({"in_minutes": 5}, "Give the text"),
        ({"text": "x", "at": "2020-01-01T09:00"}, "It is now Friday 26 March 2027"),
        ({"text": "x", "in_minutes": 5, "channel": "hr"}, "channel"),
    ],
)
def test_a_bad_call_is_explained(remind, arguments, complaint):
    assert complaint in remind(**arguments)
    assert not Schedule.objects.exists()


def test_a_sender_who_is_blocked_meanwhile_is_not_reminded(bot, remind, worker):
    remind(text="call Bob", in_minutes=5)
    bot.edit(access={"blocked": ["ann"]}, access_mode="open")

    worker.later(301)

    assert (reminders(bot), Schedule.objects.get().runs.get().skip_code) == ([], "sender_blocked")


def test_recalling_the_request_cancels_it(bot, remind, worker):
    remind(message_id="asked", text="call Bob", in_minutes=5)

    bot.send(recall="asked")
    worker.later(301)

    assert (reminders(bot), Schedule.objects.get().text) == ([], "")


@pytest.mark.store
def test_erasing_reaches_reminders_before_and_after_they_are_posted(bot, remind, worker):
    remind(text="call Bob", in_minutes=5)
    remind(text="call Bob again", in_minutes=50)
    worker.later(301)

    erase("ann", actor=None)
    worker.later(3600)

    assert len(reminders(bot)) == 1
    for model in (Schedule, Delivery, SourceEvent):
        assert not model.objects.filter(text__contains="Bob").exists()


def test_an_administrator_can_delete_one_but_not_change_it(api, remind):
    url = f"/api/v1/schedules/{json.loads(remind(text='call Bob', in_minutes=5))['id']}"

    assert api.patch(url, {"room": "hr"}).status_code == 409
    assert api.delete(url).status_code == 204


def test_deleting_one_leaves_its_text_out_of_the_audit_log(api, remind):
    reminder = json.loads(remind(text="see the doctor", in_minutes=5))

    api.delete(f"/api/v1/schedules/{reminder['id']}")

    assert AuditEntry.objects.get(action="deleted").detail == {}
    assert not Schedule.objects.exists()


def test_a_turn_that_nobody_asked_for_cannot_set_one(api, create, worker, model):
    api.post(f"/api/v1/schedules/{create('schedules', instruction='Go.', cron='0 9 * * *')['id']}/run")
    worker.drain()

    assert "channel_read" in model.requests[0].tool_names
    assert "remind" not in model.requests[0].tool_names
