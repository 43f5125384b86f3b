"""Conversations that core finds by following quotes."""

import json
import threading

import pytest

from astrabox.work import aio
from channels_app.models import Delivery
from inbox.models import Message
from tests.channels_app.scripted import MENTION, Scripted
from tests.fakes.server import wait_for
from tests.paths import PUBLIC_DATA

IRC_LOG = PUBLIC_DATA / "chat/irc_dev.jsonl"


def chained(key, reply_to=None, room="ops"):
    return {
        "message_id": key,
        "room": room,
        "conversation_id": reply_to or key,
        "reply_to": reply_to,
        "follow_reply_chain": True,
    }


@pytest.mark.store
def test_a_chain_runs_through_the_agents_own_reply_with_its_own_context(bot, model):
    model.respond = lambda request: "An answer."
    bot.send("root of A", **chained("a1"))
    bot.send("root of B", **chained("b1"))
    bot.send("help with A", mention=True, **chained("a2", "a1"))

    follow_up = bot.send("more", **chained("a3", bot.received[0]["message_id"]))

    assert (follow_up.reason_code, follow_up.conversation.key) == ("reply_to_agent", "a1")
    assert [reply["conversation_id"] for reply in bot.received] == ["a1", "a1"]
    assert "root of A" in model.requests[1].prompt
    assert "root of B" not in model.requests[1].prompt


def test_a_receivers_own_id_is_the_receipt(bot, receiver):
    receiver.script.append((200, {}, {"message_id": 991}))
    bot.send("hello", room="ops", mention=True)

    assert bot.send("thanks", room="ops", reply_to="991").reason_code == "reply_to_agent"


@pytest.mark.store
def test_a_chain_never_leads_into_another_room(bot):
    bot.send("board secrets", **chained("a1", room="board"))

    assert bot.send("quote", **chained("b1", "a1", room="lobby")).conversation.channel.key == "lobby"


def test_an_adapter_that_names_no_room_has_its_chains_followed(platform):
    platform.send("root", dedup_key="1", conversation_key="chain/1", retain_context=True)
    follow = {"conversation_from_reference": True, "retain_context": True}
    platform.send("reply", dedup_key="2", conversation_key="chain/1", reference="1", **follow)

    deep = platform.send("deep", dedup_key="3", conversation_key="chain/2", reference="2", **follow)

    assert deep.conversation.key == "chain/1"


class SlowReceipt(Scripted):
    def __init__(self):
        super().__init__()
        self.may_answer = threading.Event()

    async def deliver_outbound(self, **arguments):
        receipt = await super().deliver_outbound(**arguments)
        await aio.in_caller(self.may_answer.wait, 30)
        return receipt


def test_a_quote_that_beats_its_receipt_waits_for_it(transactional_db, make_platform, worker):
    platform = make_platform(SlowReceipt())
    platform.say("question", conversation_key="chain/1", attention=MENTION, retain_context=True)
    sending = worker.in_thread()
    wait_for(lambda: platform.provider.sent, "the reply to be posted")

    follow = {"conversation_from_reference": True, "retain_context": True}
    quick = platform.say("thanks", conversation_key="chain/sent-1", reference="sent-1", **follow)
    assert Message.objects.get(pk=quick["id"]).reason_code == "awaiting_quote"
    platform.provider.may_answer.set()
    sending.join()
    worker.drain()

    message = Message.objects.get(pk=quick["id"])
    assert (message.reason_code, message.outcome, message.conversation.key) == (
        "reply_to_agent",
        "answered",
        "chain/1",
    )


@pytest.mark.skipif(not IRC_LOG.exists(), reason="needs the IRC disentanglement sample beside the checkout")
def test_every_message_of_a_real_log_lands_in_its_chain(bot):
    rows = [json.loads(line) for line in IRC_LOG.read_text(encoding="utf-8").splitlines()]

    for row in rows:
        bot.post(row["text"], sender=row["sender"], **chained(row["id"], row["reply_to"], row["room"]))

    assert len(rows) == 2336
    assert dict(Message.objects.values_list("dedup_key", "conversation__key")) == {
        row["id"]: row["chain_root"] for row in rows
    }


def test_a_chain_never_leads_into_another_persons_dm(bot, model):
    bot.send("my private words", message_id="a1")

    other = bot.send("go on", sender="bob", reply_to="a1", follow_reply_chain=True)

    assert other.conversation.key == "bob"
    assert "private" not in model.requests[1].prompt


@pytest.mark.store
def test_a_mention_does_not_overtake_one_that_waits_for_its_quote(bot, worker, model):
    bot.post("earlier", room="ops", mention=True)
    worker.drain(only=["session"])
    Delivery.objects.get().claim(state="sending")

    bot.send("first", room="ops", mention=True, reply_to="unknown")
    bot.send("second", room="ops", mention=True)
    worker.later(6)

    assert [message.text for message in Message.objects.order_by("turn", "admission")] == [
        "earlier",
        "first",
        "second",
    ]
    assert "first" in model.requests[1].last
