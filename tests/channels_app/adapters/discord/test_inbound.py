import pytest

from tests.fakes import discord as fake
from tests.fakes.discord import BOT, BOT_ROLE, DM, FORUM, GENERAL, MEMBER, MENTION, OTHER, RANDOM

ROOM = f"discord:chat:{GENERAL}"


async def test_a_mention_is_answered_in_its_room_with_a_quote(discord, bot):
    sent = discord.say(f"{MENTION} hello", member={"nick": "Nick"})

    inbound = await bot.next()

    assert (inbound.dedup_key, inbound.conversation_key, inbound.room.title) == (sent["id"], ROOM, "#general")
    assert inbound.reply_context == {"channel_id": GENERAL, "message_id": sent["id"]}
    assert (inbound.participant, inbound.sender.name) == (f"discord:user:{MEMBER}", "Nick")
    assert (inbound.shared_scope, inbound.retain_context, inbound.thread_root) == (discord.guild, True, None)


async def test_mentions_are_recognised_and_made_readable(discord, bot):
    discord.roles.append({"id": "55", "name": "Staff"})
    for text, content, mention in [
        (f"🎉🎉 {MENTION} what now?", "🎉🎉 @Astra_Bot what now?", True),
        (f"<@!{BOT}> /stop", "@Astra_Bot /stop", True),
        (f"<@&{BOT_ROLE}> hello", "@Astra_Bot hello", True),
        ("@everyone lunch", "@everyone lunch", False),
        (f"<@&55> <@{OTHER}> <#{RANDOM}> <a:wave:12>", "@Staff @other #random :wave:", False),
    ]:
        discord.say(text)
        inbound = await bot.next()
        assert (inbound.content, inbound.attention.addressed) == (content, mention)


async def test_a_direct_message_is_addressed_and_needs_no_quote(discord, bot):
    discord.say("hello", channel=DM)

    inbound = await bot.next()

    assert (inbound.room.kind, inbound.conversation_key) == ("dm", f"discord:chat:{DM}")
    assert (inbound.attention.is_direct_message, inbound.reply_context) == (True, {"channel_id": DM})


@pytest.mark.parametrize(("parent", "kind"), [(GENERAL, "thread"), (FORUM, "topic")])
async def test_a_thread_is_a_conversation_in_its_parents_room(discord, bot, parent, kind):
    thread = discord.start_thread(parent)
    discord.say("hello", channel=thread)

    inbound = await bot.next()

    assert inbound.room.id == f"discord:chat:{parent}"
    assert inbound.conversation_key == f"discord:chat:{parent}/thread/{thread}"
    assert (inbound.thread_root.key, inbound.thread_root.kind) == (thread, kind)
    assert inbound.reply_context["channel_id"] == thread


async def test_a_reply_names_what_it_quotes(discord, bot):
    answer = discord.say("Look.", author=BOT, attachments=[discord.upload("a.png", b"", "image/png")])
    discord.say("why?", reply_to=answer["id"])

    own, reply = await bot.next(), await bot.next()

    assert (own.ignore_reason, own.dedup_key) == ("The bot's own message.", None)
    assert (reply.reference, reply.reply_to_media) == (answer["id"], ("image",))
    assert (reply.attention.is_reply_to_agent, reply.conversation_key) == (True, ROOM)


async def test_grouping_by_reply_chain_follows_quotes(discord, listener):
    listener.binding["channel_config"]["grouping"] = "reply_chain"
    await listener.connect()
    root = discord.say("one")
    discord.say("two", reply_to=root["id"])
    discord.say("apart")

    first, second, apart = [await listener.next() for _ in range(3)]

    assert first.conversation_key == second.conversation_key != apart.conversation_key
    assert (first.conversation_from_reference, second.conversation_from_reference) == (False, True)


async def test_a_forward_is_read_but_is_neither_reply_nor_mention(discord, bot):
    copy = {
        "content": f"{MENTION} hi",
        "mentions": [fake.user(BOT)],
        "attachments": [discord.upload("a.txt", b"")],
    }
    discord.say("", message_reference={"type": 1, "message_id": "5"}, message_snapshots=[{"message": copy}])

    inbound = await bot.next()

    (forward,) = inbound.forwards
    assert (forward.content, forward.key, len(forward.attachments)) == (
        "@Astra_Bot hi\n[file: a.txt]",
        "5",
        1,
    )
    assert (inbound.content, inbound.reference, inbound.attention.addressed) == ("", None, False)


async def test_a_voice_message_without_text_is_audio(discord, bot):
    discord.say("", attachments=[discord.upload("voice-message.ogg", b"", "audio/ogg")])

    inbound = await bot.next()

    assert (inbound.content, inbound.attachments[0].media_kind) == ("[file: voice-message.ogg]", "audio")


async def test_a_webhooks_card_is_read_but_a_link_preview_is_not(discord, bot):
    embeds = [{"type": "rich", "title": "Build failed"}, {"type": "article", "title": "Buy now"}]
    discord.say("", webhook_id="77", embeds=embeds)

    inbound = await bot.next()

    assert (inbound.content, inbound.sender.is_bot) == ("> Build failed", True)


async def test_only_a_full_message_waits_for_a_tail(discord, bot):
    discord.say("x" * 2000)
    discord.say("the rest")

    assert (await bot.next()).hold_seconds > (await bot.next()).hold_seconds == 0


async def test_what_is_not_a_new_message_is_ignored_with_a_reason(discord, bot):
    pinned = discord.say(MENTION, type=6)
    discord.dispatch("MESSAGE_UPDATE", {**pinned, "type": 0})
    discord.dispatch("MESSAGE_CREATE", {"id": "x"})
    discord.dispatch("INTERACTION_CREATE", {"id": "1", "type": 2, "token": "t", "channel_id": GENERAL})

    for reason in ("Discord itself", "edit", "cannot be read", "not a press"):
        inbound = await bot.next()
        assert reason in inbound.ignore_reason
        assert inbound.dedup_key is None


async def test_deletions_are_recalls(discord, bot):
    where = {"channel_id": GENERAL, "guild_id": discord.guild}
    discord.dispatch("MESSAGE_DELETE", {"id": "1", **where})
    discord.dispatch("MESSAGE_DELETE_BULK", {"ids": ["2", "3"], **where})

    assert [(await bot.next()).recall.message_id for _ in range(3)] == ["1", "2", "3"]


@pytest.mark.parametrize("channel", [GENERAL, DM])
async def test_a_press_is_acknowledged_only_once_it_is_stored(discord, bot, channel):
    discord.press(fake.Post("5", channel, {}), {"custom_id": "q:1"})

    envelope = await anext(bot.source)
    assert len(discord.unanswered_presses) == 1
    await envelope.ack(None)
    await envelope.ack(None)  # Discord refuses a second one, as it does a late one.

    press = envelope.inbound
    assert not discord.unanswered_presses
    assert (press.action, press.participant) == ("q:1", f"discord:user:{MEMBER}")
    assert (press.room.id, press.reference) == (f"discord:chat:{channel}", "5")
    assert "press-" not in repr(press) + envelope.source_cursor
