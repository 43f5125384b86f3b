"""The console says that something is fine only when it can answer."""

import pytest
from django.urls import reverse

from channels_app import doctor
from deployments.actions import save_mcp_server
from deployments.models import Agent, KnowledgeBase
from inbox.models import Schedule
from tests.console.forms import Console, page_of
from tests.factories import UserFactory
from tests.fakes.model import Say


@pytest.fixture
def console(admin):
    return Console(admin)


@pytest.fixture
def status(console):
    return lambda row: console.get(page_of(row)).context["status"]


def test_a_deployment_that_can_answer_is_ready(bot, status):
    assert (status(bot.deployment).word, status(bot.deployment.agent).word) == ("Ready", "Ready")
    assert list(doctor.able_to_answer()) == []


def test_without_a_model_every_page_says_so_and_links_to_the_models(bot, console, status, settings, model):
    settings.MODEL_NAME = ""
    console.save(
        "/admin/inbox/schedule/add/", deployment=bot.id, room="ops", instruction="Greet.", cron="0 9 * * *"
    )
    schedule = Schedule.objects.get()
    for row in (bot.deployment, bot.deployment.agent, schedule):
        [problem] = status(row).problems
        assert (status(row).word, problem.url) == ("Cannot answer", "/admin/deployments/modelendpoint/")
        listed = console.get(f"/admin/{row._meta.app_label}/{row._meta.model_name}/").text
        assert "Cannot answer" in listed
        assert "runs on a model, and has none" in listed
    [concern] = console.get("/admin/").context["concerns"]
    assert (concern.badge, concern.url) == ("Cannot answer", problem.url)
    assert model.requests == []


@pytest.mark.parametrize(
    ("fields", "word", "cause"),
    [
        ({"access_mode": "rules"}, "Cannot answer", "let nobody talk"),
        ({"access": {"chats": {"ops": {"members": "everyone"}}}}, "Cannot answer", "let nobody talk"),
        ({"attention_policy": "never"}, "Cannot answer", "never in every chat"),
        ({"execution_mode": "linked"}, "Cannot answer", "nobody is linked"),
        ({"agent": {"runtime": "faq"}}, "Cannot answer", "only from its knowledge"),
        ({"require_sources": True}, "Has problems", "only with a source"),
    ],
)
def test_settings_that_leave_it_unable_to_answer_are_named(make_bot, console, status, fields, word, cause):
    found = status(make_bot(**fields).deployment)
    [problem], [finding] = found.problems, doctor.able_to_answer()
    assert (found.word, cause in problem.cause, finding.text) == (word, True, problem.cause)
    assert console.get(problem.url).status_code == 200


@pytest.mark.parametrize(
    "access", [{"owners": ["ann"]}, {"chats": {"ops": {"role": "default", "members": "everyone"}}}]
)
def test_one_person_or_chat_is_enough(make_bot, status, access):
    assert status(make_bot(access=access).deployment).word == "Ready"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"archived": True}, "archived"),
        (lambda: {"daily_token_budget": 1}, "used up its tokens"),
        (lambda: {"owner": UserFactory(is_active=False)}, "not active"),
    ],
)
def test_an_agent_that_is_stopped_stops_its_deployment(bot, status, change, cause):
    bot.send("hello")
    Agent.objects.update(**change())
    found = status(bot.deployment)
    assert (found.word, cause in found.problems[0].cause) == ("Cannot answer", True)


def test_a_failing_model_shows_until_a_turn_succeeds(bot, model, status):
    model.script.append(Say(status=401))
    bot.send("this fails")
    assert "The last Turn of nova failed." in status(bot.deployment.agent).problems[0].cause
    bot.send("this works")
    assert status(bot.deployment.agent).word == "Ready"


def test_a_knowledge_base_that_failed_shows_on_its_agent(bot, status):
    base = KnowledgeBase.objects.create(name="docs", error="The site answered 500.")
    Agent.objects.update(knowledge=[base.pk])
    [problem] = status(bot.deployment.agent).problems
    assert ("answered 500" in problem.cause, problem.url) == (True, page_of(base))


def test_a_failing_mcp_server_shows_on_its_agent_with_no_call_from_the_page(
    make_bot, admin, console, status, receiver
):
    server = save_mcp_server(None, {"name": "lib", "url": f"{receiver.url}/mcp"}, actor=admin)
    bot, other = make_bot({"tools": ["lib_*"]}), make_bot({"name": "other"})
    assert (status(server).word, receiver.attempts) == ("Not tried", [])

    receiver.fail(401, times=2)
    bot.send("hello")
    calls = len(receiver.attempts)

    problem = status(bot.deployment.agent).problems[0]
    assert ("HTTP 401" in problem.cause, problem.url) == (True, page_of(server))
    assert (status(server).word, status(other.deployment.agent).word) == ("Failing", "Ready")
    assert len(receiver.attempts) == calls
    console.save(page_of(server), timeout_seconds=5)
    assert status(server).word == "Not tried"


def test_get_started_ticks_only_what_holds_for_the_new_deployment(make_bot, console, receiver, worker):
    def ticked():
        return {
            step.title for step in console.get(reverse("admin:console_setup")).context["steps"] if step.done
        }

    starter = make_bot({"name": "Astra"})
    type(starter.deployment).objects.update(is_starter=True)
    starter.send("hello")
    KnowledgeBase.objects.create(name="another Agent's", document_count=1)
    assert ticked() == {"Connect a model"}
    assert console.get("/admin/").context["is_new"]

    bot = make_bot()
    receiver.fail(403)
    bot.send("its reply is refused")
    assert ticked() == {"Connect a model", "Make an Agent", "Connect a platform", "Say who may talk to it"}
    bot.send("hello")
    assert "Get a first reply" in ticked()
    bot.edit(enabled=False)
    assert "Connect a platform" not in ticked()
