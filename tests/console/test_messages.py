import html
import re
import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from astrabox.seams.chat_policy import ChatPolicy
from channels_app.console.watch import listing
from channels_app.console.watch.urls import urlpatterns
from channels_app.models import Delivery
from inbox.models import Message
from tests.console.watching import member_of, shown
from tests.fakes.model import Say, call, verdict

pytestmark = pytest.mark.store

LISTS = ["messages", "deliveries", "admissions", "sessions", "assignments"]
FOR_OPERATORS = {
    f"console_{name}"
    for name in (
        *("room_add", "room_change", "room_delete", "answer", "mark", "resend", "retry", "dismiss", "apply"),
        *("approve", "dismiss_delivery", "resume", "vote", "correct", "accept", "approve_answer"),
    )
} | {"inbox_memory_delete", *(f"deployments_savedanswer_{verb}" for verb in ("add", "change", "delete"))}


@pytest.fixture
def operator(db):
    return member_of("Operators")


def listed(client, **query):
    return [
        int(pk) for pk in re.findall(r'/admin/messages/(\d+)/"', shown(client, "/admin/messages/", **query))
    ]


def address_of(route):
    samples = {"IntConverter": 1, "UUIDConverter": uuid.uuid4()}
    arguments = {name: samples[type(kind).__name__] for name, kind in route.pattern.converters.items()}
    return reverse(f"admin:{route.name}", kwargs=arguments)


def test_every_route_checks_the_login_and_a_permission(client, db):
    nobody, viewer = member_of(None), member_of("Viewers")
    for route in urlpatterns:
        url = address_of(route)
        assert client.post(url).url.startswith("/admin/login/"), url
        assert (nobody.get(url).status_code, nobody.post(url).status_code) == (403, 403), url
        assert (viewer.post(url).status_code == 403) is (route.name in FOR_OPERATORS), url


def test_an_action_needs_a_post_with_its_token(bot, operator):
    url = f"/admin/messages/{bot.send('chatter', room='ops').pk}/answer/"
    assert operator.get(url).status_code == 405
    operator.handler.enforce_csrf_checks = True
    assert operator.post(url).status_code == 403


def test_messages_are_searched_and_filtered(bot, make_bot, operator):
    chatter, asked = bot.send("lunch at 100%?", room="ops").pk, bot.send("Lunch menu", sender="bob").pk
    elsewhere = make_bot().send("dinner").pk
    assert listed(operator) == [elsewhere, asked, chatter]
    assert listed(operator, q="LUNCH") == listed(operator, deployment=bot.id) == [asked, chatter]
    assert listed(operator, q="%") == listed(operator, outcome__exact="context") == [chatter]
    assert (
        listed(operator, q="bob")
        == listed(operator, q="lunch", reason_code__exact="direct_message")
        == [asked]
    )


@pytest.mark.parametrize(
    "query", [{"outcome__exact": "x"}, {"deployment": "x"}, {"before": 2**70}, {"q": "\0"}]
)
def test_a_bad_filter_is_named(operator, query):
    assert f'<p class="ab-note bad">{next(iter(query))}: ' in shown(operator, "/admin/messages/", **query)


def test_text_that_is_still_hidden_is_neither_shown_nor_found(make_bot, install, operator):
    class Screening(ChatPolicy):
        name = "screening"

        def sender(self, *arguments, **named):
            raise AssertionError("No worker runs in this test.")

    bot = make_bot(chat_policy=install(Screening()).name)
    message = Message.objects.get(pk=bot.post("confidential", room="ops").json()["id"])
    assert message.event.text == "confidential"
    assert (listed(operator), listed(operator, q="confidential")) == ([message.pk], [])
    pages = ["messages", "admissions", f"messages/{message.pk}", f"chat/messages/{message.pk}"]
    for page in [*pages, f"chat/agents/{bot.agent_id}"]:
        assert "confidential" not in shown(operator, f"/admin/{page}/")


@pytest.mark.parametrize("query", ["", "?q=needle"])
def test_paging_misses_nothing_however_the_windows_fall(bot, operator, monkeypatch, query):
    monkeypatch.setattr(listing, "PAGE", 2)
    monkeypatch.setattr(listing, "WINDOW", 3)
    texts = ["needle", "hay", "hay", "hay", "needle", "needle", "needle", "hay", "hay", "hay"]
    sent = [(bot.send(text, room="ops").pk, text) for text in texts]
    found, following = [], [query]
    while following:
        page = shown(operator, "/admin/messages/" + html.unescape(following[0]))
        found += map(int, re.findall(r'/admin/messages/(\d+)/"', page))
        following = re.findall(r'href="([^"]*)">(?:Older|Search older)', page)
    assert found == [pk for pk, text in sent[::-1] if text == "needle" or not query]


def test_a_search_stops_at_its_window_and_says_so(bot, operator, monkeypatch):
    monkeypatch.setattr(listing, "WINDOW", 2)
    for text in ("needle", "hay", "hay"):
        bot.send(text, room="ops")
    assert listed(operator, q="needle") == []
    assert "Search older" in shown(operator, "/admin/messages/", q="needle")


def test_lists_count_nothing_and_take_no_more_queries_for_more_rows(make_bot, operator, model):
    def queries_after(bots):
        for _ in range(bots):
            model.script.extend([call("assignment_start", title="t", brief="b"), Say(status=400)])
            make_bot().send("go")
        asked = {}
        for name in LISTS:
            with CaptureQueriesContext(connection) as queries:
                assert "<tbody>" in shown(operator, f"/admin/{name}/")
            asked[name] = len(queries)
            assert not [query for query in queries if "COUNT(" in query["sql"]]
        return asked

    assert queries_after(1) == queries_after(3)


def test_the_story_is_told_in_order(make_bot, operator, model, receiver, worker):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(verdict(True, "It asks for help."))
    model.script.extend([call("assignment_inspect"), "Here you go."])
    receiver.fail(503)
    message = bot.send("can anyone help?", room="ops")
    worker.later(5)
    page = shown(operator, f"/admin/messages/{message.pk}/").partition('id="chapters"')[2]
    told = [
        "Received and stored",
        "The sender is a member.",
        "The policy is proactive",
        "It asks for help.",
        "22 tokens in, 14 out",
        "assignment_inspect",
        "Here you go.",
        "503",
        "Delivered.",
        Delivery.objects.get().receipts[0],
    ]
    assert sorted(told, key=page.index) == told


@pytest.mark.parametrize("access_mode", ["open", "rules"])
def test_the_page_gives_the_chat_id_that_a_rule_asks_for(make_bot, operator, access_mode):
    message = make_bot(access_mode=access_mode).send("hi", room="C042", room_title="Operations")
    assert ">C042<" in shown(operator, f"/admin/messages/{message.pk}/")


def test_the_story_says_when_a_reply_had_nowhere_to_go(bot, make_bot, operator):
    sent = [each.send("hi") for each in (bot, make_bot(channel_config={"callback_url": ""}))]
    pages = [shown(operator, f"/admin/messages/{message.pk}/") for message in sent]
    assert ["The reply was not sent" in page for page in pages] == [False, True]


def test_answer_it_now_runs_once_unless_asked_again(bot, operator, worker):
    url = f"/admin/messages/{bot.send('chatter', room='ops').pk}/answer/"
    operator.post(url)
    worker.drain()
    assert "It has already run." in operator.post(url, follow=True).text
    assert len(bot.replies) == 1
    operator.post(url, {"force": 1})
    worker.drain()
    assert len(bot.replies) == 2


@pytest.mark.parametrize(
    ("mention", "button", "mark"),
    [(True, "Right", True), (True, "Wrong", False), (False, "Right", False), (False, "Wrong", True)],
)
def test_right_and_wrong_are_relative_to_the_decision(bot, operator, mention, button, mark):
    url = f"/admin/messages/{bot.send('hello', room='ops', mention=mention).pk}/"
    operator.post(
        f"{url}mark/", {"should_answer": re.search(rf'value="(\w+)">{button}', shown(operator, url))[1]}
    )
    assert Message.objects.get().should_answer is mark
    assert f'aria-pressed="true">{button}' in shown(operator, url)
    operator.post(f"{url}mark/", {"should_answer": ""})
    assert Message.objects.get().should_answer is None


def test_a_failed_delivery_is_listed_and_resent(bot, operator, receiver, worker):
    bot.send("fine")
    receiver.fail(404)
    bot.send("lost")
    page = shown(operator, "/admin/deliveries/", state__exact="failed")
    (resend,) = re.findall(r"/admin/deliveries/\d+/resend/", page)
    assert page.count('class="record"') == 1
    operator.post(resend)
    worker.drain()
    assert len(bot.replies) == 2
    assert "It has been delivered." in operator.post(resend, follow=True).text
