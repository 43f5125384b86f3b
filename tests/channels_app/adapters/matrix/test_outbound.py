"""Sending to a real Synapse."""

import pytest

from astrabox.seams.channel import ChannelEvent, PermanentDeliveryError, TransientDeliveryError
from tests.channels_app.adapters.matrix.support import assert_follows_schema, binding_of, provider
from tests.fakes.server import wait_for

pytestmark = pytest.mark.synapse


@pytest.fixture(scope="module")
def alice(synapse):
    return synapse.user("Alice")


@pytest.fixture(scope="module")
def open_room(alice):
    return alice.create_room(preset="public_chat")


@pytest.fixture
def room(open_room, bot):
    """Rooms are slow to make, and each test reads only what its own bot posted."""
    bot.join(open_room)
    return open_room


@pytest.fixture
def deliver(synapse, bot, room):
    async def deliver(text, route=None, **changes):
        context, binding = {"room_id": room} | (route or {}), binding_of(synapse, bot, **changes)
        return await provider.deliver_outbound(reply_context=context, text=text, binding=binding)

    return deliver


@pytest.fixture
def stream(synapse, bot, room):
    async def stream(*texts, prior=()):
        binding = binding_of(synapse, bot, delivery_key="one reply")
        handle = await provider.open_delivery(
            reply_context={"room_id": room}, prior_aliases=prior, binding=binding
        )
        assert await handle.emit(ChannelEvent("turn_started")) is None
        return [(await handle.emit(ChannelEvent("progress", text=text))).message_ids for text in texts]

    return stream


@pytest.fixture
def posted(alice, bot, room):
    return lambda: [event["content"] for event in alice.messages(room, bot)]


async def test_a_repeated_delivery_posts_once(deliver, alice, bot, room):
    receipts = [await deliver("hello", delivery_key="a/b c") for _ in range(2)]
    (event,) = alice.messages(room, bot)
    assert receipts[0].message_ids == receipts[1].message_ids == [f"{room}/{event['event_id']}"]


async def test_only_the_first_part_quotes_and_a_deleted_question_is_not_quoted(deliver, posted, alice, room):
    route = {"event_id": alice.say(room, "question"), "quote": True}
    await deliver("first", route)
    await deliver("second", route, delivery_part=1)
    alice.redact(room, route["event_id"])
    await deliver("late", route)
    relations = [content.get("m.relates_to") for content in posted()]
    assert relations == [{"m.in_reply_to": {"event_id": route["event_id"]}}, None, None]


async def test_what_is_sent_follows_the_specification(deliver, stream, alice, bot, room):
    root = alice.say(room, "question")
    await deliver("**quoted**", {"event_id": root, "quote": True})
    await deliver("threaded", {"event_id": root, "thread_id": root})
    await stream("a", "ab")
    events = alice.messages(room, bot)
    assert len(events) == 4
    for event in [*events, events[-1] | {"content": events[-1]["content"]["m.new_content"]}]:
        assert_follows_schema(event, "m.room.message$m.notice")


async def test_mass_mentions_and_html_are_text_and_notify_nobody(synapse, bot, alice):
    # The bot owns this room, so it does have the right to notify everyone.
    room = bot.create_room(joined=[alice])
    text = f'@room @everyone <!channel> <at type="all"/> <script> Alice {alice.id}'
    await provider.deliver_outbound(
        reply_context={"room_id": room}, text=text, binding=binding_of(synapse, bot)
    )
    control = bot.send(room, {"msgtype": "m.text", "body": "@room"})
    content = alice.messages(room, bot)[0]["content"]
    assert (content["body"], content["m.mentions"]) == (text, {})
    assert "&lt;script&gt;" in content["formatted_body"]
    assert [note["event"]["event_id"] for note in alice.highlights()] == [control]


@pytest.mark.parametrize(
    "code", ['say("<&>")\n' * 2500, "汉" * 9000, "&" * 25_000], ids=["lines", "one line", "swells as HTML"]
)
async def test_long_code_arrives_whole_in_parts_that_fit(deliver, stream, posted, code):
    parts = provider.split_text(text=f"```\n{code.rstrip()}\n```", config={})
    for part in parts:
        await deliver(part)
    bodies = [content["body"] for content in posted()]
    assert len(bodies) > 1
    assert all(body.count("```") == 2 for body in bodies)
    assert "".join("".join(bodies).replace("```", "").split()) == "".join(code.split())
    await stream("start", parts[0])
    assert posted()[-1]["m.new_content"]["body"] == parts[0]


async def test_a_stream_edits_one_message_and_resumes_it(stream, posted):
    receipts = await stream("a", "a", "ab")
    receipts += await stream("abc", prior=receipts[0])
    first, *edits = posted()
    assert first["body"] == "a"
    assert [edit["m.new_content"]["body"] for edit in edits] == ["ab", "abc"]
    assert {receipt[0].partition("/")[2] for receipt in receipts} == {
        e["m.relates_to"]["event_id"] for e in edits
    }


async def test_a_stream_that_lost_its_receipt_corrects_the_old_message(stream, posted):
    await stream("partial")
    await stream("complete")
    assert [content["body"] for content in posted()] == ["partial", "* complete"]


async def test_a_real_rate_limit_says_how_long_to_wait(synapse, deliver, bot):
    async def flood():
        for _ in range(20):
            await deliver("again")

    synapse.limit(bot)
    with pytest.raises(TransientDeliveryError, match="M_LIMIT_EXCEEDED") as caught:
        await flood()
    assert 0 < caught.value.retry_after <= 3


async def test_a_room_that_removed_the_bot_refuses_for_good(deliver, alice, bot, room):
    alice.call("POST", "rooms", room, "kick", json={"user_id": bot.id})
    with pytest.raises(PermanentDeliveryError, match="M_FORBIDDEN"):
        await deliver("hello")


async def test_typing_is_seen_by_the_room(synapse, alice, bot, room):
    await provider.show_typing(reply_context={"room_id": room}, binding=binding_of(synapse, bot))
    events = alice.call("GET", "sync")["rooms"]["join"][room]["ephemeral"]["events"]
    assert [event["content"]["user_ids"] for event in events if event["type"] == "m.typing"] == [[bot.id]]


async def test_only_a_given_mention_notifies(deliver, alice, bot, room):
    await deliver(f"@room {alice.id}")
    receipt = await deliver("Help.", delivery_key="call", mentions=[f"matrix:user:{alice.id}"])

    def notified():
        found = alice.call("GET", "notifications", params={"only": "highlight"})["notifications"]
        return [f"{room}/{each['event']['event_id']}" for each in found if each["event"]["sender"] == bot.id]

    wait_for(notified, "Alice's notification")
    assert notified() == receipt.message_ids
