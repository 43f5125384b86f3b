"""Every bundled adapter uploads a file, and says so when its platform will not take one."""

import asyncio
import base64

import httpx2
import pytest

from astrabox.seams.channel import File, FileRefusedError, TransientDeliveryError
from astrabox.testing.provider_conformance import ChannelProviderContractSuite, SampleRoom
from channels_app.adapters.console.provider import ConsoleProvider
from channels_app.adapters.discord.provider import DiscordProvider
from channels_app.adapters.generic_json.provider import GenericJsonProvider
from channels_app.adapters.slack.provider import SlackProvider
from channels_app.adapters.telegram.provider import TelegramProvider
from tests.channels_app.adapters.matrix import support as matrix
from tests.channels_app.adapters.satori import support as satori
from tests.channels_app.adapters.test_rooms import binding_of
from tests.fakes import discord, slack, telegram
from tests.fakes.satori_server import BOT_ID, find, shared_gateway
from tests.fakes.synapse import shared_synapse


def conforms(provider, room):
    suite = ChannelProviderContractSuite()
    suite.make_provider, suite.sample_rooms = lambda: provider, lambda: [room]
    suite.test_a_file_arrives_whole_under_its_name()


def upload(provider, room, data=b"1,2", **route):
    async def send():
        binding = {"secret": "", "delivery_key": str(id(data)), "delivery_kind": "reply", **room.binding}
        found = await provider.reach_room(room_id=room.room_id, binding=binding)
        return await provider.deliver_file(
            reply_context={**found.reply_context, **route},
            file=File("a.csv", data, "text/csv"),
            binding=binding,
        )

    return asyncio.run(send())


def test_telegram():
    with telegram.FakeTelegram() as fake:
        bot, provider = fake.add_bot(), TelegramProvider()
        chat = bot.add_chat("supergroup")

        def uploaded():
            return [(m["document"]["file_name"], bot.files[m["document"]["file_id"]]) for m in chat.sent]

        room = SampleRoom(chat.subject, binding_of(bot, bot_id=str(bot.id)), uploaded=uploaded)
        conforms(provider, room)

        topic = bot.add_topic(chat)["message_id"]
        [key] = upload(provider, room, topic_id=topic, reply_to=topic).message_ids
        assert chat.sent[-1]["message_thread_id"] == topic
        assert key.endswith(f":{chat.sent[-1]['message_id']}")

        bot.fail("sendDocument", telegram.Refusal(413, "Request Entity Too Large"))
        with pytest.raises(FileRefusedError, match="too large"):
            upload(provider, room)


def test_slack():
    with slack.FakeSlack() as fake:

        def uploaded():
            return [(file["name"], file["data"]) for file in fake.shared]

        room = SampleRoom(f"slack:chat:{slack.GENERAL}", binding_of(fake, team_id="T1"), uploaded=uploaded)
        conforms(SlackProvider(), room)

        fake.drop_after_storing("files.completeUploadExternal")
        [key] = upload(SlackProvider(), room, thread_ts="1.2").message_ids
        assert (fake.shared[-1]["thread_ts"], len(fake.shared)) == ("1.2", 2)
        assert key.endswith(fake.shared[-1]["ts"])

        fake.drop_after_storing("files.getUploadURLExternal")
        with pytest.raises(TransientDeliveryError):
            upload(SlackProvider(), room)

        fake.scopes.remove("files:write")
        with pytest.raises(FileRefusedError, match="files:write"):
            upload(SlackProvider(), room)


def test_discord():
    with discord.FakeDiscord() as fake:

        def uploaded():
            return [file for post in fake.posts for file in post.body["files"]]

        provider = DiscordProvider()
        room = SampleRoom(f"discord:chat:{discord.GENERAL}", binding_of(fake), uploaded=uploaded)
        conforms(provider, room)

        assert upload(provider, room, bytes(provider.max_file_bytes)).message_ids == [fake.posts[-1].id]
        with pytest.raises(FileRefusedError, match="too large"):
            upload(provider, room, bytes(provider.max_file_bytes + 1))
        fake.may_attach_files = False
        with pytest.raises(FileRefusedError, match="Attach Files"):
            upload(provider, room)


@pytest.mark.synapse
def test_matrix():
    synapse = shared_synapse()
    bot, alice = synapse.user("Astra"), synapse.user("Alice")
    room_id = alice.create_room(joined=[bot])
    room = SampleRoom(
        f"matrix:chat:{room_id}", matrix.binding_of(synapse, bot), uploaded=lambda: alice.files(room_id, bot)
    )

    conforms(matrix.provider, room)
    with pytest.raises(FileRefusedError, match="too large"):
        upload(matrix.provider, room, bytes(50 * 2**20 + 1))


@pytest.mark.satori
def test_satori():
    gateway = shared_gateway()
    chat = gateway.chat()

    def uploaded():
        headers = {
            "authorization": f"Bearer {gateway.token}",
            "satori-platform": "qq",
            "satori-user-id": BOT_ID,
        }
        files = [file["attrs"] for call in chat.calls() for file in find(call["elements"], "file")]
        return [
            (file["title"], httpx2.get(f"{gateway.endpoint}/v1/proxy/{file['src']}", headers=headers).content)
            for file in files
        ]

    room = SampleRoom(chat.subject, satori.binding_of(gateway), uploaded=uploaded)
    conforms(satori.provider, room)

    chat.answer_with(400)
    with pytest.raises(FileRefusedError, match="did not take"):
        upload(satori.provider, room)


def test_generic_json(receiver):
    def uploaded():
        bodies = {
            body["message_id"]: body for body in receiver.accepted("in")
        }  # As a receiver drops repeats.
        return [(f["name"], base64.b64decode(f["data"])) for body in bodies.values() for f in body["files"]]

    binding = {"channel_config": {"callback_url": f"{receiver.url}/in"}, "secret": "whsec_" + "s" * 44}
    conforms(GenericJsonProvider(), SampleRoom("ops", binding, uploaded=uploaded))


@pytest.mark.parametrize(("cut", "complaint"), [(-1, "did not reach"), (None, "posted twice")])
def test_the_check_catches_a_faulty_upload(cut, complaint):
    files = []

    class Faulty(ConsoleProvider):
        async def deliver_file(self, *, reply_context, file, binding):
            files.append((file.name, file.data[:cut]))

    with pytest.raises(AssertionError, match=complaint):
        conforms(Faulty(), SampleRoom("user:1", uploaded=lambda: files))
