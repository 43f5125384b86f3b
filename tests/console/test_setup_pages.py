"""The other configuration pages, without scripts."""

import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from knox.models import AuthToken

from deployments.models import (
    AccountLink,
    Agent,
    AuditEntry,
    Deployment,
    FeatureContext,
    McpServer,
    ModelEndpoint,
    Role,
    Team,
)
from tests.console.forms import HOSTILE, Console, errors, member_of, page_of
from tests.factories import AgentFactory, DeploymentFactory
from tests.fakes.model import Say

KEY = "sk-a-very-secret-key"
LISTED = [Agent, Team, ModelEndpoint, McpServer, Role, FeatureContext, Deployment, AccountLink]
LISTED += [AuditEntry, User, AuthToken]


def list_of(kind):
    return f"/admin/{kind._meta.app_label}/{kind._meta.model_name}/"


def add_page(kind):
    return f"{list_of(kind)}add/"


@pytest.fixture
def console(admin):
    return Console(admin)


@pytest.fixture
def endpoint(console, model):
    console.save(
        add_page(ModelEndpoint), name="local", model_name="fake", base_url=model.base_url, api_key=KEY
    )
    return ModelEndpoint.objects.get()


def fill_in_everything(console, model, text, number=0):
    """One row of each kind, made through its form, with `text` wherever a person can type."""
    name = f"{text}{number}"
    console.save(add_page(Team), name=name)
    console.save(add_page(ModelEndpoint), name=name, model_name=text, base_url=model.base_url, api_key=KEY)
    team, endpoint = Team.objects.get(name=name), ModelEndpoint.objects.get(name=name)
    console.save(
        add_page(Agent), name=name, instructions=text, notes=text, tools=text, team=team.pk, model=endpoint.pk
    )
    console.save(add_page(McpServer), name=f"s{number}", transport="stdio", command=text, secrets=f"A={KEY}")
    console.save(add_page(FeatureContext), name=name, instructions=text, tools=text, when="<img src=x>")
    console.save(add_page(Role), name=name, instructions=text, tools=text, approve=text, contexts=name)
    console.save(
        add_page(Deployment),
        name=name,
        config_shared_scope=text,
        attention_policy="proactive",
        response_instruction=text,
    )
    deployment = Deployment.objects.get(name=name)
    console.save(page_of(deployment, "rule"), chat=text, role=name, members="list", member_ids=text)
    console.save(page_of(deployment, "access"), owners=text, blocked=text, allowed_participants=text)
    user = member_of("Viewers")
    console.save(add_page(AccountLink), deployment=deployment.pk, participant=text, user=user.pk)
    console.submit(add_page(AuthToken), user=user.pk)


def test_hostile_text_stays_text_and_secrets_stay_hidden_on_every_page(console, model):
    fill_in_everything(console, model, HOSTILE)
    deployment = Deployment.objects.get()
    pages = ["/admin/", "/admin/start/", *map(list_of, LISTED), add_page(Deployment), add_page(Role)]
    pages += [page_of(row) for kind in LISTED for row in kind.objects.all()]
    pages += [page_of(kind.objects.last(), "delete") for kind in LISTED if kind is not AuditEntry]
    pages += [page_of(deployment, "access"), page_of(deployment, "rule") + "?chat=<img src=x>"]
    texts = {page: console.get(page, follow=True) for page in pages}
    assert [page for page, response in texts.items() if response.status_code != 200] == []
    assert [page for page, response in texts.items() if "<img src=x" in response.text] == []
    assert [page for page, response in texts.items() if KEY in response.text] == []
    assert sum("&lt;img src=x" in response.text for response in texts.values()) > 30


def test_saving_an_untouched_form_is_no_change(console, model):
    fill_in_everything(console, model, "plain")
    entries = AuditEntry.objects.count()
    for kind in set(LISTED) - {AuditEntry, AuthToken}:
        for row in kind.objects.all():
            console.save(page_of(row))
    console.save(page_of(Deployment.objects.get(), "access"))
    console.save(page_of(Deployment.objects.get(), "rule") + "?chat=plain")
    assert AuditEntry.objects.count() == entries


@pytest.mark.store
def test_lists_cost_the_same_however_many_rows_they_have(console, model):
    def costs():
        counted = {}
        for page in ["/admin/", *map(list_of, LISTED)]:
            with CaptureQueriesContext(connection) as queries:
                assert console.get(page).status_code == 200
            counted[page] = len(queries)
        return counted

    for number in range(2):
        fill_in_everything(console, model, "plain", number)
    few = costs()
    for number in range(2, 4):
        fill_in_everything(console, model, "plain", number)
    assert costs() == few


def test_the_test_button_calls_the_model_with_the_stored_key_and_saves_nothing(console, endpoint, model):
    model.script.append("Hello <b>there</b>")
    response = console.submit(page_of(endpoint), model_name="other", _test="")
    assert "Hello &lt;b&gt;there" in response.text
    assert (model.requests[0]["model"], model.requests[0].headers["authorization"]) == (
        "other",
        f"Bearer {KEY}",
    )
    assert ModelEndpoint.objects.get().model_name == "fake"


def test_a_failed_test_says_what_to_check(console, endpoint, model):
    model.script.append(Say(status=401, error=f"bad key {KEY}"))
    response = console.submit(page_of(endpoint), _test="")
    assert "Check the API key" in response.text
    assert KEY not in response.text


@pytest.mark.parametrize("button", ["_test", "_save"])
def test_a_stored_key_never_follows_to_a_new_address(console, endpoint, model, receiver, button):
    response = console.submit(page_of(endpoint), base_url=receiver.url, **{button: ""})
    assert "enter this again" in errors(response)["api_key"]
    assert receiver.attempts == []


def test_a_key_is_kept_when_blank_and_removed_on_request(console, endpoint):
    console.save(page_of(endpoint), name="renamed")
    assert ModelEndpoint.objects.get().api_key == KEY
    console.save(page_of(endpoint), clear_api_key="on")
    assert ModelEndpoint.objects.get().api_key == ""


def test_the_starter_follows_the_default_model_in_and_out(console, model, settings):
    settings.MODEL_NAME = ""
    starter = AgentFactory(runtime="faq", follows_default_model=True)
    for name in ("one", "two"):
        fields = {"name": name, "model_name": "fake", "base_url": model.base_url}
        console.save(add_page(ModelEndpoint), is_default="on", **fields)
    assert Agent.objects.get(pk=starter.pk).runtime == "model"
    console.post(page_of(ModelEndpoint.objects.get(is_default=True, name="two"), "delete"))
    assert Agent.objects.get(pk=starter.pk).runtime == "faq"


def test_what_is_in_use_is_not_deleted_and_the_page_says_by_what(console):
    role = Role.objects.create(name="support")
    deployment = DeploymentFactory(name="helpdesk", access={"dm": {"role": "support"}})
    for row in (deployment.agent, role):
        assert "helpdesk" in console.post(page_of(row, "delete")).context["problem"]
    assert (Agent.objects.count(), Role.objects.count(), AuditEntry.objects.count()) == (1, 1, 0)


@pytest.mark.parametrize(
    "use",
    [
        lambda: Role.objects.create(name="helpdesk", contexts=["ticket"]),
        lambda: DeploymentFactory(name="helpdesk", access={"dm": {"pins": {"ticket": "T-1"}}}),
    ],
    ids=["role", "pin"],
)
def test_a_feature_context_in_use_is_neither_deleted_nor_renamed(console, use):
    context, user = FeatureContext.objects.create(name="ticket", instructions="Mind the ticket."), use()
    assert "helpdesk" in console.post(page_of(context, "delete")).context["problem"]
    assert "helpdesk" in errors(console.submit(page_of(context), name="issue"))["__all__"]
    user.delete()
    assert console.post(page_of(context, "delete")).status_code == 302


@pytest.mark.parametrize(("kind", "field"), [(Deployment, "agent"), (AccountLink, "deployment")])
def test_adding_from_a_filtered_list_starts_with_what_it_was_filtered_by(console, kind, field):
    middle = DeploymentFactory.create_batch(3)[1]
    chosen = str(middle.agent_id if field == "agent" else middle.pk)
    page = console.get(list_of(kind), {f"{field}__id__exact": chosen}).text
    assert console.values(re.search(r'class="addlink[^>]*href="(.*?)"', page)[1])[field] == chosen


def test_a_deployment_with_history_can_be_deleted(console, bot):
    bot.send("hello")
    assert console.post(page_of(bot.deployment, "delete")).status_code == 302
    assert not Deployment.objects.exists()


@pytest.mark.parametrize(
    ("kind", "fields", "field", "problem"),
    [
        (Agent, {"runtime": "http"}, "runtime_config", "url is required"),
        (Agent, {"runtime_config": "{"}, "runtime_config", "valid JSON"),
        (Agent, {"runtime_config": "[1]"}, "runtime_config", "JSON object"),
        (Agent, {"instructions": "a\x00b"}, "instructions", "Null characters"),
        (FeatureContext, {"when": "("}, "when", "not a regular expression"),
        (McpServer, {"transport": "stdio"}, "command", "Name the program"),
        (McpServer, {"secrets": KEY}, "secrets", "Line 1"),
        (Team, {"name": "taken"}, "name", "already exists"),
    ],
)
def test_bad_input_is_refused_at_its_field(console, kind, fields, field, problem):
    Team.objects.create(name="taken")
    response = console.submit(add_page(kind), **{"name": "fine", **fields})
    assert problem in errors(response)[field]
    assert KEY not in response.text


def test_an_http_agents_secret_is_shown_once(console, receiver):
    config = f'{{"url": "{receiver.url}"}}'
    page = console.save(add_page(Agent), name="own", runtime="http", runtime_config=config).url
    assert [Agent.objects.get().secret in console.get(page).text for _ in range(2)] == [True, False]


def test_a_rows_changes_lead_to_its_own_audit_entries(console):
    for name in ("one", "two"):
        console.save(add_page(Team), name=name)
    team = Team.objects.get(name="one")
    console.save(page_of(team), name="uno")
    entries = console.get(page_of(team, "history"), follow=True).context["cl"].result_list
    assert [entry.action for entry in entries] == ["changed", "created"]
    assert console.get(page_of(entries[0])).context["changes"] == [("name", "one", "uno")]
    assert console.post(page_of(entries[0], "delete")).status_code == 403


@pytest.mark.parametrize(
    "page", ["agent/nope/change", "deployment/7/access", "team/99999999999999999999/delete"]
)
def test_an_unknown_row_is_not_found(console, page):
    assert console.get(f"/admin/deployments/{page}/").status_code == 404
