import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from astrabox.common import limits
from channels_app.adapters.console.inbound import mentioned
from channels_app.console.watch import timeline
from channels_app.console.watch.markup import render_markdown
from channels_app.models import Delivery, Room
from deployments.models import Deployment, Team
from inbox.models import Attachment, Message, Question, SourceEvent, Turn
from tests.console.watching import FRAGMENT, member_of, shown
from tests.factories import AgentFactory
from tests.fakes.model import Say, call


@pytest.fixture
def operator(db):
    return member_of("Operators")


@pytest.fixture
def dm(db, model):
    return f"/admin/chat/agents/{AgentFactory(name='Nova').pk}/"


@pytest.fixture
def say(operator, worker):
    def send(url, text="", client=operator, **fields):
        response = client.post(url, {"text": text, **fields}, headers=FRAGMENT)
        worker.drain()
        return response

    return send


def timeline_in(client, url):
    return client.get(url, headers=FRAGMENT).text


def make_room(client, *agents, title="Ops"):
    return client.post("/admin/chat/rooms/new/", {"title": title, "agents": [a.pk for a in agents]}).url


def test_a_dm_goes_through_the_ingress_and_the_outbox(dm, say, operator, model):
    model.script.append("Hello **there**")
    assert say(dm, "hi").status_code == 204
    assert (Message.objects.get().reason_code, Delivery.objects.get().state) == (
        "direct_message",
        "delivered",
    )
    assert "Hello <strong>there</strong>" in shown(operator, dm)


def test_the_deployment_is_made_once_and_only_by_writing(dm, say, operator):
    shown(operator, dm)
    assert not Deployment.objects.exists()
    say(dm, "one")
    say(dm, "two")
    assert Deployment.objects.get().scene == "channel:console"


def test_agents_with_one_name_each_get_a_deployment(dm, say):
    say(dm, "hi")
    assert say(f"/admin/chat/agents/{AgentFactory(name='Nova').pk}/", "hi").status_code == 204
    assert Deployment.objects.count() == 2


def test_the_trigger_route_refuses_even_the_right_secret(dm, say, client):
    say(dm, "hi")
    deployment = Deployment.objects.get()
    url, headers = (
        f"/api/v1/deployments/{deployment.pk}/trigger",
        {"authorization": f"Bearer {deployment.secret}"},
    )
    assert (
        client.post(url, {"text": "x"}, content_type="application/json", headers=headers).status_code == 404
    )
    assert Message.objects.count() == 1


def test_a_dm_is_its_users_own(dm, say, model):
    say(dm, "my secret", files=SimpleUploadedFile("mine.txt", b"x"))
    other, first = member_of("Administrators"), Message.objects.get()
    say(dm, "and mine", client=other)
    assert "my secret" not in timeline_in(other, f"{dm}?at={first.pk}") + model.requests[-1].prompt
    assert other.get(f"/admin/chat/messages/{first.pk}/").url == f"/admin/messages/{first.pk}/"
    assert other.get(f"/admin/chat/files/{Attachment.objects.get().pk}/").status_code == 404


def test_nobody_answers_a_question_in_anothers_dm(dm, say, model):
    model.script.append(call("ask_user", questions=[{"title": "Sure?", "choices": ["yes", "no"]}]))
    say(dm, "go")
    assert say(dm, "1", client=member_of("Operators"), question=Delivery.objects.get().pk).status_code == 404
    assert Question.objects.get().state == "open"


@pytest.mark.parametrize(
    ("question", "given", "answer"),
    [
        ({}, {"text": "blue"}, "blue"),
        ({"choices": ["red"], "free_text": True}, {"text": "blue"}, "blue"),
        ({"choices": ["red", "green", "blue"], "multi_select": True}, {"numbers": [1, 3]}, "red, blue"),
        (
            {"choices": ["red", "green"], "multi_select": True, "free_text": True},
            {"numbers": [1], "text": "2"},
            "red; 2",
        ),
    ],
)
def test_a_question_without_buttons_is_answered_from_its_card(
    dm, say, operator, model, question, given, answer
):
    model.script.append(call("ask_user", questions=[{"title": "Which?", **question}]))
    say(dm, "go")
    assert f'name="{next(iter(given))}"' in timeline_in(operator, dm)
    say(dm, question=Delivery.objects.get().pk, **given)
    assert f'<b class="ab-strong">{answer}</b>' in timeline_in(operator, dm)


def test_one_number_typed_in_a_room_answers_neither_of_two_agents(say, operator, model):
    room = make_room(operator, AgentFactory(name="Ada"), AgentFactory(name="Bo"))
    model.script.extend([call("ask_user", questions=[{"title": "Sure?", "choices": ["yes", "no"]}])] * 2)
    say(room, "@Ada @Bo go")
    say(room, "1")
    assert "More than one question is waiting" in timeline_in(operator, room)
    say(room, "@Bo 1")
    assert dict(Question.objects.values_list("turn__agent__name", "state")) == {
        "Ada": "open",
        "Bo": "answered",
    }


def test_a_number_in_the_chat_is_shown_with_the_choice_that_it_picked(say, dm, operator, model):
    asked = {"title": "How many?", "choices": ["2", "3", "5"], "multi_select": True}
    model.script.append(call("ask_user", questions=[asked]))
    say(dm, "go")
    card = Delivery.objects.get()

    say(dm, question=card.pk, numbers=[card.load_interaction().choices[1].number])

    assert ">Chose 3<" in shown(operator, dm)


def test_stop_reaches_only_its_own_turn_and_acts_once(say, operator, model):
    room = make_room(operator, AgentFactory(name="Ada"), AgentFactory(name="Bo"))
    model.script.extend([Say(status=503)] * 2)
    say(room, "@Ada @Bo go")
    stopped = Turn.objects.get(agent__name="Ada")
    assert say(room, stop=stopped.pk, client=member_of("Viewers")).status_code == 403
    assert [say(room, stop=stopped.pk).status_code for _ in range(2)] == [204, 204]
    assert dict(Turn.objects.values_list("agent__name", "state")) == {"Ada": "stopped", "Bo": "ready"}
    assert [delivery.text for delivery in Delivery.objects.all()] == ["Stopped."]


def test_a_viewer_reads_and_cannot_write(dm, say):
    viewer = member_of("Viewers")
    assert 'id="composer"' not in shown(viewer, dm)
    assert say(dm, "hi", client=viewer).status_code == 403
    assert not Deployment.objects.exists()


def test_in_a_room_the_mentioned_agent_answers_and_a_teammate_sees_it(say, operator, model):
    team = Team.objects.create(name="crew")
    room = make_room(operator, AgentFactory(name="Ada", team=team), AgentFactory(name="Bo Lee", team=team))
    model.script.extend(["from Ada", "from Bo"])
    say(room, "chatter")
    say(room, "@ada hello")
    say(room, "@Bo Lee, and you?")
    assert len(model.requests) == 2
    assert "from Ada" in model.requests[1].prompt
    assert SourceEvent.objects.filter(kind="person").count() == 3
    page = shown(member_of("Viewers"), room)
    assert [page.count(text) for text in ("chatter", "from Ada", "from Bo", "Bot Inbox")] == [1, 1, 1, 0]


def test_a_closed_room_keeps_its_messages(say, operator, model):
    room = make_room(operator, AgentFactory())
    say(room, "for the record")
    operator.post(f"{room}close/")
    assert not Room.objects.exists()
    assert "for the record" in shown(operator, f"/admin/chat/messages/{Message.objects.get().pk}/")


def test_a_room_needs_an_agent(operator):
    assert "Choose at least one Agent." in operator.post("/admin/chat/rooms/new/", {"title": "x"}).text


@pytest.mark.parametrize(
    ("text", "expected"),
    [("@ADA?", True), ("@adam", False), ("@ada-2", False), ("me@ada", False), ("ada", False)],
)
def test_a_mention_is_the_whole_name(text, expected):
    assert bool(mentioned(text, ["Ada"])) is expected


@pytest.mark.parametrize(
    ("text", "addressed"),
    [("@ada eu?", {"Ada EU"}), ("@Ada Europe?", {"Ada"}), ("@Ada EU and @Ada", {"Ada", "Ada EU"})],
)
def test_a_longer_name_does_not_address_the_agent_whose_name_begins_it(say, operator, model, text, addressed):
    say(make_room(operator, AgentFactory(name="Ada"), AgentFactory(name="Ada EU")), text)
    mentioned = Message.objects.filter(reason_code="mention")
    assert set(mentioned.values_list("deployment__agent__name", flat=True)) == addressed


def test_a_file_reaches_the_model_and_comes_back_only_as_a_download(dm, say, operator, model):
    say(dm, files=SimpleUploadedFile("page.html", b"<b>figures</b>", "text/html"))
    assert "figures" in model.requests[0].prompt
    response = operator.get(f"/admin/chat/files/{Attachment.objects.get().pk}/")
    assert response.getvalue() == b"<b>figures</b>"
    assert response["content-type"] == "application/octet-stream"
    assert response["content-disposition"].startswith("attachment")


def test_a_file_that_no_agent_fetched_can_be_downloaded(say, operator, model):
    say(make_room(operator, AgentFactory()), files=SimpleUploadedFile("a.bin", b"\x00,\xff"))
    assert operator.get(f"/admin/chat/files/{Attachment.objects.get().pk}/").getvalue() == b"\x00,\xff"


def test_a_refused_message_names_the_cause(dm, say):
    files = [SimpleUploadedFile(f"{n}.txt", b"x") for n in range(limits.FILES_PER_MESSAGE + 1)]
    assert say(dm, "  ").json()["code"] == "EMPTY_MESSAGE"
    assert say(dm, "hi", files=files).json()["code"] == "TOO_MANY_FILES"
    say(dm, "hi")
    Deployment.objects.update(enabled=False)
    assert say(dm, "again").json()["code"] == "DEPLOYMENT_DISABLED"
    assert Message.objects.count() == 1


def test_paging_back_shows_each_message_and_reply_once(say, operator, model, monkeypatch):
    monkeypatch.setattr(timeline, "PAGE", 2)
    url = make_room(operator, AgentFactory(name="ada"), AgentFactory())
    for number in range(5):
        model.script.append(f"reply-{number}")
        say(url, f"@ada said-{number}")
    seen, earlier = [], [url]
    while earlier:
        html = timeline_in(operator, earlier[0])
        seen = re.findall(r"(?:said|reply)-\d(?=</p>)", html) + seen
        earlier = re.findall(r'id="earlier" href="(.*?)"', html)
    assert seen == [f"{kind}-{number}" for number in range(5) for kind in ("said", "reply")]


def test_a_longer_chat_takes_no_more_queries(dm, say, operator, model):
    def queries_after(exchanges):
        for _ in range(exchanges):
            model.script.extend([call("assignment_inspect"), "done"])
            say(dm, "hi", files=SimpleUploadedFile("a.txt", b"x"))
        with CaptureQueriesContext(connection) as queries:
            shown(operator, dm)
        return len(queries)

    assert queries_after(1) == queries_after(4)


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)>",
        "[x](javascript:alert(1))",
        "[x](data:image/png;base64,AA)",
        "[x](/admin/logout/)",
        '```"><script>\nx\n```',
    ],
)
def test_markdown_makes_no_markup_of_its_own(text):
    assert set(re.findall(r"<(\w+)", render_markdown(text))) <= {"p", "pre", "code"}


def test_a_markdown_image_is_only_a_link():
    html = render_markdown("![chart](https://example.com/a.png)")
    assert "<img" not in html
    assert 'href="https://example.com/a.png" target="_blank" rel="noopener noreferrer nofollow"' in html
