"""Thumbs on a reply, posted to the webhook."""

import pytest

from astrabox.seams.channel import ChannelInbound, ChannelReaction
from channels_app.adapters.generic_json.provider import GenericJsonProvider
from channels_app.ingress.receive import ingest
from inbox.models import Message, Turn

NONE, UP, DOWN = ({"up": up, "down": down} for up, down in ((0, 0), (1, 0), (0, 1)))


class Reply:
    def __init__(self, bot, api):
        self._bot, self._api = bot, api
        self.message = bot.send("When is lunch?", room="ops", sender="ann", mention=True)
        self.receipts = [each.receipts[0] for each in self.message.turn.deliveries.order_by("pk")]

    def react(self, emoji, sender="bob", *, part=0, removed=False, **fields):
        reaction = {"to": self.receipts[part], "emoji": emoji, "removed": removed}
        return self._bot.post(room="ops", sender=sender, reaction=reaction, **fields).json()

    @property
    def votes(self):
        return self._api.get(f"{self._bot.url}/messages/{self.message.pk}").json()["votes"]


@pytest.fixture
def reply(bot, api, model):
    return Reply(bot, api)


def test_a_vote_starts_nothing_and_is_no_message(reply, worker, model):
    assert reply.votes == NONE
    assert reply.react("👍") == {"status": "accepted", "id": None}
    worker.drain()
    assert reply.votes == UP
    assert (Message.objects.count(), Turn.objects.count(), len(model.requests)) == (1, 1, 1)


def test_skin_tones_and_short_codes_are_thumbs(reply):
    ups = ["👍🏽", "👍\ufe0f", "+1", ":thumbsup:", "+1::skin-tone-3", "thumbsup_tone2"]
    for emoji in [*ups, "👎🏿", "-1", ":ThumbsDown:", "🎉", "👍👍", "+1" + ":" * 70]:
        reply.react(emoji, sender=emoji)
    assert reply.votes == {"up": len(ups), "down": 3}


def test_a_person_has_one_vote_and_can_take_it_back(reply):
    reply.react("👍")
    reply.react("👍")
    assert reply.votes == UP
    reply.react("👎")
    assert reply.votes == DOWN
    reply.react("👍", removed=True)
    reply.react("👎", sender="cat", removed=True)
    assert reply.votes == DOWN
    reply.react("👎", removed=True)
    assert reply.votes == NONE


def test_a_reply_in_parts_is_one_reply(bot, api, model, monkeypatch):
    monkeypatch.setattr(GenericJsonProvider, "split_text", lambda _, text, **__: [text, text])
    reply = Reply(bot, api)
    reply.react("👍", part=0)
    reply.react("👍", part=1)
    assert reply.votes == UP
    reply.react("👍", part=0, removed=True)
    assert reply.votes == UP
    reply.react("👍", part=1, removed=True)
    assert reply.votes == NONE


def test_blocked_unlisted_unnamed_and_bot_senders_do_not_count(bot, reply):
    bot.edit(allowed_participants=["ann", "bob", "eve"], access={"blocked": ["eve"]}, access_mode="open")
    answers = [reply.react("👎", sender) for sender in ("eve", "zed", None)]
    answers.append(reply.react("👎", "bob", sender_is_bot=True))
    assert [each["status"] for each in answers] == ["ignored"] * 4
    reply.react("👍", "bob")
    assert reply.votes == UP


def test_a_reaction_to_anything_else_is_ignored_with_the_reason(bot, reply):
    answer = bot.post(sender="bob", reaction={"to": reply.message.dedup_key, "emoji": "👍"}).json()
    assert (answer["status"], answer["id"]) == ("ignored", None)
    assert "not to one of the Agent's replies" in answer["reason"]
    refused = bot.post(sender="bob", reaction={"emoji": "👍"})
    assert refused.status_code == 400
    assert "reaction.to" in refused.json()["message"]


def test_recalling_a_reaction_by_its_own_id_takes_the_vote_back(bot, reply):
    reaction = ChannelReaction(reply.receipts[0], "👍", key="$reaction")
    ingest(bot.deployment, ChannelInbound(participant="bob", reaction=reaction))
    assert reply.votes == UP
    assert bot.post(recall="$reaction").json()["status"] == "recalled"
    assert (reply.votes, Message.objects.count()) == (NONE, 1)
