"""The Bot Inbox as a projection."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from inbox.models import Admission, Channel, ChannelPlacement, SourceEvent
from tests.factories import UserFactory
from tests.fakes.model import call
from tests.inbox.support import REFUSED, edit_agent, item, refusal, states

pytestmark = pytest.mark.store


def inbox_url(bot):
    return f"/api/v1/agents/{bot.agent_id}/inbox"


@pytest.fixture
def team(make_bot):
    return [
        make_bot({"name": name, "team": "crew"}, {"shared_scope": "office"}, name=name)
        for name in ("nova", "orion")
    ]


def test_an_item_is_pending_until_it_enters_a_turn_and_handled_when_that_ends(bot, worker, mid_turn):
    during = []
    mid_turn(lambda: during.extend(bot.inbox()), "Hello.")

    bot.post("hi")
    [before] = bot.inbox()
    worker.drain()

    [after] = bot.inbox()
    assert [each["state"] for each in (before, *during, after)] == ["pending", "processing", "handled"]
    assert before["observed_at"] is None
    assert after["observed_at"] == during[0]["observed_at"] is not None


def test_each_state_can_be_listed_alone(bot, model, worker, mid_turn):
    model.script.extend(
        ["Done.", call("inbox_ignore"), "", REFUSED, call("ask_user", questions=[{"title": "?"}])]
    )
    for state in ("handled", "ignored", "needs_repair", "processing"):
        bot.send(state, sender=state)
    bot.send("pending", room="ops")

    for state in ("pending", "processing", "handled", "ignored", "needs_repair"):
        assert states(bot, state=state) == {state: state}


def test_silence_is_handled_and_delivers_nothing(bot, model):
    model.script.extend(["NO_REPLY"] * 2)

    assert bot.send("thanks").outcome == "silent"
    assert (states(bot), bot.received) == ({"thanks": "handled"}, [])


def test_an_item_points_at_its_event_channel_and_message(bot):
    message = bot.send("hi", room="ops")

    [found] = bot.inbox()
    assert (
        found["source_event_id"],
        found["channel_id"],
        found["message_id"],
        found["source_available"],
    ) == (
        message.event_id,
        message.channel_id,
        message.pk,
        True,
    )


def test_the_summary_is_read_from_the_event_and_not_from_a_copy(bot):
    message = bot.send("first words", room="ops")

    SourceEvent.objects.filter(pk=message.event_id).update(text="other\nwords " * 100)

    [found] = bot.inbox()
    assert found["summary"] == ("other words " * 100)[:199] + "…"


def test_reading_writes_nothing(bot, api):
    bot.send("hi", room="ops")

    with CaptureQueriesContext(connection) as queries:
        [found] = bot.inbox()
        api.get(f"/api/v1/admissions/{found['id']}")

    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert bot.inbox() == [found]


def test_a_page_costs_the_same_queries_whatever_it_holds(bot):
    def cost():
        with CaptureQueriesContext(connection) as queries:
            bot.inbox()
        return len(queries)

    bot.send("one", room="ops")
    alone = cost()
    for number in range(10):
        bot.send("more", room=f"room{number}")

    assert cost() == alone


def test_pages_follow_creation_time_then_id_and_miss_nothing_as_more_arrives(bot, api):
    events = [bot.send(str(number), room="ops").event_id for number in range(5)]
    now = timezone.now()
    Admission.objects.update(event_created_at=now - timedelta(hours=1))
    Admission.objects.filter(event=events[1]).update(event_created_at=now)

    seen, url = [], f"{inbox_url(bot)}?limit=2"
    while url:
        page = api.get(url).json()
        seen += [each["summary"] for each in page["results"]]
        url = page["next"]
        bot.send("newer", room="ops")

    assert seen == ["1", "4", "3", "2", "0"]


def test_a_cursor_is_refused_for_another_agent(team, api):
    nova, orion = team
    for text in "ab":
        nova.send(text, room="ops")
    following = api.get(inbox_url(nova), {"limit": 1}).json()["next"]

    assert refusal(api.get(following.replace(nova.agent_id, orion.agent_id))) == (400, "INVALID_CURSOR")
    assert orion.inbox() == []


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ({"cursor": "nonsense"}, "INVALID_CURSOR"),
        ({"state": "observed"}, "INVALID_REQUEST"),
        ({"limit": 0}, "INVALID_REQUEST"),
    ],
)
def test_a_bad_query_is_refused(bot, api, query, code):
    assert refusal(api.get(inbox_url(bot), query)) == (400, code)


def test_the_inbox_needs_its_permission(bot, api_for):
    assert api_for(UserFactory()).get(inbox_url(bot)).status_code == 403


@pytest.mark.parametrize("gone", ["channel", "deployment", "recalled"])
def test_an_item_outlives_its_source_with_navigation_off(bot, api, gone):
    bot.send("hi", message_id="first")

    if gone == "channel":
        Channel.objects.all().delete()
    elif gone == "deployment":
        assert api.delete(bot.url).status_code == 204
    else:
        bot.send(recall="first")

    found = item(bot, "(removed)" if gone == "recalled" else "hi")
    assert (found["state"], found["source_available"]) == ("handled", False)
    assert found["channel_id"] is found["message_id"] is None


def test_one_event_is_admitted_to_each_teammate_independently(team):
    nova, orion = team

    nova.send("status?", message_id="same", room="ops", mention=True)
    orion.send("status?", message_id="same", room="ops")

    mine, theirs = item(nova, "status?"), item(orion, "status?")
    assert mine["source_event_id"] == theirs["source_event_id"]
    assert (mine["state"], theirs["state"]) == ("handled", "pending")


def test_agents_of_different_teams_share_no_event(make_bot):
    bots = [make_bot({"team": name}, {"shared_scope": "office"}, name=name) for name in ("red", "blue")]

    assert len({bot.send("hi", message_id="same", room="ops").event_id for bot in bots}) == 2


def test_an_archived_agent_is_not_admitted_but_the_event_and_placement_commit(team, api, model):
    nova, orion = team
    nova.send("before", room="ops")
    edit_agent(api, nova, archived=True)

    message = nova.send("after", message_id="same", room="ops", mention=True)

    assert (message.reason_code, model.requests) == ("agent_archived", [])
    assert ChannelPlacement.objects.get(event=message.event_id).key == "same"
    orion.send("after", message_id="same", room="ops", mention=True)
    assert item(orion, "after")["source_event_id"] == message.event_id
    assert (states(nova), states(orion)) == ({"before": "pending"}, {"after": "handled"})


def test_ignoring_changes_only_this_agents_item(team, model):
    nova, orion = team
    model.script.extend([call("inbox_ignore"), ""])
    orion.send("spam", message_id="same", room="ops")

    nova.send("spam", message_id="same", room="ops", mention=True)

    assert (states(nova), states(orion)) == ({"spam": "ignored"}, {"spam": "pending"})
    assert (nova.message("same").outcome, orion.message("same").outcome) == ("silent", "context")
    assert nova.message("same").text == "spam"


def test_handling_a_message_writes_nothing_to_the_agents_notes(bot, api):
    before = api.get(f"/api/v1/agents/{bot.agent_id}").json()

    bot.send("Remember that the door code changed.")

    assert api.get(f"/api/v1/agents/{bot.agent_id}").json() == before
