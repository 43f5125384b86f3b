from urllib.parse import parse_qsl, urlsplit

import pytest

from astrabox.seams.channel import ChannelDiagnosis, ChannelRoom
from astrabox.testing.provider_conformance import ChannelProviderContractSuite
from channels_app.adapters.discord.provider import DiscordProvider
from tests.channels_app.adapters.discord.conftest import IDENTITY
from tests.fakes.discord import APPLICATION, BOT_TOKEN, DM, GENERAL, MEMBER, OTHER, OWNER


class TestContract(ChannelProviderContractSuite):
    def make_provider(self):
        return DiscordProvider()


async def validate(provider, config, token):
    credentials = provider.normalize_credentials({"bot_token": token})
    return await provider.validate_configuration(
        config=provider.normalize_config(config), credentials=credentials
    )


async def test_saving_learns_who_the_bot_is(provider, discord):
    config, credentials = await validate(provider, discord.config, f" Bot {BOT_TOKEN}\n")

    assert config.items() >= IDENTITY.items()
    assert credentials == {"bot_token": BOT_TOKEN}
    assert provider.normalize_config(config) == config
    assert not provider.streams(config=config)


@pytest.mark.parametrize(
    ("token", "complaint"), [("not-the-token", "bot_token: .*401"), ("abc…", "characters")]
)
async def test_a_wrong_token_is_refused_without_being_quoted(provider, discord, token, complaint):
    with pytest.raises(ValueError, match=complaint) as refusal:
        await validate(provider, discord.config, token)

    assert token not in str(refusal.value)


@pytest.mark.parametrize("address", ["{url}/elsewhere", "127.0.0.1/api"])
async def test_a_wrong_address_is_refused_by_name(provider, discord, address):
    with pytest.raises(ValueError, match="api_base_url"):
        await validate(provider, {"api_base_url": address.format(url=discord.url)}, BOT_TOKEN)


def test_the_invitation_asks_only_to_read_and_write(provider):
    (invitation,) = provider.setup_aids(binding={"channel_config": IDENTITY})

    query = dict(parse_qsl(urlsplit(invitation.url).query))
    assert query == {"client_id": APPLICATION, "scope": "bot", "permissions": "274878008320"}
    assert "developers" in provider.setup_aids(binding=None)[0].url


async def test_the_doctor_says_what_the_application_lacks(provider, discord, binding):
    assert await provider.diagnose(binding=binding) == ChannelDiagnosis()

    discord.invited = False
    discord.application |= {"flags": 0, "interactions_endpoint_url": "https://other.example"}
    diagnosis = await provider.diagnose(binding=binding)

    assert "Interactions Endpoint URL" in diagnosis.problems[0]
    assert f"client_id={APPLICATION}" in diagnosis.problems[1]
    assert "Message Content Intent" in diagnosis.hears_only_mentions


async def test_member_status_follows_the_servers_roles(provider, discord, binding):
    discord.roles.append({"id": "55", "name": "Staff", "permissions": "32"})
    discord.members[OTHER] = ["55"]

    def status(user, channel=GENERAL):
        room = ChannelRoom(f"discord:chat:{channel}")
        return provider.member_status(binding=binding, room=room, participant=f"discord:user:{user}")

    assert [await status(user) for user in (OWNER, OTHER, MEMBER, "1")] == [
        "creator",
        "admin",
        "member",
        "left",
    ]
    assert await status(MEMBER, DM) is None
