import pytest

from astrabox.seams.channel import (
    AttachmentRefusedError,
    ChannelAttachment,
    ChannelRoom,
    PermanentDeliveryError,
)
from astrabox.testing.provider_conformance import ChannelProviderContractSuite
from channels_app.adapters.matrix.provider import MatrixProvider
from tests.channels_app.adapters.matrix.support import binding_of, provider


class TestContract(ChannelProviderContractSuite):
    def make_provider(self):
        return MatrixProvider()


def test_the_address_alone_is_enough():
    config = provider.normalize_config({"homeserver_url": " https://m.example/ "})
    assert config == {"homeserver_url": "https://m.example", "grouping": "room", "streaming": False}


@pytest.mark.parametrize(
    "url", ["m.example", "ftp://m.example", "https://a:b@m.example", "https://m.example?a"]
)
def test_an_unusable_address_is_refused(url):
    with pytest.raises(ValueError, match="homeserver_url must look like"):
        provider.normalize_config({"homeserver_url": url})


@pytest.mark.parametrize("token", ["Bearer abc", "abc…"])
def test_a_token_that_fits_no_header_is_refused(token):
    with pytest.raises(ValueError, match="token alone"):
        provider.normalize_credentials({"access_token": token})


@pytest.mark.synapse
async def test_saving_learns_the_account_and_refuses_a_wrong_token_or_address(synapse, bot):
    async def validate(url, token):
        return await provider.validate_configuration(
            config={"homeserver_url": url, "user_id": "@old:localhost"}, credentials={"access_token": token}
        )

    config, _ = await validate(synapse.url, bot.token)
    assert config["user_id"] == bot.id
    assert provider.setup_aids(binding={"channel_config": config})[0].text == bot.id
    with pytest.raises(PermanentDeliveryError, match="refused the access token"):
        await validate(synapse.url, "wrong")
    with pytest.raises(PermanentDeliveryError, match="No Matrix homeserver answered"):
        await validate(f"{synapse.url}/elsewhere", bot.token)


@pytest.mark.synapse
async def test_a_file_is_fetched_within_the_limit(synapse, alice, bot):
    file, binding = ChannelAttachment(alice.upload(b"minutes"), title="a.txt"), binding_of(synapse, bot)
    fetched = await provider.fetch_attachment(binding=binding, attachment=file, max_bytes=7)
    assert (fetched.data, fetched.name) == (b"minutes", "a.txt")
    assert fetched.media_type.startswith("text/plain")
    with pytest.raises(AttachmentRefusedError, match="larger"):
        await provider.fetch_attachment(binding=binding, attachment=file, max_bytes=6)


@pytest.mark.synapse
@pytest.mark.parametrize("version", ["10", "12"])
async def test_member_status_follows_power_levels(synapse, alice, bot, version):
    moderator, muted, outsider = (synapse.user(name) for name in ("Mo", "Mute", "Out"))
    room = alice.create_room(joined=[bot, moderator, muted], room_version=version)
    levels = alice.call("GET", "rooms", room, "state", "m.room.power_levels")
    levels["users"] |= {moderator.id: 50, muted.id: -1}
    alice.call("PUT", "rooms", room, "state", "m.room.power_levels", json=levels)
    binding, chat = binding_of(synapse, bot), ChannelRoom(f"matrix:chat:{room}")
    statuses = [
        await provider.member_status(binding=binding, room=chat, participant=f"matrix:user:{user.id}")
        for user in (alice, moderator, bot, muted, outsider)
    ]
    assert statuses == ["creator", "admin", "member", "restricted", "left"]
