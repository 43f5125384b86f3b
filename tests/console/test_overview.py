from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from channels_app.console.overview import figures
from channels_app.console.overview.charts import Chart, Series, as_count
from channels_app.models import Delivery
from inbox.models import Message
from tests.console.forms import Console
from tests.factories import UserFactory
from tests.fakes.model import Say

pytestmark = pytest.mark.store


@pytest.fixture
def overview(admin):
    return lambda span="day": Console(admin).get("/admin/", {"span": span}).context


def totals(chart):
    return {series.label: sum(series.values) for series in chart.series if any(series.values)}


def test_an_empty_install_is_welcomed(overview):
    page = overview("nonsense")
    assert (page["is_new"], page["concerns"], page["outcome_chart"].top) == (True, [], 0)


def test_messages_tokens_and_latency_are_counted_in_their_period(overview, bot):
    answered, _, old = bot.send("hello"), bot.send("chatter", room="ops"), bot.send("more", room="ops")
    Message.objects.filter(pk=old.pk).update(received_at=timezone.now() - timedelta(days=3))
    Delivery.objects.update(delivered_at=answered.received_at + timedelta(seconds=2.5))
    page = overview()
    assert totals(page["outcome_chart"]) == {"Answered": 1, "Only listened": 1}
    assert [tile.value for tile in page["tiles"]] == ["2", "1", "2.5 s", "18", "—"]
    assert totals(page["charts"][1]) == {"Input": 11, "Output": 7}
    assert not page["is_new"]
    assert overview("week")["outcome_chart"].series[2].values == [0, 0, 0, 1, 0, 0, 1]


def test_only_the_newest_messages_are_read_and_the_page_says_so(overview, bot, monkeypatch):
    monkeypatch.setattr(figures, "MESSAGES_READ", 2)
    for _ in range(2):
        bot.send("chatter", room="ops")
    assert overview()["tiles"][0].value == "2"
    bot.send("chatter", room="ops")
    assert overview()["tiles"][0].value == "2+"
    assert overview()["outcome_chart"].note == "Only the newest 2 are counted."


def test_what_needs_a_person_is_listed_with_a_link_that_opens(overview, admin, bot, model):
    model.script.append(Say(status=401))
    bot.send("this Turn fails")
    for state in ("failed", "held", "held"):
        Delivery.objects.create(deployment=bot.deployment, state=state, reply_context={})
    concerns = overview()["concerns"]
    assert [(concern.title, concern.badge) for concern in concerns] == [
        ("Failed deliveries", "1"),
        ("Held deliveries", "2"),
        ("Inbox items that need repair", "1"),
    ]
    assert [Console(admin).get(concern.url).status_code for concern in concerns] == [200] * 3


def test_someone_who_may_not_read_messages_sees_no_figures(bot):
    Delivery.objects.create(deployment=bot.deployment, state="failed", reply_context={})
    user = UserFactory(is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_team"))
    page = Console(user).get("/admin/").context
    assert ("tiles" in page, page["concerns"]) == (False, [])


def test_stacked_bars_stand_on_each_other_under_a_round_top():
    chart = Chart("", "", ["a", "b"], [Series("x", "", [10, 0], ""), Series("y", "", [20, 4], "")], as_count)
    assert chart.scale == ["40", "20", "0"]
    assert [(bar.y, bar.height) for bar in chart.bars()] == [(75, 25), (25, 50), (90, 10)]
