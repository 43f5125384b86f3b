"""Payloads that Slack really sent, and damaged ones."""

import json
import re
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.channels_app.adapters.slack.conftest import resolve, webhook_binding
from tests.fakes import slack as fake
from tests.fakes.mangling import mangled
from tests.fakes.strict_platform import DATA

needs_data = pytest.mark.skipif(not DATA.exists(), reason="The recorded payloads are not at hand.")
RECORDED_BOT = "U00FAKEBOT01"


def recorded():
    """Each payload, with the bot that it was sent to."""
    for path in sorted((DATA / "vercel-chat").rglob("*.json")):
        if "slack" in str(path.relative_to(DATA)):
            fixture = json.loads(path.read_text())
            for payload in fixture.values():
                if isinstance(payload, dict) and "token" in payload:
                    yield payload, payload.get("authorizations", [{}])[0].get("user_id", fixture["botUserId"])
    log = (DATA / "vercel-chat" / "slack-sample-messages.md").read_text()
    for body in re.findall(r"body: ['`](.*)['`]$", log, re.MULTILINE):
        yield json.loads(body.replace("\\\\", "\\")), RECORDED_BOT


def expected(payload, bot):
    event = payload.get("event", {})
    if payload.get("type") == "block_actions":
        return "press" if payload["actions"][0].get("value") else "ignored"
    if event.get("type") in ("reaction_added", "reaction_removed"):
        return "reaction"
    spoken = event.get("type") in ("message", "app_mention") and "subtype" not in event
    return "message" if spoken and event["user"] not in (bot, "USLACK") else "ignored"


@needs_data
def test_every_recorded_payload_is_understood_or_ignored_with_a_reason():
    outcomes = []
    for payload, bot in recorded():
        inbound = resolve(payload, bot_user_id=bot)
        kinds = {"ignored": inbound.ignore_reason, "press": inbound.action, "reaction": inbound.reaction}
        outcomes.append(next((kind for kind, found in kinds.items() if found), "message"))
        assert outcomes[-1] == expected(payload, bot), payload
        assert "cannot be read" not in (inbound.ignore_reason or ""), payload
        if outcomes[-1] == "message":
            event = payload["event"]
            assert inbound.dedup_key == f"{event['channel']}:{event['ts']}"
            assert inbound.attention.is_mention == (f"<@{bot}>" in event["text"])
            assert len(inbound.attachments) == len(event.get("files", []))

    assert len(outcomes) > 40
    assert set(outcomes) == {"message", "press", "reaction", "ignored"}


@needs_data
def test_a_recorded_table_keeps_its_cells():
    (payload,) = (payload for payload, _ in recorded() if payload.get("event_id") == "Ev0ATABLE001")

    assert resolve(payload).content.endswith("Manufacturer | Identifier Listed | Units\nSamsung | QB55C | 3")


@needs_data
def test_the_sdks_samples_are_ignored_while_blank_and_understood_once_filled_in():
    understood = set()
    for path in (DATA / "java-slack-sdk").rglob("*Payload.json"):
        payload = json.loads(path.read_text())
        assert resolve(payload).ignore_reason, path.name
        filled = {"channel": "C1", "user": "U1", "ts": "1.0", "text": "hi", "edited": None}
        payload.get("event", {}).update(filled)
        if not resolve(payload).ignore_reason:
            understood.add(path.stem.removesuffix("Payload"))

    spoken = {"Message", "MessageBot", "MessageFileShare", "MessageMe", "MessageThreadBroadcast"}
    assert understood == {"AppMention", *spoken}


def test_a_slash_command_is_ignored_with_a_reason(provider):
    body = urlencode({"command": "/deploy", "text": ""}).encode()
    headers = fake.sign(body, "application/x-www-form-urlencoded")

    inbound = provider.verify_and_resolve(headers=headers, raw_body=body, binding=webhook_binding())

    assert "/deploy" in inbound.ignore_reason


EVENT = fake.message(
    f"{fake.MENTION} <https://a.example|a>",
    ts="2.0",
    thread_ts="1.0",
    user_profile={"name": "member"},
    files=[{"id": "F1", "name": "a", "mimetype": "image/png", "url_private": "https://a.example"}],
    attachments=[{"text": "a", "blocks": [{"rows": [[{"text": "a"}, {"elements": [{"value": 1}]}]]}]}],
)
SAMPLES = [
    *(fake.callback(event) for event in (EVENT, fake.deletion(EVENT), fake.edit(EVENT, subtype="tombstone"))),
    fake.press(fake.Post("C1", "2.0", "1.0", {}), {"type": "button", "value": "a"}),
    {"type": "url_verification", "challenge": "a"},
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(SAMPLES).flatmap(mangled).flatmap(mangled))
def test_a_damaged_payload_is_understood_or_ignored_with_a_reason(payload):
    inbound = resolve(payload)

    assert inbound.ignore_reason or inbound.recall or (inbound.dedup_key and inbound.participant)
