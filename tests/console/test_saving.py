"""Stale saves and confirmations, on every kind of page."""

import pytest
from django.contrib import admin as django_admin

from channels_app.models import Room
from deployments.admin import stale
from deployments.admin.base import ConsoleAdmin
from deployments.admin.forms import ActionForm
from deployments.models import McpServer, ModelEndpoint
from deployments.users.permissions import make_groups
from tests.console.forms import HOSTILE, Console, errors, form_values, page_of
from tests.factories import AgentFactory, UserFactory


@pytest.fixture
def console(admin):
    make_groups()
    return Console(admin)


@pytest.fixture
def room():
    made = Room.objects.create(title="Ops")
    made.agents.add(AgentFactory())
    return made


@pytest.fixture
def pages(console, make_bot, room):
    deployment = make_bot(access={"chats": {"ops": {"role": "default"}}}).deployment
    return {
        "agent": page_of(deployment.agent),
        "user": page_of(UserFactory()),
        "deployment": page_of(deployment),
        "access": page_of(deployment, "access"),
        "rule": page_of(deployment, "rule") + "?chat=ops",
        "room": f"/admin/chat/rooms/{room.pk}/edit/",
    }


@pytest.fixture
def overtaken(console, monkeypatch):
    """Send `second`, and have `first` saved just after its form was compared with the stored values."""
    compare = stale.catch_up

    def send(url, first, second):
        def compare_and_be_overtaken(form):
            monkeypatch.setattr(stale, "catch_up", compare)
            changes = compare(form)
            console.save(url, **first)
            return changes

        typed = console.values(url) | second
        monkeypatch.setattr(stale, "catch_up", compare_and_be_overtaken)
        return console.post(url, typed)

    return send


def other_changes(response):
    return [(each.label, each.before, each.now) for each in response.context["form"].other_changes]


@pytest.mark.parametrize(
    ("page", "first", "second"),
    [
        ("agent", {"instructions": "Be brief.\r\nBe kind."}, {"name": "Ada"}),
        ("user", {"group": ["Viewers"]}, {"email": "ann@example.org"}),
        ("user", {"is_active": None}, {"email": "ann@example.org"}),
        ("deployment", {"attention_policy": ["all"]}, {"name": "Help"}),
        ("access", {"access_mode": ["open"]}, {"blocked": "eve"}),
        ("rule", {"engage": "all"}, {"turns_per_hour": "5"}),
    ],
)
def test_a_stale_save_is_refused_and_saving_again_keeps_both_edits(console, pages, page, first, second):
    url = pages[page]
    other_tab = console.values(url)
    console.save(url, **first)
    saved_first = console.values(url)

    refused = console.post(url, other_tab | second)
    assert "changed after you opened it" in errors(refused)["__all__"]
    assert len(other_changes(refused)) == 1
    assert all(console.values(url)[name] == saved_first[name] for name in second)

    assert console.post(url, form_values(refused)).status_code == 302
    assert {name: console.values(url).get(name) for name in first | second} == first | second


@pytest.mark.store
@pytest.mark.parametrize(
    ("page", "first", "second"),
    [
        ("agent", {"instructions": "Be brief."}, {"instructions": "Be kind."}),
        ("user", {"email": "ann@example.org"}, {"email": "bob@example.org"}),
        ("user", {"group": ["Viewers"]}, {"group": ["Operators"]}),
        ("rule", {"engage": "all"}, {"turns_per_hour": "5"}),
    ],
)
def test_a_save_that_lands_after_the_comparison_is_not_undone(console, pages, overtaken, page, first, second):
    url = pages[page]
    refused = overtaken(url, first, second)

    assert "changed this at the same time" in refused.text
    assert first.items() <= console.values(url).items()
    assert second.items() <= form_values(refused).items()
    assert len(other_changes(console.post(url, form_values(refused)))) == 1


@pytest.mark.store
def test_a_rooms_agents_are_not_undone_by_a_save_at_the_same_instant(pages, room, overtaken):
    ada, bea, cal = ({"agents": [str(AgentFactory().pk)]} for _ in range(3))

    assert "changed this at the same time" in overtaken(pages["room"], ada, bea).text
    assert [str(room.agents.get().pk)] == ada["agents"]

    assert overtaken(pages["room"], cal, {"title": "Lobby"}).status_code == 302
    assert ([str(room.agents.get().pk)], Room.objects.get().title) == (cal["agents"], "Lobby")


def test_a_field_that_both_changed_shows_theirs_and_keeps_what_was_typed(console, pages):
    other_tab = console.values(pages["room"])
    console.save(pages["room"], title=HOSTILE)
    refused = console.post(pages["room"], other_tab | {"title": "Mine"})
    assert other_changes(refused) == [("Title", "Ops", HOSTILE)]
    assert "You changed this too" in refused.text
    assert HOSTILE not in refused.text
    console.post(pages["room"], form_values(refused))
    assert Room.objects.get().title == "Mine"


def test_a_choice_is_named_by_its_label(console, pages):
    other_tab = console.values(pages["agent"])
    console.save(pages["agent"], runtime="faq", archived="on")
    assert other_changes(console.post(pages["agent"], other_tab)) == [
        ("Answers come from", "A language model", "Its knowledge alone, with no model"),
        ("Archived", "Off", "On"),
    ]


def test_the_same_save_sent_twice_is_not_stale(console, pages):
    typed = console.values(pages["agent"]) | {"instructions": " Be brief.\r\n"}
    assert [console.post(pages["agent"], typed).status_code for _ in range(2)] == [302, 302]


def test_a_damaged_record_of_the_first_values_is_refused(console, pages):
    assert console.submit(pages["agent"], _opened_with="x").status_code == 400


def test_every_page_that_edits_a_row_has_a_form_that_notices_stale_saves():
    for model, page in django_admin.site._registry.items():
        assert isinstance(page, ConsoleAdmin), model
        assert "form" not in vars(type(page)) or issubclass(page.form, ActionForm), model


def test_deleting_the_default_model_names_what_stops_working(console, make_bot, settings):
    endpoint = ModelEndpoint.objects.create(name="Main", model_name="m", is_default=True)
    make_bot(agent={"name": "Ada"}, name="Help", attention_policy="proactive")
    assert "from the environment, takes its place" in console.get(page_of(endpoint, "delete")).text
    settings.MODEL_NAME = ""
    asked = console.get(page_of(endpoint, "delete")).text
    assert "will stop answering: Ada." in asked
    assert "no judge to say when to speak: Help." in asked


def test_deleting_an_mcp_server_names_the_agents_that_lose_its_tools(console):
    server = McpServer.objects.create(name="shop", transport="stdio", command=["true"])
    AgentFactory(name="Ada", tools=["shop_*"])
    AgentFactory(name="Bea", tools=["remind"])
    assert "will lose its tools: Ada." in console.get(page_of(server, "delete")).text


def test_closing_a_room_and_removing_a_rule_ask_first(console, pages, room):
    closing, removing = f"/admin/chat/rooms/{room.pk}/close/", pages["rule"] + "&remove=1"
    assert f'href="{closing}"' in console.get(pages["room"]).text
    assert "cannot be reopened" in console.get(closing).text
    assert "no longer served" in console.get(removing).text
    assert Room.objects.exists()
    assert console.values(pages["rule"])["role"] == "default"
    console.post(closing)
    console.post(removing)
    assert not Room.objects.exists()
    assert console.values(pages["rule"])["role"] == ""
