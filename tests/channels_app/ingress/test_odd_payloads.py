"""Whatever an authentic webhook sends, it is stored whole or refused by name, and never crashes anything."""

import itertools
import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from channels_app.adapters.generic_json.payloads import Payload
from inbox.models import Message

_numbers = itertools.count()

AWKWARD = "\x00\ud800\udbff\r\n\t\x1b\u2028\u202e\ufeff\uffff\U0010ffff%_\\'\"<>{}, "
texts = st.text(st.sampled_from(AWKWARD) | st.characters(), min_size=1, max_size=20)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
files = st.fixed_dictionaries(
    {"data": st.just("aGk=") | texts}, optional={"name": texts, "media_type": texts}
)
WELL_TYPED = {
    **dict.fromkeys(["sender", "sender_name", "room", "room_title", "conversation_id", "reply_to"], texts),
    **dict.fromkeys(["mention", "follow_reply_chain", "sender_is_bot"], st.booleans()),
    "thread": st.fixed_dictionaries({"id": texts}, optional={"kind": st.sampled_from(["topic", "thread"])}),
    "attachments": st.lists(files, max_size=2),
}
moments = anything | st.datetimes().map(datetime.isoformat) | st.integers(-(10**30), 10**30).map(str)

# Examples share one Deployment, so they also meet each other's chats and senders.
seeded = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def as_stored(text):
    return "".join("\ufffd" if each == "\x00" or "\ud800" <= each <= "\udfff" else each for each in text)


@pytest.fixture
def post(client, bot, worker):
    def send(body):
        headers = {"authorization": f"Bearer {bot.secret}"}
        raw = body if isinstance(body, bytes) else json.dumps({"message_id": f"m{next(_numbers)}", **body})
        response = client.generic("POST", f"{bot.url}/trigger", raw, "application/json", headers=headers)
        worker.drain()
        assert not Message.objects.filter(outcome="failed").exists()
        return response

    return send


def stored(response):
    assert response.status_code == 200, response.json()
    return Message.objects.get(pk=response.json()["id"])


@seeded
@given(text=texts, fields=st.fixed_dictionaries({}, optional=WELL_TYPED))
@example(text="a\x00b\ud800c", fields={"sender": "\x00", "room": "\udc00", "mention": True})
def test_odd_characters_are_replaced_and_no_text_is_lost(post, text, fields):
    sent = json.loads(json.dumps(text))  # JSON joins two surrogates that happen to make a pair.

    message = stored(post({"text": text, **fields}))

    assert message.event.text == as_stored(sent)
    assert message.outcome in ("answered", "context")


@seeded
@given(
    moment=moments.filter(lambda value: not any(word in json.dumps(value) for word in ("NaN", "Infinity")))
)
@example(moment="0001-01-01T00:00:00+23:59")
@example(moment="9999-12-31T23:59:59-23:59")
@example(moment="2016-12-31T23:59:60Z")
@example(moment=1e308)
@example(moment=10**400)
def test_no_timestamp_costs_a_message_or_a_recall(post, moment):
    message = stored(post({"text": "hi", "room": "ops", "sent_at": moment}))

    assert message.event.text == "hi"
    assert message.event.sent_at.year >= 1970
    assert stored(post({"recall": message.dedup_key, "sent_at": moment})).recalled_at


@pytest.mark.parametrize(
    "moment", ["2024-05-01T14:00:00+02:00", "2024-05-01T12:00:00", 1714564800, 1714564800000]
)
def test_a_usable_timestamp_is_kept(post, moment):
    message = stored(post({"text": "hi", "sent_at": moment}))

    assert message.event.sent_at == datetime(2024, 5, 1, 12, tzinfo=UTC)


@settings(seeded, max_examples=100)
@given(
    field=st.sampled_from(sorted(set(Payload.model_fields) - {"text", "recall", "forwarded_from"})),
    value=anything,
)
@example(field="sender", value=10**400)
@example(field="thread", value={"id": ""})
def test_a_value_of_any_type_is_taken_or_refused_by_name(post, field, value):
    before = Message.objects.count()

    response = post({"text": "hi", "sender": "ann", field: value})

    if response.status_code == 400:
        assert field in response.json()["message"] or response.json()["code"] == "INVALID_JSON"
        assert Message.objects.count() == before
    else:
        assert stored(response).event.text == "hi"


no_object = st.binary(max_size=40).filter(lambda body: b"}" not in body)


@seeded
@given(body=no_object | anything.map(lambda value: json.dumps([value]).encode()))
@example(body=b'{"text": "\xff"}')
@example(body=b'{"text": ' + b"9" * 5000 + b"}")
@example(body=b'{"text": ' + b'{"a": ' * 100_000)
def test_a_body_that_is_no_json_object_is_a_400(post, body):
    response = post(body)

    assert response.status_code == 400
    assert response.json()["code"] in ("INVALID_JSON", "JSON_TOO_DEEP")


@pytest.mark.parametrize("field", ["sent_at", "sender", "extra"])
def test_a_number_too_large_for_a_float_costs_no_message(post, field):
    assert stored(post(b'{"text": "hi", "%s": 1e999}' % field.encode())).event.text == "hi"
