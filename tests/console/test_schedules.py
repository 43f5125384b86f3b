"""The pages of schedules, event hooks and their runs."""

import pytest
import time_machine
from django.test import Client

from inbox.models import EventHook, Run, Schedule
from tests.console.forms import HOSTILE, Console, errors, member_of, page_of

ADD_SCHEDULE, ADD_HOOK = "/admin/inbox/schedule/add/", "/admin/inbox/eventhook/add/"


@pytest.fixture(autouse=True)
def _friday_morning():
    with time_machine.travel("2027-03-26T08:30:00Z"):
        yield


@pytest.fixture
def console(db):
    return Console(member_of("Operators"))


def test_a_schedule_shows_its_next_times_and_its_runs(console, bot, worker):
    fields = {"room": "ops", "text": HOSTILE, "cron": "0 9 * * MON-FRI", "timezone": "Europe/Berlin"}
    console.save(ADD_SCHEDULE, deployment=bot.id, name=HOSTILE, **fields)
    schedule = Schedule.objects.get()

    run_page = console.post(page_of(schedule, "run")).url
    worker.drain()

    page, story = console.get(page_of(schedule)).text, console.get(run_page).text
    assert "At 09:00 on Monday through Friday (Europe/Berlin)" in page
    assert all(
        f"{day} March 2027 at 09:00 CEST" in page for day in ("Monday 29", "Tuesday 30", "Wednesday 31")
    )
    assert run_page in page
    assert "chose Run now. It was posted in the room." in story
    assert "<img src=x" not in page + story + console.get("/admin/inbox/schedule/").text


def test_a_single_time_is_typed_and_shown_in_the_schedules_zone(console, bot):
    fields = {"room": "ops", "text": "Hello", "at": "2027-03-28T02:30", "timezone": "Asia/Tokyo"}
    console.save(ADD_SCHEDULE, deployment=bot.id, **fields)
    page = page_of(Schedule.objects.get())
    assert console.values(page)["at"] == "2027-03-28T02:30"

    console.save(page, name="Renamed")
    assert Schedule.objects.get().due_at.isoformat() == "2027-03-27T17:30:00+00:00"
    console.save(page, timezone="UTC")
    assert Schedule.objects.get().due_at.isoformat() == "2027-03-28T02:30:00+00:00"


@pytest.mark.parametrize(
    ("page", "model", "name"),
    [
        (ADD_SCHEDULE, Schedule, "text"),
        (ADD_SCHEDULE, Schedule, "instruction"),
        (ADD_HOOK, EventHook, "instruction"),
    ],
)
def test_a_browsers_line_breaks_are_not_stored(console, bot, page, model, name):
    console.save(page, deployment=bot.id, room="ops", cron="0 9 * * *", **{name: "One\r\nTwo"})

    assert getattr(model.objects.get(), name) == "One\nTwo"


def test_a_refusal_stands_beside_its_field(console, bot):
    refused = console.submit(ADD_SCHEDULE, deployment=bot.id, room="ops", text="Hello", cron="0 9 31 4 *")

    assert "never fire" in errors(refused)["cron"]


@pytest.mark.parametrize(
    ("page", "fields"),
    [(ADD_SCHEDULE, {"text": "Hi", "cron": "0 9 * * *"}), (ADD_HOOK, {"instruction": "Hi"})],
)
def test_a_rooms_title_is_refused_with_its_id(console, bot, page, fields):
    bot.send("hello", room="r-17", room_title="Équipe Ops")
    bot.send("hello", room="lobby", room_title="Lobby")

    refused = console.submit(page, deployment=bot.id, room="équipe ops", **fields)

    assert "Its ID is r-17" in errors(refused)["room"]
    for room in ("r-17", "lobby", "never-seen"):
        console.save(page, deployment=bot.id, room=room, **fields)


def test_a_hook_shows_its_secret_once_and_each_event_has_a_page(console, bot, worker, model):
    page = console.save(ADD_HOOK, deployment=bot.id, room="ops", instruction="Say what broke.").url
    hook = EventHook.objects.get()
    assert [hook.secret in console.get(page).text for _ in range(2)] == [True, False]
    model.script.append("The disk is full.")

    for number in range(2):
        headers = {"authorization": f"Bearer {hook.secret}"}
        body = {"alert": HOSTILE, "number": number}
        Client().post(f"/api/v1/event-hooks/{hook.pk}/trigger", body, "application/json", headers=headers)
    worker.later(3)

    event_page = f"/admin/runs/{Run.objects.first().pk}/"
    story = console.get(event_page).text
    assert event_page in console.get(page).text
    assert all(
        fact in story for fact in ("The disk is full.", "shared its Turn with 1 other", "with no tools")
    )
    assert "<img src=x" not in story


def test_a_viewer_sees_a_schedule_and_cannot_run_it(console, bot):
    console.save(ADD_SCHEDULE, deployment=bot.id, room="ops", text="Hello", cron="0 9 * * *")
    viewer, schedule = Console(member_of("Viewers")), Schedule.objects.get()

    assert "Run now" not in viewer.get(page_of(schedule)).text
    assert viewer.post(page_of(schedule, "run")).status_code == 403


@pytest.mark.parametrize("kind", ["schedule", "eventhook"])
def test_each_text_with_a_limit_has_the_counter_that_the_script_fills(admin_client, kind):
    page = admin_client.get(f"/admin/inbox/{kind}/add/").text
    assert page.count("ab-counter") == page.count("data-limit") > 0
