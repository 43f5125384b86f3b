"""Agents that run outside AstraBox, or come from a plugin, through the real `serve`."""

import httpx2
import pytest

from tests.e2e.harness import ROOT
from tests.e2e.programs import listening
from tests.fakes.model import call
from tests.fakes.server import free_port, wait_for

pytestmark = pytest.mark.e2e

EXAMPLE = ROOT / "docs/examples/http_agent.py"


@pytest.fixture
def deploy(server, receiver, request):
    def make(**agent):
        config = {"callback_url": f"{receiver.url}/replies"}
        return server.deploy(name=request.node.name, agent=agent, channel_config=config)

    return make


def replies(receiver, count):
    wait_for(lambda: len(receiver.accepted("replies")) >= count, "a reply")
    return [body["text"] for body in receiver.accepted("replies")]


def test_the_example_agent_answers_signed_turns_and_no_others(server, receiver, deploy):
    port, secret = free_port(), "whsec_" + "a" * 44
    url = f"http://127.0.0.1:{port}/"
    deployment = deploy(runtime="http", runtime_config={"url": url}, secret=secret)

    with listening(port, EXAMPLE, AGENT_SECRET=secret, PORT=str(port)):
        server.trigger(deployment, sender="ann", text="Grüß dich")

        assert replies(receiver, 1) == ["You said: Grüß dich"]
        assert httpx2.post(url, json={"messages": []}, trust_env=False).status_code == 401


def test_an_accepted_turn_takes_its_result_once_at_the_url_it_was_given(server, receiver, deploy):
    receiver.fail(202)
    deployment = deploy(runtime="http", runtime_config={"url": f"{receiver.url}/agent"})
    server.trigger(deployment, sender="ann", text="Take your time")
    url = wait_for(lambda: receiver.attempts, "the Turn")[0].json["result_url"]

    statuses = [
        httpx2.post(url, json={"text": text}, trust_env=False).status_code for text in ("Done.", "Again.")
    ]

    assert (statuses, replies(receiver, 1)) == ([204, 409], ["Done."])


def test_the_manuals_runtime_loads_by_entry_point(server, receiver, deploy):
    deployment = deploy(runtime="poll")
    server.trigger(deployment, sender="ann", text="Lunch at noon?")
    assert replies(receiver, 1)[0].startswith("Lunch at noon?\n\n1. Yes\n2. No")

    server.trigger(deployment, sender="ann", text="1")

    assert replies(receiver, 2)[1] == "ann chose Yes."


def test_the_manuals_tool_loads_by_entry_point(server, receiver, deploy, server_model):
    server_model.script.append(call("order_status", order="A7"))

    server.trigger(deploy(tools=["order_*"]), sender="ann", text="Where is A7?")

    assert replies(receiver, 1) == ['Echo: {"order": "A7", "status": "shipped"}']
