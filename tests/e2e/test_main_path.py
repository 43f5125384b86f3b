"""A webhook message becomes a reply, through the real `serve`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from standardwebhooks import Webhook

from tests.e2e.harness import Install
from tests.fakes.model import Say
from tests.fakes.receiver import signed_headers
from tests.fakes.server import wait_for

pytestmark = [pytest.mark.e2e, pytest.mark.store]


@pytest.fixture
def model(server_model):
    return server_model


@pytest.fixture
def deployment(server, receiver):
    return server.deploy(channel_config={"callback_url": f"{receiver.url}/replies"})


def all_delivered(server, deployment):
    messages = server.messages(deployment)
    return all(m["deliveries"] and m["deliveries"][0]["state"] == "delivered" for m in messages) and messages


def exchange_signed(server, deployment, model, receiver):
    model.script.append("Hello to you.")
    body = json.dumps({"message_id": "m1", "sender": "ann", "text": "Hello?"}).encode()

    response = httpx2.post(
        deployment["trigger_url"], content=body, headers=signed_headers(deployment["secret"], body)
    )

    assert response.json()["status"] == "accepted"
    [attempt] = wait_for(lambda: receiver.attempts, "the reply")
    reply = Webhook(deployment["secret"]).verify(attempt.body, attempt.headers)
    assert reply == {
        "type": "reply",
        "message_id": attempt.headers["webhook-id"],
        "conversation_id": "ann",
        "reply_to": "m1",
        "text": "Hello to you.",
        "citations": [],
    }
    [message] = wait_for(lambda: all_delivered(server, deployment), "the receipt")
    assert (message["outcome"], message["input_tokens"], message["output_tokens"]) == ("answered", 11, 7)
    assert message["deliveries"][0]["receipts"] == [reply["message_id"]]


def test_a_signed_message_gets_the_models_reply_signed(server, deployment, model, receiver):
    exchange_signed(server, deployment, model, receiver)


@pytest.mark.cluster
def test_web_worker_and_sources_run_as_separate_processes(tmp_path, model, receiver):
    with Install(tmp_path, model.env, fresh=True) as install:
        for part in ("web", "worker", "sources"):
            install.start(only=part)
        deployment = install.deploy(channel_config={"callback_url": f"{receiver.url}/replies"})
        exchange_signed(install, deployment, model, receiver)
        assert install.stop() == [0, 0, 0]


def test_twenty_copies_at_once_and_one_after_a_restart_get_one_reply(server, deployment, model, receiver):
    def post(_=None):
        return server.trigger(deployment, message_id="same", sender="ann", text="Once, please").json()

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(post, range(20)))
    wait_for(lambda: all_delivered(server, deployment), "the reply")
    assert server.stop() == [0]
    server.start()
    answers.append(post())
    server.trigger(deployment, message_id="next", sender="ann", text="And this")
    wait_for(lambda: all_delivered(server, deployment), "the next reply")

    assert sorted(answer["status"] for answer in answers) == ["accepted"] + ["duplicate"] * 20
    assert len({answer["id"] for answer in answers}) == 1
    assert [request.last for request in model.requests] == ["Once, please", "And this"]
    assert [reply["reply_to"] for reply in receiver.accepted()] == ["same", "next"]


def test_fifty_acknowledged_messages_survive_kill_9(server, deployment, model, receiver):
    model.respond = lambda request: Say("Never finished", gate=threading.Event())
    for number in range(50):
        assert server.trigger(
            deployment, message_id=f"m{number}", sender=f"u{number}", text=f"Q{number}"
        ).is_success
    wait_for(lambda: len(model.requests) >= 25, "Turns to be under way")

    server.kill()
    model.reset()
    server.start()

    assert len(wait_for(lambda: all_delivered(server, deployment), "every reply", 120)) == 50
    replies = sorted((reply["reply_to"], reply["text"]) for reply in receiver.accepted())
    assert replies == sorted((f"m{number}", f"Echo: Q{number}") for number in range(50))


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_is_refused_and_not_stored(server, deployment, chunked):
    body = json.dumps({"sender": "ann", "text": "x" * 2**20}).encode()

    response = httpx2.post(
        deployment["trigger_url"],
        content=iter([body]) if chunked else body,
        headers=signed_headers(deployment["secret"], body),
    )

    assert (response.status_code, response.json()["code"]) == (413, "BODY_TOO_LARGE")
    assert server.messages(deployment) == []


def test_a_chunked_body_arrives_whole(server, deployment, model):
    body = json.dumps({"sender": "ann", "text": "in pieces"}).encode()

    httpx2.post(
        deployment["trigger_url"],
        content=iter([body[:9], body[9:]]),
        headers=signed_headers(deployment["secret"], body),
    )

    [message] = wait_for(lambda: all_delivered(server, deployment), "the reply")
    assert message["text"] == "in pieces"


def test_the_starter_agent_uses_the_configured_model(server, model):
    model.script.append("From the model.")

    assert server.run("say", "Who are you?").stdout == "From the model.\n"
