"""Replies that did not get through, work that is retried, and finding either."""

import re

import pytest

from channels_app.models import Delivery
from tests.console.forms import Console
from tests.console.watching import shown
from tests.fakes.model import Say


@pytest.fixture
def console(admin):
    return Console(admin)


def concerns(console):
    return {each.title: each for each in console.get("/admin/").context["concerns"]}


def counted(console):
    chart = console.get("/admin/").context["outcome_chart"]
    return {series.label: sum(series.values) for series in chart.series if any(series.values)}


def listed(console, **query):
    return [int(pk) for pk in re.findall(r'/messages/(\d+)/"', shown(console, "/admin/messages/", **query))]


@pytest.mark.parametrize("status", [403, 500])
def test_a_reply_that_did_not_arrive_is_shown_as_not_delivered(bot, receiver, console, worker, status):
    fine = bot.send("hello", sender="bob")
    receiver.fail(status)
    lost = bot.send("hello")

    assert counted(console) == {"Answered": 1, "Not delivered": 1}
    assert listed(console, outcome__exact="not_delivered") == [lost.pk]
    assert listed(console, outcome__exact="answered") == [fine.pk]
    for page in ("messages/", f"messages/{lost.pk}/", f"chat/messages/{lost.pk}/"):
        assert '<span class="ab-badge bad">Not delivered</span>' in shown(console, f"/admin/{page}")
    assert list(concerns(console)) == [
        "Failed deliveries" if status == 403 else "Replies that are not delivered yet"
    ]

    console.post(f"/admin/deliveries/{Delivery.objects.latest('pk').pk}/resend/")
    worker.drain()
    assert (counted(console), concerns(console)) == ({"Answered": 2}, {})


def test_dismissing_from_the_list_clears_the_warning(bot, receiver, console):
    receiver.fail(403)
    bot.send("hello")
    [url] = re.findall(r'formaction="([^"]+)">Dismiss', shown(console, "/admin/deliveries/"))
    console.post(url)
    assert (concerns(console), counted(console)) == ({}, {"Not delivered": 1})
    assert ">Dismiss<" not in shown(console, "/admin/deliveries/")


@pytest.mark.store
def test_retrying_work_is_counted_with_its_age(make_bot, model, console, api, worker):
    bot = make_bot(attention_policy="proactive")
    model.respond = lambda request: Say(status=503)
    bot.send("first")
    bot.send("second")
    bot.send("can anybody help with this?", room="ops")
    worker.later(30)

    gauges = dict(re.findall(r"^astrabox_(work_retrying\S+) (\S+)", api.get("/metrics").text, re.MULTILINE))
    for kind in ("turn", "queued", "decision"):
        assert float(gauges[f'work_retrying{{kind="{kind}"}}']) == 1
        assert float(gauges[f'work_retrying_seconds{{kind="{kind}"}}']) >= 30
    found = concerns(console).values()
    assert [(each.badge, "The oldest has waited" in each.detail) for each in found] == [("1", True)] * 3
    assert [console.get(each.url).status_code for each in found] == [200] * 3


def test_a_webhook_with_no_callback_shows_its_replies(make_bot, model, console):
    bot = make_bot()
    bot.edit(channel_config={"callback_url": None})
    model.script.append("Only **the API** has this.")
    message = bot.send("hello")
    assert not Delivery.objects.exists()
    assert "Only <strong>the API</strong> has this." in shown(console, f"/admin/chat/messages/{message.pk}/")
    assert counted(console) == {"Answered": 1}


@pytest.mark.store
def test_the_tokens_of_every_paid_call_are_counted_but_trials_spend_no_token_budget(
    make_bot, api, model, console, worker
):
    bot = make_bot({"daily_token_budget": 19}, attention_policy="proactive")
    model.verdicts.append(Say("This is no verdict."))
    bot.send("can anybody help with this?", room="ops")
    api.post(f"{bot.url}/explain", {"room": "ops", "text": "can anybody help?"})
    api.post(f"{bot.url}/backtest", {})

    tiles = {tile.label: tile.value for tile in console.get("/admin/").context["tiles"]}
    assert (len(model.judged), tiles["Tokens today"]) == (3, str(3 * 18))
    worker.lose_nudges()  # The judge's retry would spend the rest.
    assert bot.send("hello").outcome == "answered"


@pytest.mark.store
@pytest.mark.parametrize("words", ["ПРИВЕТ", "école (a.b)", "ΟΔΌΣ", "ÅSA", "ŞİFRE", "içerik"])
def test_search_ignores_the_case_of_any_letter(bot, console, words):
    wanted = bot.send("Привет, ÉCOLE (A.B), οδός, şifre, İÇERİK", sender_name="Åsa", room="ops")
    bot.send("école (axb)", room="ops")
    assert listed(console, q=words) == [wanted.pk]


@pytest.mark.store
def test_search_finds_every_id_that_a_messages_page_shows(bot, console, receiver):
    bot.send("other", sender="bob")
    receiver.script.append((200, {}, {"message_id": "receipt-7"}))
    message = bot.send("hello", room="room-9", mention=True)
    [receipt] = Delivery.objects.latest("pk").receipts
    for words in (
        message.pk,
        message,
        message.turn,
        message.turn.session,
        "room-9",
        receipt,
        message.dedup_key,
    ):
        assert listed(console, q=str(words)) == [message.pk], words
    assert listed(console, q="9" * 40) == []


def test_outcomes_have_plain_words_on_screen_only(bot, console, api):
    message = bot.send("chatter", room="ops")
    assert ">Only listened</span>" in shown(console, "/admin/messages/")
    assert api.get(f"{bot.url}/messages/{message.pk}").json()["outcome"] == "context"


def test_the_inbox_keeps_its_filter_when_an_item_is_opened(bot, console):
    bot.send("chatter", room="ops")
    console.post(f"/admin/chat/agents/{bot.agent_id}/", {"text": "in the console"})
    sidebar = shown(console, f"/admin/chat/agents/{bot.agent_id}/", state="pending")
    links = re.findall(r'href="([^"]+)" data-message', sidebar)
    opened = [console.get(link.replace("&amp;", "&"), follow=True) for link in links]
    assert [page.context["inbox"]["state"] for page in opened] == ["pending"] * 2
