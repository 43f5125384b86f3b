import asyncio
import logging

import pytest

from astrabox.seams.channel import ChannelIngressReceipt, PermanentDeliveryError, TransientDeliveryError
from tests.fakes.server import wait_for
from tests.fakes.slack import MENTION, OTHER, RANDOM, rate_limited

STORED = ChannelIngressReceipt("accepted")


@pytest.fixture
async def source(provider, binding):
    opened = provider.open_source(binding=binding)
    assert (await anext(opened)).inbound is None
    yield opened
    await opened.aclose()


async def next_event(source):
    async for envelope in source:
        if envelope.inbound:
            return envelope
    raise AssertionError("The source ended.")


async def test_an_event_is_acknowledged_only_once_it_is_stored(slack, source):
    slack.say("hello")
    envelope = await next_event(source)
    assert len(slack.unacknowledged) == 1

    await envelope.ack(STORED)

    await asyncio.to_thread(wait_for, lambda: not slack.unacknowledged, "the acknowledgement")


async def test_an_event_that_was_not_stored_comes_again(provider, slack, binding, source):
    slack.say("hello")
    first = await next_event(source)
    await first.nack(RuntimeError("the disk is full"))
    await source.aclose()

    reopened = provider.open_source(binding=binding)
    assert (await next_event(reopened)).inbound == first.inbound
    await reopened.aclose()


async def test_people_and_channels_are_named_after_one_look_up_each(slack, source):
    for _ in range(2):
        slack.say(f"ask <@{OTHER}> in <#{RANDOM}>")
        inbound = (await next_event(source)).inbound

    assert inbound.content == "ask @Other in #random"
    assert (inbound.sender.name, inbound.room.title) == ("Member", "#general")
    assert (slack.count("users.info"), slack.count("conversations.info")) == (2, 2)


async def test_a_message_arrives_even_if_no_name_can_be_had(slack, source):
    slack.scopes.remove("users:read")
    slack.script("conversations.info", rate_limited(30))
    slack.say(f"{MENTION} ask <@{OTHER}>")

    assert (await next_event(source)).inbound.content == f"@astra ask @{OTHER}"


async def test_a_refresh_opens_the_new_connection_before_it_closes_the_old(slack, source):
    slack.peers[0].send({"type": "disconnect", "reason": "refresh_requested"})
    slack.say("during the change")

    assert (await next_event(source)).inbound.content == "during the change"
    assert slack.most_peers == 2


async def test_frames_that_make_no_sense_are_passed_over(slack, source):
    for frame in ("{", "[]", {"type": "novelty"}, {"envelope_id": "e", "payload": 3}):
        slack.peers[0].send(frame)
    slack.say("hello")

    assert (await next_event(source)).inbound.ignore_reason
    assert (await next_event(source)).inbound.content == "hello"


async def test_turning_socket_mode_off_is_permanent(slack, source):
    slack.peers[0].send({"type": "disconnect", "reason": "link_disabled"})

    with pytest.raises(PermanentDeliveryError, match="turned off"):
        await next_event(source)


async def test_a_closed_connection_is_transient(slack, source):
    slack.peers[0].close(1011)

    with pytest.raises(TransientDeliveryError, match="1011"):
        await next_event(source)


async def test_an_idle_connection_shows_life_and_a_quiet_one_is_given_up(provider, slack, binding):
    provider.ping_seconds = 0.5
    source = provider.open_source(binding=binding)
    hello, pong = await anext(source), await anext(source)
    assert hello.inbound is pong.inbound is None

    slack.freeze()

    with pytest.raises(TransientDeliveryError, match="went quiet"):
        await next_event(source)


async def test_a_rate_limit_on_connecting_is_passed_on(provider, slack, binding):
    slack.script("apps.connections.open", rate_limited(60))

    with pytest.raises(TransientDeliveryError) as failure:
        await anext(provider.open_source(binding=binding))

    assert failure.value.retry_after == 60


async def test_debug_logs_hold_neither_token_nor_ticket(provider, binding, caplog):
    caplog.set_level(logging.DEBUG)
    source = provider.open_source(binding=binding)
    await anext(source)
    await source.aclose()

    ours = " ".join(record.getMessage() for record in caplog.records if not record.name.startswith("uvicorn"))
    assert "apps.connections.open" in ours
    assert not any(secret in ours for secret in ("ticket-", *binding["channel_credentials"].values()))
