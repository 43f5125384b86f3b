"""Every bundled adapter reaches a room in which nobody has spoken."""

import uuid
from dataclasses import replace

import pytest

from astrabox.testing.provider_conformance import ChannelProviderContractSuite, SampleRoom
from channels_app.adapters.console.provider import ConsoleProvider
from channels_app.adapters.discord.provider import DiscordProvider
from channels_app.adapters.generic_json.provider import GenericJsonProvider
from channels_app.adapters.slack.provider import SlackProvider
from channels_app.adapters.telegram.provider import TelegramProvider
from tests.channels_app.adapters.matrix import support as matrix
from tests.channels_app.adapters.satori import support as satori
from tests.fakes import discord, slack
from tests.fakes.satori_server import shared_gateway
from tests.fakes.synapse import shared_synapse
from tests.fakes.telegram import FakeTelegram


def conforms(provider, *rooms):
    suite = ChannelProviderContractSuite()
    suite.make_provider, suite.sample_rooms = lambda: provider, lambda: rooms
    suite.test_a_room_is_reached_by_its_id_alone()


def refusal(provider, room_id, binding):
    with pytest.raises(ValueError, match=r"\S") as refused:
        conforms(provider, SampleRoom(room_id, binding))
    return str(refused.value)


def binding_of(platform, **identity):
    return {"channel_config": platform.config | identity, "channel_credentials": platform.credentials}


def test_telegram():
    with FakeTelegram() as telegram:
        bot = telegram.add_bot()
        binding = binding_of(bot, bot_id=str(bot.id))
        big, small, private = map(bot.add_chat, ("supergroup", "group", "private"))

        conforms(
            TelegramProvider(),
            SampleRoom(big.subject, binding, shared_scope="telegram", posted=lambda: big.texts),
            SampleRoom(small.subject, binding, posted=lambda: small.texts),
            SampleRoom(private.subject, binding, "dm", posted=lambda: private.texts),
        )
        assert "tg:chat:ID" in refusal(TelegramProvider(), "@ops", binding)


def test_slack():
    with slack.FakeSlack() as fake:
        binding = binding_of(fake, team_id="T1")

        def room(channel, kind):
            def texts():
                return [post.text for post in fake.posts if post.channel == channel]

            return SampleRoom(f"slack:chat:{channel}", binding, kind, "T1", texts)

        conforms(SlackProvider(), room(slack.GENERAL, "group"), room(slack.DM, "dm"))
        assert "slack:chat:ID" in refusal(SlackProvider(), "#general", binding)


def test_discord():
    with discord.FakeDiscord() as fake:
        binding, subject = binding_of(fake), f"discord:chat:{discord.GENERAL}"

        conforms(
            DiscordProvider(),
            SampleRoom(subject, binding, "group", fake.guild, lambda: [post.text for post in fake.posts]),
        )
        assert "no such channel" in refusal(DiscordProvider(), "discord:chat:404", binding)
        assert "discord:chat:ID" in refusal(DiscordProvider(), "discord:chat:1/messages", binding)


@pytest.mark.synapse
def test_matrix():
    synapse = shared_synapse()
    bot, alice = synapse.user("Astra"), synapse.user("Alice")
    binding = matrix.binding_of(synapse, bot)

    def room(kind):
        room_id = alice.create_room(joined=[bot])
        if kind == "dm":  # As the source marks it, when it accepts such an invitation.
            bot.call("PUT", "user", bot.id, "account_data", "m.direct", json={alice.id: [room_id]})

        def texts():
            return [event["content"]["body"] for event in alice.messages(room_id, bot)]

        return SampleRoom(f"matrix:chat:{room_id}", binding, kind, "matrix", texts)

    conforms(matrix.provider, room("group"), room("dm"))
    assert "invite it first" in refusal(matrix.provider, f"matrix:chat:{alice.create_room()}", binding)
    assert "matrix:chat:ID" in refusal(matrix.provider, "#ops:localhost", binding)


@pytest.mark.satori
def test_satori():
    gateway = shared_gateway()
    chat, binding = gateway.chat(), satori.binding_of(gateway)

    conforms(satori.provider, SampleRoom(chat.subject, binding, posted=chat.texts))
    assert "no irc login" in refusal(satori.provider, "irc:chat:1", binding)


def test_generic_json(receiver):
    config = {"callback_url": f"{receiver.url}/in", "shared_scope": "desk"}
    binding = {"channel_config": config, "secret": "whsec_" + "s" * 44}

    def texts():
        return [body["text"] for body in receiver.accepted("in") if body["conversation_id"] == "ops"]

    conforms(GenericJsonProvider(), SampleRoom("ops", binding, "group", "desk", texts))
    assert "no callback_url" in refusal(GenericJsonProvider(), "ops", {})


def test_console():
    rooms = [
        SampleRoom(f"room:{uuid.uuid4()}", {}, "group", "console"),
        SampleRoom("user:1", {}, "dm", "console"),
    ]

    conforms(ConsoleProvider(), *rooms)
    assert "room:ID" in refusal(ConsoleProvider(), "room:general", {})


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [({"shared_scope": None}, "kept apart"), ({"reply_context": {"key": "hush"}}, "secret is in")],
)
def test_the_check_catches_a_faulty_route(fault, complaint):
    class Faulty(ConsoleProvider):
        async def reach_room(self, *, room_id, binding):
            return replace(await super().reach_room(room_id=room_id, binding=binding), **fault)

    with pytest.raises(AssertionError, match=complaint):
        conforms(Faulty(), SampleRoom("user:1", {"secret": "hush"}, "dm", "console"))
