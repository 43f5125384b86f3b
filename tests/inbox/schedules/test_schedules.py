"""Schedules, through the API and the worker. It is 08:00 UTC on Friday 26 March 2027."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

import pytest
from django.db import connection

from astrabox.seams.channel import ChannelProvider, ChannelRoomMove
from channels_app.adapters.generic_json.provider import GenericJsonProvider
from inbox.messages import chats
from inbox.models import Conversation, Run, Schedule
from inbox.schedules import firing, times
from tests.fakes.model import Say, call

HOUR, DAY = 3600, 86_400
ONLY_OPS = {"chats": {"ops": {"role": "default", "members": "everyone"}}}
ENDINGS = [lambda api, url: api.delete(url), lambda api, url: api.patch(url, {"enabled": False})]


def runs(api, schedule):
    return api.get(f"/api/v1/schedules/{schedule['id']}/runs").json()["results"]


def outcomes(api, schedule):
    return [(run["outcome"], run["skip_code"]) for run in runs(api, schedule)]


def test_a_text_is_posted_once_at_its_time_with_no_model(api, bot, create, worker, model):
    schedule = create("schedules", text="Stand-up!", at="2027-03-26T10:00", timezone="Europe/Berlin")
    assert schedule["next_at"] == "2027-03-26T09:00:00Z"

    worker.later(HOUR - 30)
    assert bot.replies == []
    worker.later(30)
    worker.later(DAY)

    assert [(body["text"], body["conversation_id"]) for body in bot.received] == [("Stand-up!", "ops")]
    assert outcomes(api, schedule) == [("posted", "")]
    assert api.get(f"/api/v1/schedules/{schedule['id']}").json()["next_at"] is None
    assert model.requests == []


@pytest.mark.store
def test_an_instruction_reads_its_room_and_the_room_sees_the_answer(api, bot, create, worker, model):
    bot.send("the release is on Monday", room="ops")
    bot.send("a secret of another room", room="hr")
    schedule = create("schedules", instruction="Summarise the day.", cron="0 9 * * *")
    model.script += [call("channel_read"), "Release: Monday."]

    worker.later(HOUR)

    assert "Summarise the day." in model.requests[0].last
    assert "the release is on Monday" in model.requests[1].last
    assert "secret" not in model.requests[1].last
    assert (bot.replies, outcomes(api, schedule)) == (["Release: Monday."], [("posted", "")])
    bot.send("which release?", room="ops", mention=True)
    assert "Release: Monday." in model.requests[-1].prompt


def test_an_instruction_is_shown_what_was_said_since_its_last_turn(bot, create, worker, model):
    bot.send("last week's news", room="ops")
    worker.later(2 * DAY)
    model.script += ["Use the script.", "First summary.", "Second summary."]
    bot.send("how do I roll back?", room="ops", mention=True)
    for number in range(12):
        bot.send(f"line {number}.", room="ops")
    bot.send("said in a thread", room="ops", conversation_id="t", thread={"id": "t"})
    bot.send("taken back", room="ops", message_id="oops")
    bot.send(recall="oops")
    bot.send("/correct a guess", room="ops", sender="bob", reply_to=bot.received[0]["message_id"])
    bot.send("a secret", room="hr")
    create("schedules", instruction="Summarise the day.", cron="0 9 * * *")

    worker.later(HOUR)
    first = model.requests[-1].last
    bot.send("the next day", room="ops")
    worker.later(DAY)
    second = model.requests[-1].last

    assert all(text in first for text in ("roll back?", "Use the script.", "line 0.", "said in a thread"))
    assert not any(text in first for text in ("last week", "taken back", "a guess", "a secret"))
    assert "the next day" in second
    assert not any(text in second for text in ("line 11.", "Use the script.", "First summary."))
    bot.send("anything new?", room="ops", mention=True)
    assert "the next day" in model.requests[-1].last


@pytest.mark.parametrize(("context", "shown"), [({}, "M"), ({"from": "all"}, "MS"), ({"thread": False}, "")])
def test_the_rooms_context_rule_applies_to_an_instruction(bot, create, worker, model, context, shown):
    rule = {"role": "default", "members": ["ann"], "context": context}
    bot.edit(access_mode="rules", access={"chats": {"ops": rule}})
    bot.send("from M", room="ops", sender="ann")
    bot.send("from S", room="ops", sender="eve")
    create("schedules", instruction="Summarise the day.", cron="0 9 * * *")

    worker.later(HOUR)

    assert "".join(who for who in "MS" if f"from {who}" in model.requests[0].last) == shown


@pytest.mark.parametrize(("answer", "outcome"), [("", "silent"), (Say(status=401), "failed")])
def test_silence_and_failure_post_nothing_and_are_recorded(api, bot, create, worker, model, answer, outcome):
    schedule = create("schedules", instruction="Anything new?", cron="0 9 * * *")
    model.respond = lambda request: answer or "NO_REPLY"

    worker.later(HOUR)

    assert (bot.received, outcomes(api, schedule)) == ([], [(outcome, "")])


def test_a_question_in_a_scheduled_turn_is_answered_from_the_room(bot, create, worker, model):
    create("schedules", instruction="Ask about lunch.", cron="0 9 * * *")
    model.script += [call("ask_user", questions=[{"title": "Lunch?", "choices": ["Pizza", "Soup"]}])]
    worker.later(HOUR)

    bot.send("2", room="ops")

    assert "Soup" in bot.replies[-1]
    assert len(bot.replies) == 2


def test_workers_that_race_fire_each_schedule_once(transactional_db, bot, create, worker):
    for number in range(10):
        create("schedules", text=str(number), at="2027-03-26T08:00")

    def fire():
        with closing(connection):
            firing.fire_due()

    with ThreadPoolExecutor(4) as workers:
        for done in [workers.submit(fire) for _ in range(4)]:
            done.result()
    worker.later(1)

    assert sorted(bot.replies) == list("0123456789")


@pytest.mark.store
def test_after_an_outage_it_fires_once_or_is_skipped(api, bot, create, worker):
    often = create("schedules", text="often", cron="*/5 * * * *")
    daily = create("schedules", text="daily", cron="0 9 * * *")

    worker.later(3 * DAY + 5 * HOUR)
    worker.later(1)

    assert bot.replies == ["often"]
    assert "stands for every time missed since Friday 26 March" in runs(api, often)[0]["cause"]
    assert outcomes(api, daily) == [("skipped", "stale")]
    assert Schedule.objects.get(pk=daily["id"]).due_at == datetime(2027, 3, 30, 9, tzinfo=UTC)


@pytest.mark.store
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2027-03-27T12:00Z", ["03-28 01:00", "03-29 00:30"]),  # 02:30 does not exist.
        ("2027-10-30T12:00Z", ["10-31 00:30", "11-01 01:30"]),  # 02:30 comes twice.
        ("2027-10-31T01:10Z", ["11-01 01:30", "11-02 01:30"]),  # Asked between the two.
    ],
)
def test_an_hour_that_is_skipped_or_repeated_gives_one_run(after, expected):
    schedule = Schedule(cron="30 2 * * *", timezone="Europe/Berlin")

    found = islice(times.times_after(schedule, datetime.fromisoformat(after)), 2)

    assert [f"{moment:%m-%d %H:%M}" for moment in found] == expected


@pytest.mark.parametrize(
    ("at", "expected"),
    [("2027-03-28T02:30", "2027-03-28T01:00:00Z"), ("2027-10-31T02:30", "2027-10-31T00:30:00Z")],
)
def test_a_single_time_that_is_skipped_or_repeated_runs_as_a_cron_would(create, at, expected):
    assert create("schedules", text="Hello", at=at, timezone="Europe/Berlin")["next_at"] == expected


@pytest.mark.parametrize(
    ("changes", "field", "complaint"),
    [
        ({"cron": "0 9 30 2 *"}, "cron", "never fire"),
        ({"cron": "61 9 * * *"}, "cron", "minute"),
        ({"cron": "0 9 * * SAT-SUN"}, "cron", "write SAT,SUN"),
        ({"cron": "* * * * * *"}, "cron", "five fields"),
        ({"timezone": "Mars/Olympus"}, "timezone", "not a known time zone"),
        ({"room": "hr"}, "room", "serves this chat"),
        ({"instruction": "And this"}, "instruction", "either instruction or text"),
        ({"cron": None}, "at", "either at or cron"),
        ({"cron": None, "at": "2027-03-25T08:00"}, "at", "has passed"),
        ({"cron": None, "at": "0001-01-01T00:00", "timezone": "Asia/Tokyo"}, "at", "has passed"),
        ({"cron": None, "at": "9999-12-31T23:59"}, "at", "years away"),
    ],
)
def test_what_could_never_work_is_refused_on_save(api, bot, changes, field, complaint):
    bot.edit(access=ONLY_OPS)
    fields = {"deployment_id": bot.id, "room": "ops", "text": "Hello", "cron": "0 9 * * *"}

    response = api.post("/api/v1/schedules", fields | changes)

    assert response.status_code == 400
    assert complaint in response.json()["fields"][field][0]
    assert not Conversation.objects.exists()


def test_an_adapter_that_can_only_reply_is_refused_on_save(api, bot, monkeypatch):
    monkeypatch.setattr(GenericJsonProvider, "reach_room", ChannelProvider.reach_room)
    fields = {"deployment_id": bot.id, "room": "ops", "text": "Hello", "cron": "0 9 * * *"}

    assert "cannot reach a room by its ID" in api.post("/api/v1/schedules", fields).json()["message"]


@pytest.mark.parametrize("what", ["text", "instruction"])
def test_a_room_that_is_no_longer_served_gets_nothing(api, bot, create, worker, what):
    schedule = create("schedules", room="hr", cron="0 9 * * *", **{what: "Hello"})
    bot.edit(access=ONLY_OPS)

    worker.later(HOUR)
    bot.edit(access_mode="open")
    worker.later(60)

    assert (bot.received, outcomes(api, schedule)) == ([], [("skipped", "chat_not_served")])


def test_a_spent_budget_skips_an_instruction_but_not_a_text(api, bot, create, worker, model):
    api.patch(f"/api/v1/agents/{bot.agent_id}", {"daily_token_budget": 1})
    bot.send("spend it", room="ops", mention=True)
    summary = create("schedules", instruction="Summarise.", at="2027-03-26T09:00")
    create("schedules", text="Free", at="2027-03-26T09:00")

    worker.later(HOUR)
    worker.later(DAY)

    assert (bot.replies[1:], len(model.requests)) == (["Free"], 1)
    assert outcomes(api, summary) == [("skipped", "token_budget")]


@pytest.mark.store
def test_editing_moves_the_next_time_and_run_now_does_not(api, bot, create, worker):
    url = f"/api/v1/schedules/{create('schedules', text='Hello', cron='0 9 * * *')['id']}"

    assert api.patch(url, {"timezone": "Asia/Tokyo"}).json()["next_at"] == "2027-03-27T00:00:00Z"
    assert api.post(f"{url}/run").status_code == 202
    assert api.get(url).json()["next_at"] == "2027-03-27T00:00:00Z"
    assert api.patch(url, {"enabled": False}).json()["next_at"] is None
    worker.later(DAY)
    assert api.patch(url, {"enabled": True}).json()["next_at"] == "2027-03-28T00:00:00Z"
    assert bot.replies == ["Hello"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_queued_run_ends_with_its_schedule(api, bot, create, worker, ending):
    url = f"/api/v1/schedules/{create('schedules', instruction='Speak.', cron='0 9 * * *')['id']}"
    api.post(f"{url}/run")

    ending(api, url)
    worker.later(10)

    assert bot.received == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_turn_that_waits_for_a_retry_ends_with_its_schedule(api, bot, create, worker, model, ending):
    url = f"/api/v1/schedules/{create('schedules', instruction='Speak.', cron='0 9 * * *')['id']}"
    model.script.append(Say(status=503))
    api.post(f"{url}/run")
    worker.drain()

    ending(api, url)
    worker.later(100)

    assert (bot.received, len(model.requests)) == ([], 1)


def test_a_disabled_deployment_holds_its_schedules(api, bot, create, worker):
    schedule = create("schedules", text="Hello", cron="0 9 * * *")
    bot.edit(enabled=False)
    worker.later(HOUR + 60)
    assert not Run.objects.exists()
    assert api.post(f"/api/v1/schedules/{schedule['id']}/run").status_code == 409

    bot.edit(enabled=True)
    worker.later(1)

    assert bot.replies == ["Hello"]


def test_a_delivery_that_fails_shows_in_the_run(api, create, worker, receiver):
    schedule = create("schedules", text="Hello", cron="0 9 * * *")
    receiver.fail(410)

    worker.later(HOUR)

    assert outcomes(api, schedule) == [("failed", "")]
    assert "410" in runs(api, schedule)[0]["reason"]


@pytest.mark.store
def test_it_follows_a_room_that_moves(bot, create):
    create("schedules", text="Hello", cron="0 9 * * *")

    chats.move_room(bot.deployment, ChannelRoomMove("ops", "new-ops"))

    assert Schedule.objects.get().room == "new-ops"


@pytest.mark.store
def test_one_that_cannot_fire_holds_up_no_other(bot, create, worker):
    broken = create("schedules", text="Broken", cron="30 8 * * *")
    create("schedules", text="Hello", cron="0 9 * * *")
    Schedule.objects.filter(pk=broken["id"]).update(timezone="Gone/Zone")

    worker.later(HOUR)

    assert bot.replies == ["Hello"]


def test_it_reads_the_room_where_that_is_heard_now(bot, create, worker, model):
    create("schedules", instruction="Summarise.", cron="0 9 * * *")
    bot.edit(channel_config=bot.deployment.channel_config | {"shared_scope": "desk"})
    bot.send("the release is on Monday", room="ops")
    bot.send("a private word", sender="ops")
    model.script.append(call("channel_read"))

    worker.later(HOUR)

    assert "the release is on Monday" in bot.replies[-1]
    assert "private" not in bot.replies[-1]
