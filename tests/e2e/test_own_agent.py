"""A team's own agents, their files, and a scripted MCP server, through the real `serve`."""

import sys
from base64 import b64decode, b64encode

import httpx2
import pytest

from tests.e2e.harness import ROOT, Install
from tests.fakes.a2a_agent import CHART, HEADERS, A2aAgent
from tests.fakes.model import call
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for

pytestmark = [pytest.mark.e2e, pytest.mark.store]

WAITS = {
    "ASTRABOX_SWEEP_SECONDS": "0.2",
    "ASTRABOX_LEASE_SECONDS": "3",
    "ASTRABOX_RETRY_FIRST_SECONDS": "0.2",
}
REPORT = bytes(range(256)) * 8192  # Larger than an ordinary request may be.


def test_questions_and_files_stored_before_a_kill_are_posted_once(tmp_path, model, receiver):
    def posted(inbox):
        bodies = {body["message_id"]: body for body in receiver.accepted(inbox)}.values()
        return [body["text"] or b64decode(body["files"][0]["data"]) for body in bodies]

    with A2aAgent() as painter, Receiver() as reporter, Install(tmp_path, WAITS | model.env) as install:

        def start_chat(inbox, text, agent, **fields):
            config = {"callback_url": f"{receiver.url}/{inbox}"}
            deployment = install.deploy(agent=agent, channel_config=config, **fields)
            install.trigger(deployment, message_id="1", sender="ann", text=text)
            return deployment

        install.start()
        receiver.fail(503, times=10_000)
        painting = start_chat("a2a", "paint it", painter.agent)

        reporter.fail(202)
        config = {"url": f"{reporter.url}/turns"}
        start_chat("http", "report?", {"runtime": "http", "runtime_config": config, "headers": HEADERS})
        [turn] = wait_for(lambda: reporter.attempts, "the http agent's Turn")
        result = {"files": [{"name": "report.bin", "data": b64encode(REPORT).decode()}]}
        httpx2.post(turn.json["result_url"], json=result, timeout=60).raise_for_status()

        shop = [sys.executable, str(ROOT / "tests/fakes/mcp_shop.py"), str(tmp_path / "ledger")]
        install.create("mcp-servers", name="shop", transport="stdio", command=shop, needs_approval=False)
        install.create("roles", name="clerk", tools=["shop_receipt"])
        model.script += [call("shop_receipt"), "Your receipt."]
        rule = {"role": "clerk", "members": "everyone"}
        start_chat("mcp", "receipt?", {"tools": ["shop_*"]}, access={"default": rule})

        wait_for(lambda: len(install.results("deliveries")) == 4, "all to be stored")
        install.kill()
        receiver.script.clear()
        if install.cluster:
            install.launch("worker")
        install.start()
        wait_for(lambda: posted("a2a"), "the question")
        install.trigger(painting, message_id="2", sender="ann", text="green")
        wait_for(lambda: len(install.results("deliveries", state="delivered")) == 6, "every receipt")

    assert posted("a2a")[1:] == ["It is green.", CHART]
    assert posted("http") == [REPORT]
    assert posted("mcp") == ["Your receipt.", b"a receipt"]
    assert turn.headers["x-api-key"] == HEADERS["X-Api-Key"]
    assert HEADERS["X-Api-Key"] not in install.log
