import httpx2
import pytest

from astrabox.seams.channel import AttachmentRefusedError, FetchedAttachment
from channels_app.adapters.slack.config import API_BASE_URL
from channels_app.adapters.slack.files import is_own
from tests.channels_app.adapters.slack.conftest import resolve
from tests.fakes.slack import FakeSlack, callback, message


@pytest.fixture
def fetch(provider, binding):
    def fetch(file):
        (attachment,) = resolve(callback(message("", files=[file]))).attachments
        return provider.fetch_attachment(binding=binding, attachment=attachment, max_bytes=100)

    return fetch


async def test_a_file_is_fetched_with_the_token(slack, fetch):
    assert await fetch(slack.upload("a.txt", b"hello")) == FetchedAttachment(
        b"hello", "a.txt", "text/plain; charset=utf-8"
    )


async def test_a_file_that_the_event_only_names_is_looked_up(slack, fetch):
    file = slack.upload("a.txt", b"hello")

    assert (await fetch({"id": file["id"], "file_access": "check_file_info"})).data == b"hello"
    with pytest.raises(AttachmentRefusedError, match="file_not_found"):
        await fetch({"id": "FGONE"})


async def test_a_file_over_the_limit_is_refused(slack, fetch):
    with pytest.raises(AttachmentRefusedError, match="larger than 100"):
        await fetch(slack.upload("a.txt", b"x" * 101))


async def test_the_sign_in_page_is_not_taken_for_the_file(slack, fetch):
    assert (await fetch(slack.upload("page.html", b"<p>", "text/html"))).data == b"<p>"

    slack.scopes.remove("files:read")
    with pytest.raises(AttachmentRefusedError, match="files:read"):
        await fetch(slack.upload("a.txt", b"hello"))


async def test_an_external_file_is_refused_wherever_it_points(slack, fetch):
    file = slack.upload("a.txt", b"hello")
    file["is_external"] = True

    with pytest.raises(AttachmentRefusedError, match="not stored in Slack"):
        await fetch(file)


async def test_another_host_is_refused_directly_and_by_redirect(slack, fetch):
    with FakeSlack() as elsewhere:
        foreign = elsewhere.upload("a.txt", b"hello")
        for file in (foreign, slack.upload("a.txt", b"", redirect=foreign["url_private"])):
            with pytest.raises(AttachmentRefusedError, match="own hosts"):
                await fetch(file)


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://files.slack.com/files-pri/T1-F1/a.png", True),
        ("http://files.slack.com/a.png", False),
        ("https://files.slack.com:8443/a.png", False),
        ("https://files.slack.com.example/a.png", False),
        ("https://files.slack.com@other.example/a.png", False),
        ("https://slack.com/api/auth.test", False),
    ],
)
def test_which_addresses_count_as_slacks_own(url, own):
    assert is_own(httpx2.URL(url), API_BASE_URL) is own
