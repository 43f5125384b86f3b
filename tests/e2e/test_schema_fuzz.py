"""Schemathesis sends seeded requests, valid and not, to every operation in the OpenAPI document."""

from itertools import pairwise

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.e2e.harness import Install
from tests.fakes.model import FakeModel
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for

pytestmark = [pytest.mark.e2e, pytest.mark.store]

EXAMPLES_WITH_A_BODY, EXAMPLES_WITHOUT = 25, 8
HANG_SECONDS = 60


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Has one answered message, and runs no worker, so nothing that is generated is ever acted on."""
    with (
        FakeModel() as model,
        Receiver() as receiver,
        Install(tmp_path_factory.mktemp("fuzz"), model.env) as install,
    ):
        install.start()
        install.model_address = {"provider": "openai", "base_url": model.base_url}
        install.mcp_address = {"transport": "http", "url": f"{receiver.url}/mcp", "command": []}
        install.deployment = install.deploy(channel_config={"callback_url": f"{receiver.url}/replies"})
        install.trigger(install.deployment, sender="ann", text="Hello")
        wait_for(lambda: install.results("deliveries", state="delivered"), "the reply")
        install.stop()
        install.start(only="web")
        yield install


def real_ids(server):
    """By the name of the collection, which in a path comes just before the ID."""
    deployment = server.deployment
    [message] = server.messages(deployment)
    [item] = server.results(f"agents/{deployment['agent_id']}/inbox")
    link = server.create(f"deployments/{deployment['id']}/account-links", participant="bo", user="admin")
    base = server.create("knowledge-bases", name="fuzzed")["id"]
    [document] = server.create(f"knowledge-bases/{base}/documents", name="a.md", text="A")["results"]
    place = {"deployment_id": deployment["id"], "room": "ops", "instruction": "Speak."}
    answer = server.create(f"agents/{deployment['agent_id']}/answers", question="Why?", answer="Because.")
    return {
        "answers": answer["id"],
        "schedules": server.create("schedules", **place, cron="0 9 * * *")["id"],
        "event-hooks": server.create("event-hooks", **place, secret=deployment["secret"])["id"],
        "knowledge-bases": base,
        "documents": document["id"],
        "agents": deployment["agent_id"],
        "deployments": deployment["id"],
        "messages": message["id"],
        "sessions": message["session_id"],
        "deliveries": message["deliveries"][0]["id"],
        "admissions": item["id"],
        "account-links": link["id"],
        "roles": server.create("roles", name="fuzzed")["id"],
        "mcp-servers": server.create("mcp-servers", name="fuzzed", **server.mcp_address)["id"],
        "models": server.create("models", name="fuzzed", model_name="fake", **server.model_address)["id"],
    }


def with_real_ids(case, ids):
    """Generated IDs name nothing, and would get no further than a 404."""
    parts = case.operation.path.split("/")
    for collection, part in pairwise(parts):
        if part.startswith("{") and collection in ids:
            case.path_parameters[part.strip("{}")] = ids[collection]
    for name, collection in (("agent_id", "agents"), ("deployment_id", "deployments")):
        if isinstance(case.body, dict) and name in case.body:
            case.body[name] = ids[collection]


def without_addresses(case, deployment):
    """Saving a Deployment can call its platform, so no generated scene or address may reach the server."""
    if isinstance(case.body, dict):
        ours = {
            "scene": deployment["scene"],
            "channel_config": deployment["channel_config"],
            "runtime_config": {},
        }
        case.body |= {name: value for name, value in ours.items() if name in case.body}


def with_the_fake_model(case, address):
    """Testing a model calls it, and an empty address means the vendor's, so every model gets the fake's."""
    if case.operation.path.startswith("/api/v1/models") and isinstance(case.body, dict):
        case.body |= address


def without_commands(case, address):
    """An MCP server is an address to call or a command to run, so every one gets our receiver's address."""
    if case.operation.path.startswith("/api/v1/mcp-servers") and isinstance(case.body, dict):
        case.body |= address


def statuses_of(operation, server, ids, session):
    secret = {"authorization": f"Bearer {server.deployment['secret']}"}
    login = {"authorization": server.api.headers["authorization"]}
    statuses = set()

    @settings(
        max_examples=EXAMPLES_WITH_A_BODY if operation.body else EXAMPLES_WITHOUT,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)), st.integers(0, 3))
    def send(case, die):
        if die < 3:
            with_real_ids(case, ids)
        without_addresses(case, server.deployment)
        with_the_fake_model(case, server.model_address)
        without_commands(case, server.mcp_address)
        headers = secret if operation.path.endswith("/trigger") else login
        response = case.call(server.url, session, headers, timeout=HANG_SECONDS, allow_redirects=False)
        assert response.status_code < 500, f"{case.as_curl_command()}\n{server.log[-3000:]}"
        statuses.add(response.status_code)

    send()
    return statuses


def harm(operation):
    """Whatever could spoil the real objects for other operations goes last, and a child before its parent."""
    method = operation.method.upper()
    spoils = method == "PATCH" or operation.path.endswith("/rotate-secret")
    is_parent = operation.path in ("/api/v1/deployments/{id}", "/api/v1/agents/{id}")
    return method == "DELETE", spoils, is_parent, -len(operation.path)


def test_no_request_gets_a_500_or_hangs(server):
    schema = schemathesis.openapi.from_dict(server.api.get("schema").raise_for_status().json())
    schema.config.generation.update(with_security_parameters=False)  # `send` gives the real credentials.
    operations = sorted((result.ok() for result in schema.get_all_operations()), key=harm)
    ids = real_ids(server)

    with requests.Session() as session:
        session.trust_env = False
        seen = {operation.label: statuses_of(operation, server, ids, session) for operation in operations}

    # A result for a Turn needs a token that only its runtime is given.
    unreached = [label for label, statuses in seen.items() if statuses <= {401, 403, 404}]
    assert set(unreached) <= {"POST /api/v1/turns/{token}"}
    assert 201 in seen["POST /api/v1/deployments"]


def test_an_oversized_body_to_the_api_is_refused_by_name(server):
    response = server.api.post("agents", json={"name": "nova", "notes": "x" * 2**20})

    assert response.status_code == 413
    assert "1 MiB" in response.json()["message"]
