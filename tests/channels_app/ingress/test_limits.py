"""Input at a limit is taken, and input past it gets a refusal that names the limit."""

import json

import pytest

from astrabox.seams.channel import ChannelAttachment, FetchedAttachment
from inbox.models import Attachment, Message
from tests.channels_app.scripted import Scripted

MIB = 2**20


def post_raw(client, bot, body):
    headers = {"authorization": f"Bearer {bot.secret}"}
    return client.post(f"{bot.url}/trigger", body, content_type="application/json", headers=headers)


def assert_refused(response, status, *named):
    assert response.status_code == status
    assert all(words in response.json()["message"] for words in named), response.json()


def nested(levels):
    """A message whose JSON, with the object around it, is so many levels deep."""
    return '{"text": "hi", "extra": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def test_a_body_may_have_one_mib(client, bot):
    body = json.dumps({"text": "hi"}).ljust(MIB)

    assert_refused(post_raw(client, bot, body + " "), 413, f"{MIB} bytes")
    assert not Message.objects.exists()
    assert post_raw(client, bot, body).json()["status"] == "accepted"


def test_json_may_be_64_levels_deep(client, bot):
    assert post_raw(client, bot, nested(64)).json()["status"] == "accepted"


@pytest.mark.parametrize("levels", [65, 900, 400_000])
def test_deeper_json_is_refused_by_the_trigger_and_the_api(client, api, bot, levels):
    assert_refused(post_raw(client, bot, nested(levels)), 400, "64 levels")
    assert_refused(
        api.post("/api/v1/agents", nested(levels), content_type="application/json"), 400, "64 levels"
    )
    assert not Message.objects.exists()


@pytest.mark.parametrize(
    "field", ["message_id", "sender", "room", "conversation_id", "thread", "reply_to", "action", "recall"]
)
def test_an_id_may_have_512_characters(bot, worker, field):
    def post(length):
        # Four bytes each, and too varied to compress: PostgreSQL limits an index entry by its bytes.
        key = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(length))
        return bot.post("hi", **{field: {"id": key} if field == "thread" else key})

    assert_refused(post(513), 400, "512 characters")
    assert not Message.objects.exists()
    assert post(512).status_code == 200
    worker.drain()
    assert not Message.objects.filter(outcome__in=["pending", "failed"]).exists()


def test_every_id_of_a_message_may_be_that_long_at_once(make_bot):
    def key(seed):
        return "".join(chr(0x20000 + (number + 1) * seed % 40_000) for number in range(512))

    bot = make_bot(channel_config={"shared_scope": key(7907)})

    bot.send(
        "hi", message_id=key(7919), sender=key(7927), room=key(7933), thread={"id": key(7937)}, mention=True
    )

    assert len(bot.replies) == 1


def test_the_eleventh_file_is_refused_and_the_message_is_answered(bot):
    files = [{"name": f"{number}.txt", "data": "aGk="} for number in range(11)]

    assert bot.send("look", attachments=files).outcome == "answered"

    [refused] = Attachment.objects.filter(state="refused")
    assert (refused.name, refused.error) == ("10.txt", "A message may carry at most 10 files.")


class Sized(Scripted):
    """Each file has as many bytes as its address says."""

    async def fetch_attachment(self, *, binding, attachment, max_bytes):
        return FetchedAttachment(bytes(int(attachment.src)), attachment.title, "application/zip")


def test_a_file_may_have_25_mib(make_platform):
    files = [ChannelAttachment(str(size), "file") for size in (25 * MIB, 25 * MIB + 1)]

    assert make_platform(Sized()).send("look", attachments=files).outcome == "answered"

    kept, refused = Attachment.objects.order_by("id")
    assert (kept.file.size, refused.state) == (25 * MIB, "refused")
    assert "25 MiB" in refused.error


@pytest.mark.parametrize(
    "placed",
    [
        lambda rule: rule | {"attention_policy": "proactive"},
        lambda rule: {"access": {"default": rule | {"engage": "proactive"}}},
        lambda rule: {"access": {"chats": {"ops": rule | {"engage": "proactive"}}}},
    ],
    ids=["deployment", "default rule", "chat rule"],
)
def test_an_instruction_may_have_4000_characters(api, bot, placed):
    refusal = api.patch(bot.url, placed({"response_instruction": "x" * 4001}))

    assert_refused(refusal, 400, "response_instruction", "4000 characters")
    assert "x" * 4000 in json.dumps(bot.edit(**placed({"response_instruction": "x" * 4000})))
