"""The trigger route: who may call it, what it stores, and what it answers."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    ChannelAliasLink,
    ChannelCallbackResponse,
    ChannelDescriptor,
    ChannelField,
    ChannelInbound,
    ChannelRecall,
    ChannelRoom,
    callback_context,
)
from inbox.models import Admission, Message, SourceEvent, Turn
from tests.channels_app.scripted import MENTION, Scripted
from tests.factories import AgentFactory
from tests.fakes import slack
from tests.fakes.model import Say
from tests.fakes.receiver import signed_headers

BODY = json.dumps({"sender": "ann", "text": "hello"}).encode()
OTHER_SECRET = "whsec_" + "A" * 32


def post_raw(client, bot, body, headers):
    return client.post(f"{bot.url}/trigger", body, content_type="application/json", headers=headers)


@pytest.mark.store
@pytest.mark.parametrize(
    ("body", "sign", "status", "code"),
    [
        (BODY, lambda secret, body: signed_headers(OTHER_SECRET, body), 401, "INVALID_SIGNATURE"),
        (BODY, lambda secret, body: signed_headers(secret, body + b" "), 401, "INVALID_SIGNATURE"),
        (
            BODY,
            lambda s, b: signed_headers(s, b, at=datetime.now(UTC) - timedelta(minutes=6)),
            401,
            "STALE_TIMESTAMP",
        ),
        (BODY, lambda secret, body: {"authorization": f"Bearer {OTHER_SECRET}"}, 401, "NOT_AUTHENTICATED"),
        (BODY, lambda secret, body: {}, 401, "NOT_AUTHENTICATED"),
        (b'{"text": ', signed_headers, 400, "INVALID_JSON"),
        (b"[1]", signed_headers, 400, "INVALID_JSON"),
        (b'{"text": ["a"]}', signed_headers, 400, "INVALID_PAYLOAD"),
        (b'{"text": "a", "signal": "observation"}', signed_headers, 400, "INVALID_PAYLOAD"),
        (b" " * 2**20 + BODY, signed_headers, 413, "BODY_TOO_LARGE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_named_and_stores_nothing(client, bot, body, sign, status, code):
    response = post_raw(client, bot, body, sign(bot.secret, body))

    assert (response.status_code, response.json()["code"]) == (status, code)
    assert not Message.objects.exists()
    assert not SourceEvent.objects.exists()


def test_the_webhook_id_is_the_default_key(client, bot):
    answers = [
        post_raw(client, bot, BODY, signed_headers(bot.secret, BODY, "evt-7")).json() for _ in range(2)
    ]

    assert [answer["status"] for answer in answers] == ["accepted", "duplicate"]
    assert Message.objects.get().dedup_key == "evt-7"


def test_an_unknown_or_disabled_deployment_is_a_404(client, bot):
    bot.edit(enabled=False)

    assert bot.post("hello").status_code == 404
    assert client.post(f"/api/v1/deployments/{uuid.uuid4()}/trigger").status_code == 404


@pytest.mark.store
def test_chatter_is_stored_without_a_task_and_becomes_context_once(bot, worker, model):
    bot.post("the deploy is stuck", room="ops", sender="bob")
    assert not worker.step()

    bot.send("any idea?", room="ops", mention=True)
    bot.send("and now?", room="ops", mention=True)

    assert "bob: the deploy is stuck" in model.requests[0].last
    assert "the deploy is stuck" not in model.requests[1].last


def test_the_policy_all_answers_chatter(make_bot):
    assert make_bot(attention_policy="all").send("hi all", room="ops").reason_code == "policy_all"


def test_a_session_remembers_and_another_conversation_does_not(bot, model):
    model.script.append("Noted.")
    bot.send("My cat is Tom")
    bot.send("Its name?")
    bot.send("Its name?", sender="bob")

    last_lines = [message["content"].splitlines()[-1] for message in model.requests[1]["messages"][1:]]
    assert last_lines == ["My cat is Tom", "Noted.", "Its name?"]
    assert "Tom" not in model.requests[2].prompt


def test_a_room_and_a_sender_with_one_name_share_nothing(bot, model):
    bot.send("my private words", sender="ops")
    bot.send("hello", room="ops", mention=True)

    assert "private" not in model.requests[1].prompt


@pytest.mark.store
def test_message_41_in_two_chats_gets_two_answers(platform):
    for chat in ("a", "b"):
        platform.send(f"in {chat}", dedup_key=f"{chat}:41", conversation_key=chat, reply_context={"to": chat})

    assert [(sent.reply_context["to"], sent.text) for sent in platform.provider.sent] == [
        ("a", "Echo: in a"),
        ("b", "Echo: in b"),
    ]


@pytest.mark.store
def test_the_first_body_stands_when_a_failed_message_is_redelivered(bot, model):

    model.script.append(Say(status=401))
    assert bot.send("first", message_id="k").outcome == "failed"

    again = bot.send("second", message_id="k")

    assert (again.text, again.outcome, len(model.requests)) == ("first", "failed", 1)


def test_a_sender_outside_the_list_leaves_only_ids(make_bot, model):
    bot = make_bot(allowed_participants=["ann"])

    refused = [bot.send("secret plans", sender="eve"), bot.send("secret plans", sender=None)]

    assert {(message.outcome, message.reason_code) for message in refused} == {
        ("refused", "sender_not_allowed")
    }
    assert not SourceEvent.objects.exists()
    assert bot.send("hello").outcome == "answered"


def test_an_ignored_event_is_recorded_with_its_ack_extra_and_frees_its_key(platform):
    answer = platform.say("", dedup_key="k", ignore_reason="a handshake", ack_extra={"challenge": "abc"})
    assert (answer["status"], answer["challenge"]) == ("ignored", "abc")
    assert "a handshake" in Message.objects.get().reason
    assert not Admission.objects.exists()

    assert platform.send("real", dedup_key="k").outcome == "answered"
    assert platform.say("edited", dedup_key="k", ignore_reason="an edit")["status"] == "ignored"
    assert Message.objects.get().text == "real"


@pytest.mark.parametrize(("retain_context", "outcome"), [(False, "answered"), (True, "context")])
def test_without_attention_only_retained_context_is_ordinary(platform, retain_context, outcome):
    assert platform.send("ticket", retain_context=retain_context).outcome == outcome


def test_a_providers_refusal_is_its_answer_and_its_crash_is_a_500(platform):
    refused = platform.post(APIError("NOT_OURS", "Wrong signature.", 401))
    crashed = platform.post(KeyError("internal detail"))

    assert (refused.status_code, refused.json()) == (401, {"code": "NOT_OURS", "message": "Wrong signature."})
    assert crashed.status_code == 500
    assert "internal detail" not in crashed.content.decode()


@pytest.mark.store
def test_a_linked_alias_resolves_even_when_it_comes_before_the_receipt(platform):
    link = ChannelInbound(alias_link=ChannelAliasLink(existing_alias="sent-1", new_alias="final-id"))
    assert platform.post(link).json()["status"] == "linked"
    platform.send("question", attention=MENTION, retain_context=True)

    assert platform.send("thanks", reference="final-id", retain_context=True).reason_code == "reply_to_agent"


@pytest.mark.store
def test_a_burst_joins_the_turn_of_the_message_that_mentions(platform, worker, model):
    room = {"room": ChannelRoom("chat"), "retain_context": True, "album_id": "album", "hold_seconds": 1}
    platform.say("photo one", **room)
    platform.say("photo two", attention=MENTION, **room)
    platform.say("photo three", **room)

    worker.later(2)

    assert Turn.objects.get().messages.count() == 3


class WithCallback(Scripted):
    def describe(self):
        token = ChannelField("token", "Token", secret=True)
        return ChannelDescriptor("scripted", "Scripted", credential_fields=(token,), callback_path="events")

    async def forward_callback(self, *, deployment_id, method, path, query, headers, raw_body):
        context = callback_context()
        self.bindings.append(context.binding)
        receipt = await context.ingest(ChannelInbound(raw_body.decode(), {"to": "x"}, dedup_key="k"))
        return ChannelCallbackResponse(202, {"x-seen": f"{method} {path}?{query}"}, receipt.status.encode())


def test_a_callback_is_forwarded_and_can_ingest(make_platform, client, worker):
    platform = make_platform(WithCallback(), credentials={"token": "very-secret"})

    response = client.put(f"{platform.url}/callback/events/a?b=1", "hello", content_type="text/plain")
    worker.drain()

    assert (response.status_code, response["x-seen"], response.content) == (
        202,
        "PUT events/a?b=1",
        b"accepted",
    )
    assert platform.provider.texts == ["Echo: hello"]


def test_credentials_reach_deliveries_and_no_request(make_platform, client):
    platform = make_platform(WithCallback(), credentials={"token": "very-secret"})

    client.post(f"{platform.url}/callback/events", "hello", content_type="text/plain")
    platform.send("hello")

    assert len(platform.provider.bindings) == 2
    assert not any("channel_credentials" in binding for binding in platform.provider.bindings)
    assert platform.provider.sent[0].binding["channel_credentials"] == {"token": "very-secret"}


@pytest.mark.parametrize("method", ["OPTIONS", "TRACE", "PROPFIND", "DISPATCH"])
def test_a_callback_takes_any_method(make_platform, client, method):
    platform = make_platform(WithCallback(), credentials={"token": "very-secret"})

    response = client.generic(method, f"{platform.url}/callback/events", "hello")

    assert (response.status_code, response["x-seen"]) == (202, f"{method} events?")


def test_a_provider_without_a_callback_has_no_such_route(client, bot):
    assert client.post(f"{bot.url}/callback/events").status_code == 404


def test_the_echo_of_a_notice_starts_no_loop(bot, model):
    model.script.append(Say(status=401))
    bot.send("hello")
    [notice] = bot.received

    assert bot.send(notice["text"], message_id=notice["message_id"]).reason_code == "own_message"


@pytest.mark.store
def test_an_alias_is_linked_though_its_echo_was_ignored_first(platform):
    platform.send("question", attention=MENTION, retain_context=True)
    platform.say("", dedup_key="final-id", ignore_reason="our own echo")
    platform.post(ChannelInbound(alias_link=ChannelAliasLink("sent-1", "final-id")))

    assert platform.send("thanks", reference="final-id", retain_context=True).reason_code == "reply_to_agent"


@pytest.mark.store
@pytest.mark.parametrize("flaw", [{"recall": ChannelRecall("")}, {"reply_context": {"to": uuid.UUID(int=1)}}])
def test_an_inbound_that_could_never_be_stored_is_acknowledged_with_the_cause(platform, flaw):
    answer = platform.say("hello", **flaw)

    assert (answer["status"], answer["reason"][:11]) == ("ignored", "The adapter")


class AlwaysInteraction(Scripted):
    supports_interaction_actions = True

    async def deliver_outbound(self, *, interaction, **arguments):
        return await super().deliver_outbound(**arguments)


def test_an_adapter_may_require_its_interaction_argument(make_platform):
    platform = make_platform(AlwaysInteraction())

    platform.send("hello")

    assert platform.provider.texts == ["Echo: hello"]


def test_a_slack_event_first_seen_as_a_retry_and_again_six_minutes_later_is_answered_once(
    api, client, worker, model
):
    event = slack.callback(slack.message(f"{slack.MENTION} hello"))
    with slack.FakeSlack() as platform:
        settings = {
            "agent_id": AgentFactory().pk,
            "scene": "channel:slack",
            "channel_config": {**platform.config, "mode": "webhook"},
            "credentials": {"bot_token": slack.BOT_TOKEN},
            "secret": slack.SIGNING_SECRET,
        }
        url = f"/api/v1/deployments/{api.post('/api/v1/deployments', settings).json()['id']}/trigger"
        statuses = []
        for retry in ("1", "2"):
            headers, body = slack.signed(event)
            headers["x-slack-retry-num"] = retry
            response = client.post(url, body, "application/json", headers=headers)
            statuses.append(response.json()["status"])
            worker.drain()
            worker.later(360)

        assert statuses == ["accepted", "duplicate"]
        assert (len(model.requests), platform.count("chat.postMessage")) == (1, 1)
