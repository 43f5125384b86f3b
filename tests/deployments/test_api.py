"""Agents and Deployments in the API, and their secrets."""

import io

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import connection

from astrabox.seams.channel import ChannelDescriptor, ChannelField
from deployments.models import AuditEntry, Deployment
from tests.channels_app.scripted import Scripted
from tests.factories import AgentFactory, UserFactory

pytestmark = pytest.mark.store

TOKEN = "token-that-must-stay-secret"


class Checked(Scripted):
    def describe(self):
        address = ChannelField("api_url", "API", default="http://127.0.0.1:1")
        return ChannelDescriptor(
            "scripted", "Scripted", (address,), (ChannelField("token", "Token", secret=True),)
        )

    async def validate_configuration(self, *, config, credentials):
        if credentials["token"].startswith("revoked"):
            raise ValueError(f"The platform refused {credentials['token']}.")
        return config, credentials


@pytest.fixture
def create(api, install):
    install(Checked())

    def post(**fields):
        usual = {
            "agent_id": str(AgentFactory().pk),
            "scene": "channel:scripted",
            "credentials": {"token": TOKEN},
        }
        return api.post("/api/v1/deployments", {**usual, **fields})

    return post


@pytest.fixture
def url(create):
    return f"/api/v1/deployments/{create().json()['id']}"


def test_secrets_are_write_only_and_encrypted_everywhere(create, api):
    created = create().json()
    dump = io.StringIO()
    call_command("dumpdata", "deployments", stdout=dump)
    with connection.cursor() as cursor:
        cursor.execute("SELECT credentials, secret FROM deployments_deployment")
        raw = b"".join(map(bytes, cursor.fetchone())).decode("latin-1")

    seen = [
        raw,
        dump.getvalue(),
        api.get("/api/v1/deployments").content.decode(),
        str(list(AuditEntry.objects.values())),
    ]
    assert not any(secret in text for text in seen for secret in (TOKEN, created["secret"]))
    assert created["credentials_configured"] is True
    assert "credentials" not in created
    assert Deployment.objects.get().credentials == {"token": TOKEN}


def test_a_rotated_secret_is_shown_once_and_replaces_the_old(bot, api):
    rotated = api.post(f"{bot.url}/rotate-secret").json()["secret"]

    assert bot.post("hello").status_code == 401
    bot.secret = rotated
    assert bot.post("hello").status_code == 200
    assert "secret" not in api.get(bot.url).json()


def test_a_failed_validation_blocks_creating_and_updating(create, url, api):
    bad = {"credentials": {"token": "revoked-token"}}

    for response in (create(**bad), api.patch(url, {**bad, "name": "renamed"})):
        assert (response.status_code, response.json()["fields"]) == (
            400,
            {"credentials": ["The platform refused [redacted]."]},
        )
    assert Deployment.objects.get().revision == 1


def test_a_new_address_needs_the_credentials_again(url, api):
    moved = {"channel_config": {"api_url": "http://127.0.0.1:2"}}

    assert "credentials" in api.patch(url, moved).json()["fields"]
    assert api.patch(url, {**moved, "credentials": {"token": TOKEN}}).status_code == 200


def test_only_a_real_change_raises_the_revision(url, api):
    assert api.patch(url, api.get(url).json()).json()["revision"] == 1
    assert api.patch(url, {"credentials": {"token": TOKEN}}).json()["revision"] == 1
    assert api.patch(url, {"attention_policy": "always"}).json()["revision"] == 2
    assert AuditEntry.objects.last().detail == {"attention_policy": {"from": "mentions", "to": "all"}}


@pytest.mark.parametrize(
    ("fields", "blamed"),
    [
        ({"scene": "channel:nope"}, "scene"),
        ({"atention_policy": "all"}, "atention_policy"),
        ({"attention_policy": "sometimes"}, "attention_policy"),
        ({"agent_id": "not-a-uuid"}, "agent_id"),
        ({"credentials": {}}, "credentials"),
        ({"channel_config": {"api_uri": "x"}}, "channel_config"),
        ({"execution_mode": "account"}, "execution_account"),
        ({"chat_policy": "missing"}, "chat_policy"),
        (
            {
                "scene": "channel:generic_json",
                "credentials": {},
                "channel_config": {"callback_url": "file:///x"},
            },
            "channel_config",
        ),
    ],
)
def test_bad_input_names_its_field(create, fields, blamed):
    response = create(**fields)

    assert (response.status_code, list(response.json()["fields"])) == (400, [blamed])
    assert not Deployment.objects.exists()


def test_routes_need_a_token_and_the_permission(client, api_for, url):
    viewer = UserFactory()
    viewer.user_permissions.add(Permission.objects.get(codename="view_deployment"))

    assert client.get(url).status_code == 401
    assert client.get(url, headers={"authorization": "Bearer wrong"}).status_code == 401
    assert api_for(UserFactory()).get(url).status_code == 403
    assert api_for(viewer).get(url).status_code == 200
    assert api_for(viewer).patch(url, {"enabled": False}).status_code == 403


def test_lists_page_by_cursor(api):
    names = {AgentFactory().name for _ in range(5)}

    first = api.get("/api/v1/agents", {"limit": 3}).json()
    second = api.get(first["next"]).json()

    assert {agent["name"] for agent in first["results"] + second["results"]} == names
    assert second["next"] is None
    assert api.get("/api/v1/agents", {"cursor": "junk"}).json()["code"] == "INVALID_CURSOR"


def test_a_team_is_given_by_name(api):
    assert api.post("/api/v1/agents", {"name": "nova", "team": "crew"}).json()["team"] == "crew"


def test_an_agent_with_a_deployment_cannot_be_deleted_but_the_deployment_can(bot, api):
    bot.send("hello")

    refused = api.delete(f"/api/v1/agents/{bot.agent_id}")
    assert (refused.status_code, refused.json()["code"]) == (409, "IN_USE")
    assert f"“{bot.deployment.name}”" in refused.json()["message"]
    assert api.delete(bot.url).status_code == 204
    assert api.delete(f"/api/v1/agents/{bot.agent_id}").status_code == 204


def test_providers_and_the_schema_are_listed(api):
    providers = {each["name"]: each for each in api.get("/api/v1/channel-providers").json()["results"]}

    assert [field["key"] for field in providers["generic_json"]["config_fields"]] == [
        "callback_url",
        "shared_scope",
    ]
    assert "/api/v1/deployments/{deployment_id}/trigger" in api.get("/api/v1/schema").json()["paths"]


def test_providers_are_paged_like_any_list(api):
    everything = api.get("/api/v1/channel-providers").json()["results"]
    pages, url = [], "/api/v1/channel-providers?limit=1"
    while url:
        page = api.get(url).json()
        pages, url = [*pages, page["results"]], page["next"]

    assert pages == [[each] for each in everything]
    assert api.get("/api/v1/channel-providers?limit=0").status_code == 400
    assert api.get("/api/v1/channel-providers?cursor=nonsense").json()["code"] == "INVALID_CURSOR"


def test_an_account_link_is_read_and_changed_only_under_its_own_deployment(api, make_bot):
    bot, other, user = make_bot(), make_bot({"name": "other"}, name="other"), UserFactory()
    link = api.post(f"{bot.url}/account-links", {"participant": "ann", "user": "admin"}).json()
    path = f"account-links/{link['id']}"

    assert api.patch(f"{bot.url}/{path}", {"user": user.pk}).status_code == 200
    assert AuditEntry.objects.latest("id").detail.keys() == {"user"}
    assert api.patch(f"{bot.url}/{path}", {"participant": "bo"}).status_code == 200

    changed = {"id": link["id"], "participant": "bo", "user": user.pk, "username": user.username}
    assert api.get(f"{bot.url}/{path}").json() == changed
    assert api.get(f"{other.url}/{path}").status_code == 404
    assert api.patch(f"{other.url}/{path}", {"user": "admin"}).status_code == 404


def test_an_account_link_cannot_move_to_a_sender_who_has_one(api, bot):
    links = f"{bot.url}/account-links"
    first, _ = (api.post(links, {"participant": name, "user": "admin"}).json() for name in ("ann", "bo"))

    response = api.patch(f"{links}/{first['id']}", {"participant": "bo"})

    assert (response.status_code, list(response.json()["fields"])) == (400, ["participant"])
