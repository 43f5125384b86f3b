"""A real MCP server's tool, through the real `serve`, across restarts."""

import json
import sys

import pytest

from tests.e2e.harness import ROOT, Install
from tests.e2e.programs import listening
from tests.fakes.model import FakeModel, call
from tests.fakes.receiver import Receiver
from tests.fakes.server import free_port, wait_for

pytestmark = pytest.mark.e2e

SHOP = ROOT / "tests/fakes/mcp_shop.py"
SECRET = "shop-secret-0123"
TRANSPORTS = ("stdio", "http")


@pytest.fixture(scope="module")
def model():
    def respond(request):
        """A message is the tool's name and its arguments. A result is repeated."""
        if request["messages"][-1]["role"] == "tool":
            return request.last
        name, arguments = request.last.split(" ", 1)
        return call(name, **json.loads(arguments))

    with FakeModel() as server:
        server.respond = respond
        yield server


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "ledger"
    path.touch()
    return path


@pytest.fixture(scope="module")
def server(tmp_path_factory, model, ledger):
    port = free_port()
    servers = [
        {"name": "stdio", "transport": "stdio", "command": [sys.executable, str(SHOP), str(ledger)]},
        {"name": "http", "url": f"http://127.0.0.1:{port}/mcp"},
    ]
    configure = "from deployments.actions import save_mcp_server\n" + "\n".join(
        f"save_mcp_server(None, {fields | {'secrets': {'token': SECRET}}!r}, actor=None)"
        for fields in servers
    )
    env = model.env | {"ASTRABOX_LEASE_SECONDS": "6"}
    with Install(tmp_path_factory.mktemp("tools"), env) as install, listening(port, SHOP, ledger, port):
        install.start()
        install.run("shell", "-c", configure)
        yield install


class Chat:
    """A DM with a new Agent, which has been asked for a refund and waits for approval."""

    def __init__(self, server, receiver, transport, **arguments):
        self._server, self._receiver, self._inbox = server, receiver, f"{transport}{arguments['order']}"
        self.deployment = server.deploy(
            name=self._inbox,
            agent={"tools": [f"{transport}_*"]},
            channel_config={"callback_url": f"{receiver.url}/{self._inbox}"},
        )
        server.trigger(self.deployment, sender="ann", text=f"{transport}_refund {json.dumps(arguments)}")

    def received(self, count):
        """The first `count` messages. A crash may repeat a delivery, under the same ID."""

        def distinct():
            return list({body["message_id"]: body for body in self._receiver.accepted(self._inbox)}.values())

        wait_for(lambda: len(distinct()) >= count, f"{count} messages")
        return distinct()

    def approve(self):
        action = self.received(1)[0]["question"]["choices"][0]["action"]
        assert self._server.trigger(self.deployment, sender="ann", action=action).is_success


def calls(ledger, order):
    return [line for line in map(json.loads, ledger.read_text().splitlines()) if line["order"] == order]


def test_a_tool_runs_once_after_an_approval_that_spans_a_restart(server, receiver, ledger):
    chats = {
        order: Chat(server, receiver, transport, order=order) for order, transport in enumerate(TRANSPORTS)
    }
    for chat in chats.values():
        chat.received(1)
    assert [calls(ledger, order) for order in chats] == [[], []]

    server.kill()
    server.start()

    for order, chat in chats.items():
        chat.approve()
        chat.approve()
        assert {body["text"] for body in chat.received(3)[1:]} == {
            f"Refunded order {order}.",
            "That question has already been decided or closed.",
        }
        assert calls(ledger, order) == [{"order": order, "secret": SECRET, "sender": "ann"}]
    assert SECRET not in server.log


def test_a_tools_error_reaches_the_model(server, receiver):
    chat = Chat(server, receiver, "http", order=-1)

    chat.approve()

    text = chat.received(2)[1]["text"]
    assert (text.startswith("Error:"), text.endswith("No such order.")) == (True, True)


@pytest.mark.store
def test_kill_9_during_a_call_leaves_needs_repair_and_no_second_call(server, receiver, ledger):
    chat = Chat(server, receiver, "http", order=9, hang=True)
    chat.approve()
    wait_for(lambda: calls(ledger, 9), "the call to start")

    server.kill()
    server.start()

    assert chat.received(2)[1]["type"] == "notice"
    [broken] = server.results(f"agents/{chat.deployment['agent_id']}/inbox", state="needs_repair")
    assert server.api.get(f"admissions/{broken['id']}").json()["tools"] == [
        {"name": "http_refund", "state": "started"}
    ]
    assert len(calls(ledger, 9)) == 1
