import asyncio
import logging
import time

import pytest
import time_machine

from astrabox.seams.channel import PermanentDeliveryError, TransientDeliveryError
from tests.fakes import discord as fake
from tests.fakes.discord import BOT_ROLE, BOT_TOKEN, DM, FORUM, GENERAL, LIST_MESSAGES, MENTION, RANDOM
from tests.fakes.server import wait_for


async def failure_of(listener, kind=TransientDeliveryError):
    with pytest.raises(kind) as failure:
        await listener.until(lambda: False)
    return failure.value


async def lose_session(discord, listener):
    """Leaves the listener disconnected, with a cursor that knows its session is over."""
    await listener.reopen()
    discord.expire_session()
    await failure_of(listener)


class TestResuming:
    async def test_a_restart_resumes_without_loss_or_repeat(self, discord, bot):
        discord.say("before")
        await bot.next()
        discord.say("received but not stored")
        await anext(bot.source)
        await bot.close()
        await asyncio.to_thread(wait_for, lambda: not discord.peer, "the disconnection")
        discord.say("while away")

        await bot.reopen()

        assert await bot.texts_up_to("while away") == ["before", "received but not stored", "while away"]
        assert (discord.identifies, discord.resumes) == (1, 1)

    async def test_threads_and_roles_are_still_known_afterwards(self, discord, bot):
        thread = discord.start_thread()
        discord.say("before")
        await bot.next()
        await bot.reopen()
        discord.say(f"<@&{BOT_ROLE}> hello", channel=thread)

        inbound = await bot.next()

        assert (inbound.room.id, inbound.attention.is_mention) == (f"discord:chat:{GENERAL}", True)

    async def test_a_failed_look_up_loses_nothing(self, discord, bot):
        discord.script("GET /channels/{channel_id}", fake.rate_limited(2.5))
        await bot.reopen()
        discord.say("hello")
        assert (await failure_of(bot)).retry_after == 2.5

        await bot.reopen()

        assert (await bot.next()).content == "hello"

    async def test_a_session_whose_host_is_gone_is_resumed_at_the_main_one(self, discord, listener):
        discord.resume_url = f"{discord.socket_url}/no/such/host"
        await listener.connect()
        await listener.reopen()
        discord.say("hello")

        assert (await listener.next()).content == "hello"
        assert (discord.identifies, discord.resumes) == (1, 1)

    @pytest.mark.parametrize(
        ("ending", "identifies"),
        [
            ({"op": 7}, 1),
            ({"op": 9, "d": True}, 1),
            (4000, 1),
            ({"op": 9, "d": False}, 2),
            (4007, 2),
            (4009, 2),
        ],
    )
    async def test_a_new_session_is_started_only_when_discord_ends_the_old(
        self, discord, bot, ending, identifies
    ):
        discord.peer.send(ending)
        await failure_of(bot)
        discord.say("meanwhile")

        await bot.reopen()

        assert (await bot.next()).content == "meanwhile"
        assert discord.identifies == identifies

    @pytest.mark.parametrize(("code", "advice"), [(4004, "token"), (4014, "Message Content Intent")])
    async def test_a_fatal_close_is_permanent_and_says_what_to_do(self, discord, bot, code, advice):
        discord.peer.close(code)

        assert advice in str(await failure_of(bot, PermanentDeliveryError))

    @pytest.mark.parametrize("cursor", [lambda old: old.replace(f'"{fake.BOT}@', '"5@'), lambda old: 41])
    async def test_another_accounts_cursor_is_disregarded(self, discord, bot, cursor):
        bot.cursor = cursor(bot.cursor)
        await bot.reopen()

        await bot.until(lambda: discord.identifies == 2)

        assert discord.resumes == 0


class TestHeartbeats:
    async def test_they_go_on_while_core_is_busy(self, discord, listener):
        discord.heartbeat_interval = 400
        await listener.connect()

        await asyncio.to_thread(wait_for, lambda: discord.heartbeats >= 2, "heartbeats")

        assert (await anext(listener.source)).inbound is None

    async def test_one_is_sent_on_request_and_nonsense_is_passed_over(self, discord, bot):
        for frame in ("{", {"op": "x"}, {"op": 1}):
            discord.peer.send(frame)

        await bot.step()

        assert discord.heartbeats >= 1

    async def test_a_quiet_connection_is_given_up(self, discord, listener):
        discord.heartbeat_interval, discord.answers_heartbeats = 50, False
        await listener.reopen()

        assert "went quiet" in str(await failure_of(listener))


class TestIdentifying:
    async def test_without_the_content_intent_mentions_still_arrive(self, discord, listener):
        discord.application["flags"] = 0
        await listener.connect()
        discord.say("chatter")
        discord.say(f"{MENTION} hello")

        assert "Message Content Intent" in (await listener.next()).ignore_reason
        assert (await listener.next()).attention.is_mention

    async def test_an_intent_turned_on_later_is_used_from_the_next_connection(self, discord, listener):
        discord.application["flags"] = 0
        await listener.connect()
        discord.application["flags"] = 1 << 19
        await listener.reopen()
        await listener.until(lambda: discord.identifies == 2)
        discord.say("chatter")

        assert (await listener.next()).content == "chatter"

    async def test_a_crash_loop_is_held_back_across_restarts(self, discord, listener):
        for _ in range(10):
            await listener.reopen()
            await listener.step()  # The process dies with only this cursor saved.
        assert discord.identifies == 0

        await listener.reopen()
        refusal = await failure_of(listener)

        assert 0 < refusal.retry_after <= 180
        with time_machine.travel(time.time() + refusal.retry_after + 1):
            await listener.connect()
        assert discord.identifies == 1

    async def test_the_last_sessions_of_the_day_are_left_unused(self, discord, listener):
        discord.sessions_left = 3
        await listener.reopen()

        assert (await failure_of(listener)).retry_after == 7200
        assert discord.identifies == 0

    async def test_debug_logs_do_not_hold_the_token(self, listener, caplog):
        caplog.set_level(logging.DEBUG)
        await listener.connect()

        ours = " ".join(
            record.getMessage() for record in caplog.records if not record.name.startswith("uvicorn")
        )
        assert "/gateway/bot" in ours
        assert BOT_TOKEN[:12] not in ours


class TestBackfill:
    async def test_the_first_session_reads_no_history(self, discord, listener):
        discord.say(f"{MENTION} from before the Deployment", id=fake.snowflake(seconds_ago=5))
        await listener.connect()
        await lose_session(discord, listener)
        discord.say("new")
        await listener.reopen()

        assert await listener.texts_up_to("new") == ["new"]

    async def test_channels_threads_and_known_direct_chats_are_caught_up(self, discord, bot):
        discord.say("earlier", channel=DM)
        await bot.next()
        await lose_session(discord, bot)
        post = discord.start_thread(FORUM)
        discord.channels[FORUM]["last_message_id"] = post
        for channel in (GENERAL, DM, post):
            discord.say(f"in {channel}", channel=channel)

        await bot.reopen()
        await bot.texts_up_to(f"in {post}")

        assert {inbound.content: (inbound.room.kind, inbound.conversation_key) for inbound in bot.stored} == {
            "earlier": ("dm", f"discord:chat:{DM}"),
            f"in {DM}": ("dm", f"discord:chat:{DM}"),
            f"in {GENERAL}": ("group", f"discord:chat:{GENERAL}"),
            f"in {post}": ("group", f"discord:chat:{FORUM}/thread/{post}"),
        }
        assert RANDOM not in [
            arguments["channel_id"] for name, arguments in discord.calls if name == LIST_MESSAGES
        ]

    async def test_a_rate_limit_halfway_continues_where_it_stopped(self, discord, bot):
        await lose_session(discord, bot)
        missed = [discord.say(f"missed {number}")["content"] for number in range(250)]
        discord.script(LIST_MESSAGES, None, fake.rate_limited(1))
        await bot.reopen()
        assert (await failure_of(bot)).retry_after == 1

        await bot.reopen()

        assert await bot.texts_up_to("missed 249") == missed
        assert discord.identifies == 2

    async def test_a_session_lost_halfway_keeps_the_older_gap(self, discord, bot):
        await lose_session(discord, bot)
        discord.say("older", channel=RANDOM)
        discord.say("newer", id=fake.snowflake(seconds_ago=-60))
        discord.script(LIST_MESSAGES, None, fake.rate_limited(1))
        await bot.reopen()
        await failure_of(bot)
        await lose_session(discord, bot)

        await bot.reopen()

        assert set(await bot.texts_up_to("older")) == {"older", "newer"}

    async def test_a_hidden_channel_is_passed_over(self, discord, bot):
        await lose_session(discord, bot)
        discord.say("hidden")
        discord.say("visible", channel=RANDOM)
        discord.script(LIST_MESSAGES, fake.error(403, 50001))

        await bot.reopen()

        assert await bot.texts_up_to("visible") == ["visible"]

    async def test_it_reaches_back_one_day(self, discord, bot):
        await lose_session(discord, bot)
        discord.say("stale")
        with time_machine.travel(time.time() + 25 * 3600):
            discord.say("recent")
            await bot.reopen()

            assert await bot.texts_up_to("recent") == ["recent"]
