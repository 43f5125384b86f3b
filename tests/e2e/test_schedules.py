"""Schedules, reminders, event hooks and wake-up calls through the real `serve`."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

from tests.e2e.harness import ROOT, Install
from tests.fakes.alertmanager import alertmanager
from tests.fakes.model import Say, call
from tests.fakes.server import wait_for
from tests.fakes.synapse import shared_synapse

pytestmark = pytest.mark.e2e

WAITS = {
    "ASTRABOX_SWEEP_SECONDS": "0.2",
    "ASTRABOX_LEASE_SECONDS": "3",
    "ASTRABOX_RETRY_FIRST_SECONDS": "0.2",
    "ASTRABOX_HOOK_GATHER_SECONDS": "0.1",
}
MANUAL = (ROOT / "docs/schedules.md").read_text()


def from_now(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def from_manual(route):
    """The body that the manual's example posts to a route."""
    return json.loads(re.search(rf"/api/v1/{route} .*?<<EOF\n(.*?)\nEOF", MANUAL, re.DOTALL)[1])


def texts(receiver):
    return sorted(body["text"] for body in receiver.accepted())


@pytest.mark.store
def test_what_was_stored_before_a_kill_is_posted_once(tmp_path, model, receiver):
    with Install(tmp_path, WAITS | model.env) as install:
        install.start()
        config = {"callback_url": f"{receiver.url}/replies"}
        deployment = install.deploy(agent={"tools": ["remind"]}, channel_config=config)
        place = {"deployment_id": deployment["id"]}
        model.script += [call("remind", text="tea", in_minutes=0.05), "Will do."]
        install.trigger(deployment, message_id="m", sender="ann", text="remind me")
        wait_for(receiver.accepted, "the confirmation")
        receiver.fail(503, times=1000)
        [session] = install.results("sessions")

        # Turns stop halfway, and Deliveries are refused, until the kill.
        gate = threading.Event()
        model.respond = lambda request: Say(re.search(r"say (\w+)", request.last)[1], gate=gate)
        install.create("schedules", **place, room="a", text="fixed", at=from_now(0))
        install.create("schedules", **place, room="b", instruction="say summary", at=from_now(0))
        hook = install.create("event-hooks", **place, room="c", instruction="Do as it says.")

        def send_event_and_wake():
            bearer = {"authorization": f"Bearer {hook['secret']}"}
            wake = {"text": "say woken", "conversation": "ann"}
            install.api.post(
                f"sessions/{session['id']}/wake", json=wake, headers={"idempotency-key": "k"}
            ).raise_for_status()
            return httpx2.post(hook["url"], json={"alert": "say event"}, headers=bearer).json()["status"]

        assert send_event_and_wake() == "accepted"
        wait_for(
            lambda: len(model.requests) == 5 and len(install.results("deliveries")) == 3, "all to be stored"
        )
        install.create("schedules", **place, room="d", text="missed", at=from_now(1))
        install.kill()

        gate.set()
        receiver.script.clear()
        if install.cluster:
            install.launch("worker")
        install.start()

        assert send_event_and_wake() == "duplicate"
        wait_for(lambda: len(receiver.accepted()) >= 7, "every post")
        wait_for(lambda: len(install.results("deliveries", state="delivered")) == 7, "every receipt")
        assert texts(receiver) == [
            "Reminder: tea",
            "Will do.",
            "event",
            "fixed",
            "missed",
            "summary",
            "woken",
        ]
        assert len(install.results("deliveries")) == 7


@pytest.mark.alertmanager
def test_the_manuals_hook_hears_alertmanager_fire_and_resolve(server, server_model, receiver):
    deployment = server.deploy(channel_config={"callback_url": f"{receiver.url}/alerts"})
    hook = server.create("event-hooks", **from_manual("event-hooks") | {"deployment_id": deployment["id"]})
    config = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
    config = config.replace("HOOK_URL", hook["url"]).replace("HOOK_SECRET", hook["secret"])
    config = config.replace("route:\n", "route:\n  group_wait: 0s\n  group_interval: 1s\n")

    def summarise(request):
        told = json.loads(request.last[request.last.index("{") :])
        return f"{told['commonAnnotations']['summary']}: {told['status']}"

    server_model.respond = summarise
    alert = {"labels": {"alertname": "DiskFull"}, "annotations": {"summary": "db1 is full"}}
    with alertmanager(config) as send:
        send(alert | {"startsAt": from_now(-60)})
        wait_for(receiver.accepted, "the alert")
        send(alert | {"startsAt": from_now(-60), "endsAt": from_now(-1)})
        wait_for(lambda: len(receiver.accepted()) == 2, "its end")

    assert texts(receiver) == ["db1 is full: firing", "db1 is full: resolved"]


@pytest.mark.synapse
def test_schedules_post_into_a_matrix_room_that_has_never_spoken(server, server_model):
    synapse = shared_synapse()
    alice, bot = synapse.user("Alice"), synapse.user("Astra Box")
    room = alice.create_room(joined=[bot])
    deployment = server.deploy(
        "matrix", channel_config={"homeserver_url": synapse.url}, credentials={"access_token": bot.token}
    )
    place = {"deployment_id": deployment["id"], "room": f"matrix:chat:{room}"}
    server_model.script.append("A quiet day.")

    def posts():
        return sorted(event["content"]["body"] for event in alice.messages(room, bot))

    try:
        server.create("schedules", **place, text="Good morning", at=from_now(0))
        summary = server.create("schedules", **from_manual("schedules") | place)
        server.api.post(f"schedules/{summary['id']}/run").raise_for_status()
        wait_for(lambda: len(posts()) == 2, "both posts")
    finally:
        server.api.delete(f"deployments/{deployment['id']}").raise_for_status()

    assert posts() == ["A quiet day.", "Good morning"]


@pytest.mark.synapse
def test_a_schedule_posts_a_file_into_a_matrix_room_that_has_never_spoken(server, receiver):
    synapse = shared_synapse()
    alice, bot = synapse.user("Alice"), synapse.user("Astra Box")
    room = alice.create_room(joined=[bot])
    receiver.script.append((200, {}, {"files": [{"name": "sales.csv", "data": "MSwy"}]}))
    deployment = server.deploy(
        "matrix",
        agent={"runtime": "http", "runtime_config": {"url": f"{receiver.url}/turns"}},
        channel_config={"homeserver_url": synapse.url},
        credentials={"access_token": bot.token},
    )
    place = {"deployment_id": deployment["id"], "room": f"matrix:chat:{room}"}

    try:
        server.create("schedules", **place, instruction="Post the sales.", at=from_now(0))
        assert wait_for(lambda: alice.files(room, bot), "the file") == [("sales.csv", b"1,2")]
    finally:
        server.api.delete(f"deployments/{deployment['id']}").raise_for_status()
