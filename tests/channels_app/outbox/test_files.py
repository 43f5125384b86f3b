"""Files that runtimes and tools return, from the Turn to the chat, the console and an erasure."""

import shutil
from base64 import b64decode, b64encode
from urllib.parse import urlsplit

import pytest

from astrabox.common import limits
from astrabox.seams.agent_runtime import AgentRuntime, Citation, Reply
from astrabox.seams.channel import ChannelProvider
from astrabox.seams.file import File
from astrabox.seams.tool import Tool, ToolResult
from channels_app.models import Delivery
from deployments.models import Deployment
from inbox.agent.model_text import SILENCE
from inbox.models import ReplyFile
from inbox.turns.withholding import NO_SOURCE
from tests.conftest import JsonClient
from tests.console.watching import member_of
from tests.factories import AgentFactory
from tests.fakes.model import call
from tests.judges.support import Judge, result
from tests.operations import conftest as operations

command, data_folder = operations.command, operations.data_folder

TABLE = File("sales.csv", b"zebra,3")
DAY = 86_400


class Returning(AgentRuntime):
    name = "returning"
    reply = Reply("Here it is.", files=[TABLE])

    async def run(self, *, turn, host):
        return self.reply


class Export(Tool):
    name = "export"
    read_only = True

    async def run(self, *, arguments, context):
        return ToolResult({"rows": 1}, [TABLE])


@pytest.fixture(autouse=True)
def stored(data_folder, worker):
    """Reads what is on the disk."""

    def contents():
        worker.drain()
        return [path.read_bytes() for path in (data_folder / "files").glob("*/*")]

    return contents


@pytest.fixture
def runtime(install):
    install(runtime := Returning())
    install(Judge(lambda context: True))
    return runtime


@pytest.fixture
def bot(make_bot, runtime):
    return make_bot({"runtime": "returning"})


def posted(bot):
    """Each message's text, or else its file's name and content."""
    return [
        body["text"] or next((file["name"], b64decode(file["data"])) for file in body["files"])
        for body in bot.received
    ]


@pytest.mark.store
def test_a_file_follows_the_text_and_is_retried_under_one_key(bot, receiver, worker):
    receiver.script.extend([(200, {}, {}), (503, {}, {}), (200, {}, {"message_id": "theirs"})])
    bot.send("sales?")
    worker.lose_nudges()
    worker.later(60)

    assert posted(bot) == ["Here it is.", ("sales.csv", b"zebra,3")]
    assert bot.received[1]["files"][0]["media_type"] == "text/csv"
    assert receiver.attempts[1].body == receiver.attempts[2].body
    assert Delivery.objects.get(part=1).receipts == ["theirs"]


def test_files_alone_are_an_answer(bot, runtime):
    runtime.reply = Reply(files=[TABLE])
    assert bot.send("sales?").outcome == "answered"
    assert posted(bot) == [("sales.csv", b"zebra,3")]


@pytest.mark.store
@pytest.mark.parametrize(
    ("file", "name", "media_type"),
    [
        (File("../../etc/`a`\r\n.txt", b"1", "text/plain\r\nX: y"), "a.txt", "text/plain"),
        (File("", b"1", "Image/PNG; q=1"), "file.png", "image/png"),
        (File("x" * 999 + ".pdf", b"1"), "x" * 116 + ".pdf", "application/pdf"),
    ],
)
def test_names_and_media_types_are_made_safe(bot, runtime, file, name, media_type):
    runtime.reply = Reply(files=[file])
    bot.send("sales?")
    assert bot.received[0]["files"] == [{"name": name, "media_type": media_type, "data": "MQ=="}]


def test_files_past_our_limits_become_lines(bot, runtime, stored):
    many = [File(f"{number}.txt", b"1") for number in range(20)]
    runtime.reply = Reply(
        files=[File("big.bin", bytes(limits.FILE_BYTES + 1)), File("empty.txt", b""), *many]
    )

    bot.send("sales?")

    big, empty, *sent, rest = posted(bot)
    assert big == "The file `big.bin` was not sent. It is larger than the limit of 25 MiB."
    assert empty == "The file `empty.txt` was not sent. It is empty."
    assert "`8.txt` was not sent. Nor was any after it" in rest
    assert len(sent) == len(stored()) == 8


@pytest.mark.parametrize(
    ("attribute", "value", "why"),
    [
        ("max_file_bytes", 6, "It is larger than the limit"),
        ("deliver_file", ChannelProvider.deliver_file, "Files cannot be posted in this chat."),
    ],
)
def test_a_file_that_the_adapter_cannot_send_becomes_a_line(bot, monkeypatch, attribute, value, why):
    monkeypatch.setattr(type(bot.deployment.provider), attribute, value)
    bot.send("sales?")
    assert posted(bot)[1].startswith(f"The file `sales.csv` was not sent. {why}")


def test_a_file_that_the_platform_refuses_becomes_a_line(bot, receiver):
    receiver.script.extend([(200, {}, {}), (413, {}, {})])
    bot.send("sales?")
    assert posted(bot)[1] == "The file `sales.csv` was not sent. It is too large for this chat."


@pytest.mark.parametrize(
    ("citations", "sent"), [([], NO_SOURCE), ([Citation("sales.md")], ("sales.csv", b"zebra,3"))]
)
def test_files_alone_need_a_source_as_text_does(make_bot, runtime, citations, sent):
    bot = make_bot({"runtime": "returning"}, require_sources=True)
    runtime.reply = Reply(files=[TABLE], citations=citations)

    bot.send("sales?", room="ops", mention=True)

    assert posted(bot) == [sent]


@pytest.fixture
def reviewed(make_bot, runtime):
    runtime.reply = Reply(files=[TABLE])
    bot = make_bot({"runtime": "returning"}, attention_policy="proactive", review_unprompted=True)
    assert result(bot.send("sales?", room="ops", message_id="q")) == ("pending", "awaiting_review")
    return bot


def test_files_alone_wait_for_review(reviewed, api, worker):
    assert reviewed.received == []
    inbox = member_of("Operators").get("/admin/admissions/", {"agent": reviewed.agent_id})
    assert f"/reply-files/{ReplyFile.objects.get().pk}/" in inbox.text

    api.post(f"/api/v1/deliveries/{Delivery.objects.get().pk}/approve", {"text": "The figures:"})
    worker.drain()

    assert posted(reviewed) == ["The figures:", ("sales.csv", b"zebra,3")]


def test_a_recall_takes_a_drafts_files(reviewed, stored):
    reviewed.post(recall="q", room="ops")
    assert (stored(), reviewed.received) == ([], [])


def test_a_tools_file_is_posted_once_however_often_it_is_returned(make_bot, install, model):
    install(Export())
    bot = make_bot({"tools": ["export"]})
    model.script += [call("export"), call("export", again=True), "Done."]

    bot.send("sales?")

    assert model.requests[1].last == 'The file `sales.csv` will be posted after your reply.\n{"rows": 1}'
    assert posted(bot) == ["Done.", ("sales.csv", b"zebra,3")]


def test_silence_posts_no_tools_file(make_bot, install, model, runtime):
    install(Export())
    bot = make_bot({"tools": ["export"]}, attention_policy="proactive")
    model.script += [call("export"), SILENCE]

    assert result(bot.send("sales?", room="ops")) == ("silent", "agent_silent")
    assert bot.received == []


@pytest.mark.parametrize("later", [False, True])
def test_an_http_agent_returns_files(make_bot, receiver, worker, later):
    bot = make_bot({"runtime": "http", "runtime_config": {"url": f"{receiver.url}/turns"}})
    body = {"files": [{"name": "sales.csv", "data": b64encode(TABLE.data).decode()}]}
    receiver.script.append((202, {}, {}) if later else (200, {}, body))

    bot.send("sales?")
    if later:
        url = urlsplit(receiver.attempts[0].json["result_url"]).path
        assert (
            JsonClient()
            .post(url, {"files": [{"name": "a", "data": "data:text/csv;base64,MQ=="}]})
            .status_code
            == 400
        )
        assert JsonClient().post(url, body).status_code == 204
        worker.drain()

    assert posted(bot) == [("sales.csv", b"zebra,3")]


def test_the_messages_page_offers_the_file_as_a_download(bot):
    viewer, message = member_of("Viewers"), bot.send("sales?")
    url = f"/admin/chat/reply-files/{ReplyFile.objects.get().pk}/"

    assert url in viewer.get(f"/admin/messages/{message.pk}/").text
    download = viewer.get(url)
    assert (download["content-type"], download.getvalue()) == ("application/octet-stream", TABLE.data)


def test_a_file_in_a_console_dm_is_its_owners_alone(runtime, worker):
    owner, dm = member_of("Operators"), f"/admin/chat/agents/{AgentFactory(runtime='returning').pk}/"
    owner.post(dm, {"text": "sales?"})
    worker.drain()
    url = f"/admin/chat/reply-files/{ReplyFile.objects.get().pk}/"

    assert url in owner.get(dm).text
    assert owner.get(url).getvalue() == TABLE.data
    assert member_of("Viewers").get(url).status_code == 404


@pytest.mark.store
@pytest.mark.parametrize("arguments", [("erase", "ann"), ("prune", "--days", 1)])
def test_erase_and_prune_delete_a_file_once_it_is_sent(bot, receiver, worker, stored, command, arguments):
    receiver.fail(503)
    bot.send("sales?")
    command(*arguments)
    assert stored() == [TABLE.data]

    worker.later(60)
    worker.later(2 * DAY)
    command(*arguments)

    assert posted(bot)[1] == ("sales.csv", b"zebra,3")
    assert (stored(), ReplyFile.objects.get().name) == ([], "")


@pytest.mark.store
def test_deleting_a_deployment_deletes_its_files(bot, api, stored):
    bot.send("sales?")
    api.delete(bot.url)
    assert (stored(), Deployment.objects.filter(pk=bot.id).exists()) == ([], False)


def test_a_backup_holds_a_waiting_file_and_the_headers(
    transactional_db,
    make_bot,
    receiver,
    worker,
    command,
    data_folder,
    tmp_path,
):
    agent = {
        "runtime": "http",
        "runtime_config": {"url": f"{receiver.url}/turns"},
        "headers": {"Key": "k-0123456"},
    }
    bot = make_bot(agent)
    receiver.script.extend([(200, {}, {"files": [{"name": "a.txt", "data": "MQ=="}]}), (503, {}, {})])
    bot.send("sales?")
    command("rotate_keys")
    command("rotate_keys", "--drop-old")
    command("backup", tmp_path / "backup.zip")
    shutil.rmtree(data_folder / "files")

    command("restore", tmp_path / "backup.zip", "--force")
    worker.later(60)
    bot.send("thanks")

    assert posted(bot) == [("a.txt", b"1")]
    assert receiver.attempts[-1].headers["key"] == "k-0123456"
