"""The guide's example adapter, installed with pip and taken through a real server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route

from tests.e2e.harness import Install
from tests.fakes.server import LoopbackServer, wait_for

pytestmark = pytest.mark.e2e

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "adapter"


class ExampleChat(LoopbackServer):
    """The imaginary product, and beside it an agent that says how much of its Session it has seen."""

    def __init__(self, server):
        routes = [
            Route("/messages", self._post, methods=["POST"]),
            Route("/agent", self._turn, methods=["POST"]),
        ]
        super().__init__(Starlette(routes=routes))
        self.install, self.api, self.key = server, server.api, Ed25519PrivateKey.generate()
        self.posts, self.refusal, self.path = [], None, None

    async def _post(self, request):
        if self.refusal or request.headers["authorization"] != "Bearer example-token":
            return PlainTextResponse(self.refusal or "bad token", 403)
        self.posts.append(tuple((await request.json()).values()))
        return JSONResponse({"id": f"reply-{len(self.posts)}"})

    async def _turn(self, request):
        turn = await request.json()
        return JSONResponse({"text": f"{turn['messages'][-1]['text']}, after {len(turn['history'])}"})

    def deploy(self, **fields):
        public_key = self.key.public_key().public_bytes_raw().hex()
        created = self.install.deploy(
            "example",
            {"runtime": "http", "runtime_config": {"url": f"{self.url}/agent"}},
            channel_config={"api_url": self.url, "signing_public_key": public_key},
            credentials={"bot_token": "example-token"},
            **fields,
        )
        self.path = f"deployments/{created['id']}"

    def say(self, text, conversation="c1", *, key=None, **facts):
        event = {
            "type": "message",
            "id": text,
            "text": text,
            "conversation_id": conversation,
            "sender_id": "u1",
        }
        body = json.dumps(event | facts).encode()
        headers = {"x-example-signature": (key or self.key).sign(body).hex()}
        return self.api.post(f"{self.path}/trigger", content=body, headers=headers)

    def replies(self, count):
        return wait_for(
            lambda: len(self.posts) >= count and self.posts, f"{count} replies, after {self.posts}"
        )

    def record(self, key):
        return self.api.get(f"{self.path}/messages", params={"dedup_key": key}).json()["results"][0]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that the example is installed in."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(EXAMPLE, folder / "source")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def server(site):
    with Install(site.parent / "install", {"PYTHONPATH": str(site)}) as install:
        install.start()
        yield install


@pytest.fixture
def chat(server):
    with ExampleChat(server) as running:
        yield running


def test_it_passes_the_contract_suite_with_no_django_project_or_plugin(site, tmp_path):
    shutil.copy(EXAMPLE / "test_contract.py", tmp_path)
    environment = os.environ | {"PYTHONPATH": str(site), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=environment, capture_output=True
    )

    assert b"\n9 passed, 3 skipped" in run.stdout, run.stdout.decode()


def test_it_is_listed_with_its_setup_fields(server):
    providers = server.api.get("channel-providers").json()["results"]

    [example] = [provider for provider in providers if provider["name"] == "example"]
    assert [field["key"] for field in example["config_fields"]] == ["api_url", "signing_public_key"]
    assert [(field["key"], field["secret"]) for field in example["credential_fields"]] == [
        ("bot_token", True)
    ]


def test_signed_events_continue_their_conversation_and_are_answered_in_it(chat):
    chat.deploy()
    assert chat.say("forged", is_direct=True, key=Ed25519PrivateKey.generate()).status_code == 401

    for count, (text, conversation) in enumerate([("one", "c1"), ("two", "c1"), ("three", "c2")], 1):
        assert chat.say(text, conversation, is_direct=True).json()["status"] == "accepted"
        chat.replies(count)

    assert chat.posts == [("c1", "one, after 0"), ("c1", "two, after 1"), ("c2", "three, after 0")]


def test_a_repeated_event_does_not_run_again(chat):
    chat.deploy()
    chat.say("one", is_direct=True)
    chat.replies(1)

    assert chat.say("one", is_direct=True).json()["status"] == "duplicate"

    chat.say("two", is_direct=True)
    assert chat.replies(2) == [("c1", "one, after 0"), ("c1", "two, after 1")]


@pytest.mark.parametrize(("policy", "outcome"), [("mentions", "context"), ("all", "answered")])
def test_the_attention_policy_decides_what_is_answered(chat, policy, outcome):
    chat.deploy(attention_policy=policy)

    chat.say("chatter", "c1")
    chat.say("mention", "c2", mentions_bot=True)
    chat.say("direct", "c3", is_direct=True)

    expected = {"chatter": outcome, "mention": "answered", "direct": "answered"}
    wait_for(lambda: {key: chat.record(key)["outcome"] for key in expected} == expected, expected)


def test_a_rejected_reply_is_a_failed_delivery_with_the_platforms_reason(chat):
    chat.deploy()
    chat.refusal = "this conversation is locked"

    chat.say("one", is_direct=True)

    def failed():
        return [delivery for delivery in chat.record("one")["deliveries"] if delivery["state"] == "failed"]

    assert wait_for(failed, "the delivery to fail")[0]["error"] == "HTTP 403: this conversation is locked"
