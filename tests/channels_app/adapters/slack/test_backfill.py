"""Catching up in Socket Mode on what was said while no connection was open."""

import asyncio
import time
from contextlib import aclosing

import pytest

from astrabox.common.pace import Pace
from channels_app.adapters.slack import backfill
from tests.fakes.slack import BOT, DM, GENERAL, MENTION, RANDOM, error, message, rate_limited

OUTAGE_SECONDS = 600


@pytest.fixture
def stopped_at():
    return int(time.time()) - OUTAGE_SECONDS


@pytest.fixture
def said(slack, stopped_at):
    """Adds a message to Slack's history, so many seconds after the server stopped, and sends no event."""

    def add(text, seconds, **fields):
        slack.history.append(message(text, ts=f"{stopped_at + seconds}.000100", **fields))
        return slack.history[-1]

    return add


@pytest.fixture
def reopen(provider, binding, stopped_at):
    provider.ping_seconds = 0.5
    return lambda cursor=stopped_at: aclosing(
        provider.open_source(binding={**binding, "source_cursor": cursor})
    )


async def caught_up(opened, stopped_at):
    """What the source hands over before its cursor moves."""
    inbounds = []
    async with asyncio.timeout(60), opened as source:
        async for envelope in source:
            inbounds += getattr(envelope, "inbounds", ())
            if (envelope.source_cursor or 0) > stopped_at:
                break
    return inbounds


async def test_missed_messages_arrive_in_order_from_channels_threads_and_dms(said, reopen, stopped_at):
    root = said("before the outage", -3600)
    said("also before it", -10, thread_ts=root["ts"])
    mention = said(f"{MENTION} help", 10, edited={"ts": "1.0"})
    said("in an old thread", 20, thread_ts=root["ts"])
    said("in a new thread", 30, thread_ts=mention["ts"])
    said("the bot's own", 40, user=BOT)
    said("joined", 50, subtype="channel_join")
    said("in private", 60, channel=DM)

    asked, old, new, direct = await caught_up(reopen(), stopped_at)

    assert (direct.content, direct.attention.is_direct_message) == ("in private", True)
    assert (asked.dedup_key, asked.attention.is_mention) == (f"{GENERAL}:{mention['ts']}", True)
    assert (asked.edited, asked.sender.name) == (False, "Member")
    assert (old.content, old.reply_context["thread_ts"]) == ("in an old thread", root["ts"])
    assert new.conversation_key == asked.conversation_key


async def test_history_is_paged_and_read_no_further_than_needed(slack, said, reopen, stopped_at):
    for seconds in range(-700, 250):
        said(str(seconds), seconds)
    found = await caught_up(reopen(), stopped_at)
    assert [inbound.content for inbound in found] == [str(seconds) for seconds in range(250)]
    assert slack.count("conversations.history") == 2 + len([RANDOM, DM])


async def test_it_goes_back_a_day_at_most(said, reopen, stopped_at):
    said("too old", -25 * 3600)
    said("recent", -3600)
    [found] = await caught_up(reopen(stopped_at - 7 * 24 * 3600), stopped_at)
    assert found.content == "recent"


async def test_a_first_connection_reads_no_history_and_saves_a_cursor(slack, said, reopen, stopped_at):
    said("before the bot was set up", OUTAGE_SECONDS - 5)
    assert await caught_up(reopen(None), stopped_at + OUTAGE_SECONDS - 1) == []
    assert slack.count("users.conversations") == 0


async def test_a_rate_limit_is_sat_out_and_a_refused_chat_is_skipped(slack, said, reopen, stopped_at):
    slack.scopes.remove("im:read")
    slack.script("conversations.history", rate_limited(0.01), error("not_in_channel"))
    for channel in (DM, GENERAL, RANDOM):
        said(channel, 1, channel=channel)
    assert [inbound.content for inbound in await caught_up(reopen(), stopped_at)] == [RANDOM]


async def test_live_events_flow_and_the_cursor_stays_while_the_backfill_waits(
    slack, reopen, stopped_at, monkeypatch
):
    monkeypatch.setitem(backfill._CALLS_PER_MINUTE, "conversations.history", 1)
    async with asyncio.timeout(60), reopen() as source:
        while not slack.count("conversations.history"):
            await anext(source)
        slack.say("live")
        while not (envelope := await anext(source)).inbound:
            pass
    assert (envelope.inbound.content, envelope.source_cursor) == ("live", stopped_at)
    assert slack.count("conversations.history") == 1


async def test_a_pace_spreads_its_callers():
    pace, started = Pace(2, 0.05), time.monotonic()
    await asyncio.gather(*(pace.wait() for _ in range(5)))
    assert time.monotonic() - started >= 0.1
