import httpx2
import pytest

from astrabox.seams.channel import AttachmentRefusedError, FetchedAttachment
from channels_app.adapters.discord.config import API_BASE_URL
from channels_app.adapters.discord.files import is_own
from tests.fakes.discord import FakeDiscord


@pytest.fixture
def fetch(provider, discord, binding, bot):
    async def fetch(file, meanwhile=lambda message: None):
        message = discord.say("", attachments=[file])
        (attachment,) = (await bot.next()).attachments
        meanwhile(message)
        return await provider.fetch_attachment(binding=binding, attachment=attachment, max_bytes=100)

    return fetch


async def test_a_file_is_fetched_without_the_token(discord, fetch):
    assert await fetch(discord.upload("a.txt", b"hello")) == FetchedAttachment(
        b"hello", "a.txt", "text/plain; charset=utf-8"
    )


async def test_an_expired_address_is_renewed_while_its_message_exists(discord, fetch):
    file = discord.upload("a.txt", b"hello")
    expired = {**file, "url": discord.signed_url(file["id"], lasts=-10)}

    assert (await fetch(expired, lambda message: message.update(attachments=[file]))).data == b"hello"
    with pytest.raises(AttachmentRefusedError, match="removed"):
        await fetch(expired, lambda message: message.update(attachments=[]))
    with pytest.raises(AttachmentRefusedError, match="Unknown Message"):
        await fetch(expired, lambda message: discord.delete(message["id"]))


async def test_a_file_over_the_limit_is_refused(discord, fetch):
    with pytest.raises(AttachmentRefusedError, match="larger than 100"):
        await fetch(discord.upload("a.txt", b"x" * 101))


async def test_another_host_is_refused_directly_and_by_redirect(discord, fetch):
    with FakeDiscord() as elsewhere:
        foreign = elsewhere.upload("a.txt", b"hello")
        for file in (foreign, discord.upload("a.txt", b"", redirect=foreign["url"])):
            with pytest.raises(AttachmentRefusedError, match="own hosts"):
                await fetch(file)


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://cdn.discordapp.com/attachments/1/2/a.png", True),
        ("https://media.discordapp.net/attachments/1/2/a.png", True),
        ("http://cdn.discordapp.com/attachments/1/2/a.png", False),
        ("https://cdn.discordapp.com.example/a.png", False),
        ("https://cdn.discordapp.com@other.example/a.png", False),
    ],
)
def test_which_addresses_count_as_discords_own(url, own):
    assert is_own(httpx2.URL(url), API_BASE_URL) is own
