"""An Agent's headers, roles and MCP servers over the API."""

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection

from astrabox.common.redaction import redact
from deployments.models import Agent, AuditEntry, McpServer, Role

KEY = "gateway-key-4567"
HEADERS = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def bot(make_bot, receiver):
    return make_bot(
        {"runtime": "http", "runtime_config": {"url": f"{receiver.url}/turns"}, "headers": HEADERS}
    )


@pytest.fixture
def url(bot):
    return f"/api/v1/agents/{bot.agent_id}"


def turns(receiver):
    return [attempt for attempt in receiver.attempts if attempt.inbox == "turns"]


def test_headers_are_sent_and_never_shown(bot, url, api, receiver):
    bot.send("hi")

    shown = api.get(url)
    with connection.cursor() as cursor:
        cursor.execute("SELECT headers FROM deployments_agent WHERE headers IS NOT NULL")
        stored = bytes(cursor.fetchone()[0])
    assert turns(receiver)[0].headers["authorization"] == f"Bearer {KEY}"
    assert shown.json()["headers_configured"] is True
    assert KEY not in f"{shown.content}{stored}{list(AuditEntry.objects.values())}{redact(f'bad key {KEY}')}"


def test_headers_do_not_follow_to_a_new_address(url, api, receiver):
    moved = {"runtime_config": {"url": f"{receiver.url}/elsewhere"}}

    assert "headers" in api.patch(url, moved).json()["fields"]
    assert api.patch(url, {"name": "renamed"}).json()["headers_configured"] is True
    assert api.patch(url, {**moved, "headers": HEADERS}).status_code == 200
    assert api.patch(url, {"runtime": "faq"}).json()["headers_configured"] is False


@pytest.mark.parametrize(
    "headers", [{f"Key: {KEY}": ""}, {"Key": f"{KEY}\nHost: a"}, {"Key": "clé"}, {"Webhook-Id": KEY}, [KEY]]
)
def test_a_header_that_cannot_be_sent_is_refused(url, api, headers):
    response = api.patch(url, {"headers": headers})
    assert list(response.json()["fields"]) == ["headers"]
    assert KEY not in response.content.decode()
    assert Agent.objects.get(runtime="http").headers == HEADERS


def test_usage_may_have_more_keys(bot, receiver):
    receiver.script.append((200, {}, {"text": "Hi.", "usage": {"input_tokens": 5, "total_tokens": 7}}))
    assert bot.send("hi").turn.input_tokens == 5
    assert bot.replies == ["Hi."]


def test_usage_in_openais_names_is_counted(bot, receiver):
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    receiver.script.append((200, {}, {"text": "Hi.", "usage": usage}))
    turn = bot.send("hi").turn
    assert (turn.input_tokens, turn.output_tokens) == (5, 2)


def test_the_schema_names_the_tools_that_an_agent_must_be_given(api):
    schema = api.get("/api/v1/schema").content.decode()
    assert "remind, remember and forget" in schema


def test_new_changes_the_history_key(bot, receiver):
    for text in ("one", "two", "/new", "three"):
        bot.send(text)
    first, second, third = (attempt.json["history_key"] for attempt in turns(receiver))
    assert first == second != third


def test_a_role_is_scripted_and_kept_while_a_rule_names_it(api, bot):
    role = api.post("/api/v1/roles", {"name": "support", "approve": ["shop_*"]}).json()
    url = f"/api/v1/roles/{role['id']}"
    assert (role["tools"], role["approve"], role["knowledge"]) == (["*"], ["shop_*"], None)
    assert api.patch(url, {"instructions": "Be kind."}).json()["instructions"] == "Be kind."
    assert "contexts" in api.patch(url, {"contexts": ["nothing"]}).json()["fields"]

    bot.edit(access={"chats": {"ops": {"role": "support"}}})
    assert api.delete(url).json()["code"] == "IN_USE"
    bot.edit(access=None)
    assert api.delete(url).status_code == 204
    assert not Role.objects.filter(name="support").exists()


def test_a_role_that_hooks_use_is_refused_with_the_first_ten_names(api, bot):
    role = api.post("/api/v1/roles", {"name": "triage"}).json()
    hook = {"deployment_id": bot.id, "room": "ops", "instruction": "Sort it.", "role": "triage"}
    for name in "abcdefghijk":
        api.post("/api/v1/event-hooks", hook | {"name": name})

    refused = api.delete(f"/api/v1/roles/{role['id']}").json()

    assert (refused["code"], "the event hook “j” and 1 more." in refused["message"]) == ("IN_USE", True)


def test_an_mcp_servers_secrets_are_write_only_and_stay_with_its_address(api, receiver):
    created = api.post(
        "/api/v1/mcp-servers", {"name": "shop", "url": receiver.url, "secrets": {"token": KEY}}
    )
    url = f"/api/v1/mcp-servers/{created.json()['id']}"

    assert created.json()["secrets_configured"] is True
    assert KEY not in f"{created.content}{api.get('/api/v1/mcp-servers').content}"
    assert McpServer.objects.get().secrets == {"token": KEY}
    assert "secrets" in api.patch(url, {"url": f"{receiver.url}/other"}).json()["fields"]
    assert api.delete(url).status_code == 204


def test_mcp_servers_are_for_superusers_whatever_else_is_granted(api_for, db):
    server = McpServer.objects.create(name="shop", transport="stdio", command=["shop"])
    user = User.objects.create(username="all-but-super", is_staff=True)
    user.user_permissions.set(Permission.objects.all())
    api, url = api_for(user), f"/api/v1/mcp-servers/{server.pk}"

    responses = [api.get(url), api.patch(url, {}), api.delete(url), api.post("/api/v1/mcp-servers", {})]

    assert {response.status_code for response in responses} == {403}
    assert api.get("/api/v1/roles").status_code == 200
