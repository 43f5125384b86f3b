"""The source against a real Synapse."""

import pytest

from channels_app.adapters.matrix import source
from tests.channels_app.adapters.matrix.support import binding_of, provider
from tests.fakes.source_follower import Follower

pytestmark = pytest.mark.synapse


@pytest.fixture
def follow(synapse, bot):
    return lambda account=bot, **changes: Follower(provider, binding_of(synapse, account, **changes))


async def cursor_now(follow):
    async with follow() as follower:
        return follower.cursor


async def test_history_is_skipped_and_a_new_mention_is_heard(follow, alice, bot, room):
    for number in range(10):
        alice.say(room, f"old {number}", to=bot)
    async with follow() as follower:
        alice.say(room, "new", to=bot)
        inbound = await follower.until("new")
    assert follower.texts == ["new"]
    assert inbound.attention.is_mention
    assert (inbound.room.kind, inbound.room.title, inbound.sender.name) == ("group", "Support", "Alice")


async def test_a_gap_longer_than_a_page_is_filled_in_order(follow, alice, room, monkeypatch):
    monkeypatch.setattr(source, "PAGE_EVENTS", 3)
    alice.say(room, "before")
    cursor = await cursor_now(follow)
    texts = [f"missed {number}" for number in range(8)]
    for text in texts:
        alice.say(room, text)
    async with follow(source_cursor=cursor) as follower:
        await follower.until(texts[-1])
        assert follower.cursor == cursor, "the cursor must not pass a gap that is not stored yet"
        await follower.until_cursor()
    assert follower.texts == texts
    async with follow(source_cursor=follower.cursor) as resumed:
        alice.say(room, "later")
        await resumed.until("later")
    assert resumed.texts == ["later"]


@pytest.mark.parametrize("stored", ["{other} s999999_0_0_0_0_0_0_0_0_0", "{bot} not-a-token"])
async def test_an_unusable_cursor_neither_deafens_nor_replays(follow, alice, bot, room, stored):
    alice.say(room, "old")
    async with follow(source_cursor=stored.format(other=alice.id, bot=bot.id)) as follower:
        await follower.until_cursor()
        alice.say(room, "new")
        await follower.until("new")
    assert follower.texts == ["new"]


async def test_after_joining_it_hears_what_was_said_since_the_invitation(follow, alice, bot):
    room = alice.create_room()
    async with follow() as follower:
        alice.say(room, "before the invitation", to=bot)
        alice.invite(room, bot)
        alice.say(room, "while invited", to=bot)
        await follower.until("while invited")
        alice.say(room, "after joining")
        await follower.until("after joining")
    assert follower.texts == ["while invited", "after joining"]


async def test_a_declined_invitation_is_recorded_and_accepted_once_the_rules_allow(follow, alice, bot):
    asked = []
    room = alice.create_room(invite=[bot], name="Sales")
    async with follow(may_join=lambda *question: asked.append(question)) as follower:
        declined = await follower.until(lambda inbound: inbound.ignore_reason)
        alice.say(room, "while not allowed", to=bot)
        await follower.until_cursor()
    assert asked == [(f"matrix:chat:{room}", f"matrix:user:{alice.id}", False)]
    assert ("access rules" in declined.ignore_reason, declined.room.title, bot.rooms()) == (True, "Sales", [])
    async with follow(source_cursor=await cursor_now(follow)) as follower:
        await follower.until_cursor()
        alice.say(room, "welcome")
        await follower.until("welcome")
    assert follower.texts == ["welcome"]


async def test_a_direct_chat_survives_a_new_name_but_not_a_third_member(synapse, follow, alice, bot):
    async with follow() as follower:
        room = alice.create_room(invite=[bot], is_direct=True)
        alice.say(room, "one")
        assert (await follower.until("one")).attention.is_direct_message
    bot.call("PUT", "rooms", room, "state", "m.room.member", bot.id, json={"membership": "join"})
    async with follow() as follower:
        alice.say(room, "two")
        assert (await follower.until("two")).room.kind == "dm"
        bob = synapse.user("Bob")
        alice.invite(room, bob)
        bob.join(room)
        bob.say(room, "three")
        third = await follower.until("three")
    assert (third.attention.is_direct_message, third.sender.name) == (False, "Bob")


async def test_edits_reactions_and_deletions_are_never_messages(follow, alice, bot, room):
    async with follow() as follower:
        first = alice.say(room, "first", to=bot)
        original = await follower.until("first")
        alice.edit(room, first, "changed")
        alice.send(
            room, {"m.relates_to": {"rel_type": "m.annotation", "event_id": first, "key": "👍"}}, "m.reaction"
        )
        await follower.until(lambda inbound: inbound.ignore_reason)
        alice.redact(room, first)
        recall = (await follower.until(lambda inbound: inbound.recall)).recall
    assert follower.texts == ["first"]
    assert recall.message_id == original.dedup_key


async def test_one_deeply_nested_event_does_not_stop_the_sync(follow, alice, room):
    nested = {}
    for _ in range(90):
        nested = {"more": nested}
    async with follow() as follower:
        alice.say(room, "deep", extra=nested)
        alice.say(room, "next")
        await follower.until("next")
    assert follower.texts == ["deep", "next"]


async def test_an_encrypted_room_is_reported_on_its_messages_and_by_doctor(synapse, follow, alice, bot, room):
    locked = alice.create_room(joined=[bot], encrypted=True, name="Secrets")
    async with follow() as follower:
        alice.send(locked, {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AwgA"}, "m.room.encrypted")
        inbound = await follower.until(lambda inbound: inbound.ignore_reason)
    assert "end-to-end encrypted" in inbound.ignore_reason
    (problem,) = (await provider.diagnose(binding=binding_of(synapse, bot))).problems
    assert f"Secrets ({locked}) is end-to-end encrypted" in problem
