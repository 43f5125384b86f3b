"""Files: fetched when their message runs, and read for the model."""

import base64
import errno
import io
import json
import random
import re

import openpyxl
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage
from django.urls import reverse
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from astrabox.common import http
from astrabox.seams.channel import ChannelAttachment, FetchedAttachment
from inbox.models import Attachment
from tests.channels_app.scripted import Scripted
from tests.deployments.knowledge.support import docx
from tests.fakes.model import Say, call
from tests.fakes.server import LoopbackServer

PNG = b"\x89PNG\r\n\x1a\n pixels"


def file(name, media_type, data):
    return {"name": name, "media_type": media_type, "data": base64.b64encode(data).decode()}


def pdf_saying(text):
    def names(**pairs):
        return DictionaryObject(
            {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in pairs.items()}
        )

    writer, out = PdfWriter(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    page[NameObject("/Resources")] = names(
        Font=names(F1=names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica"))
    )
    content = ContentStream(None, None)
    content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(out)
    return out.getvalue()


@pytest.mark.store
def test_images_go_as_images_and_text_and_pdf_as_content(bot, model):
    files = [
        file("shot.png", "image/png", PNG),
        file("notes.txt", "text/plain", "\ufeffcafé at nine".encode()),
        file("report.pdf", "application/pdf", pdf_saying("Revenue doubled")),
        file("tool.bin", "application/octet-stream", b"\x00\x01"),
    ]

    bot.send("look", attachments=files)

    text, image = model.requests[0]["messages"][-1]["content"]
    assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert all(part in text["text"] for part in ("\ncafé at nine", "Revenue doubled", "tool.bin"))


def test_a_file_without_text_is_a_message(bot, model):
    assert bot.send(attachments=[file("a.txt", "text/plain", b"inside")]).outcome == "answered"
    assert "inside" in model.requests[0].last


@pytest.mark.store
def test_a_file_is_kept_under_a_name_of_ours_and_goes_with_a_recall(bot, worker):
    bot.send("look", message_id="k", attachments=[file("../../etc/passwd", "text/plain", b"x")])
    stored = Attachment.objects.get().file
    assert "passwd" not in stored.name
    assert stored.storage.exists(stored.name)

    bot.send(recall="k")

    assert not stored.storage.exists(stored.name)


def test_a_recall_stands_when_its_file_cannot_be_deleted(transactional_db, bot, monkeypatch, caplog):
    def refuse(storage, name):
        raise PermissionError(name)

    bot.send("look", message_id="k", attachments=[file("a.txt", "text/plain", b"x")])
    monkeypatch.setattr(FileSystemStorage, "delete", refuse)

    assert bot.post(recall="k").json()["status"] == "recalled"
    assert "PermissionError" in caplog.text


class Fetching(Scripted):
    def __init__(self):
        super().__init__()
        self.fetched = []

    async def fetch_attachment(self, *, binding, attachment, max_bytes):
        self.fetched.append(attachment.src)
        if attachment.src == "denied":
            raise PermissionError("internal-host.example said no")
        return FetchedAttachment(
            b"x" * (max_bytes + 1 if attachment.src == "huge" else 1), attachment.title, "text/plain"
        )


def test_a_refused_file_is_named_with_a_generic_reason(make_platform, model):
    files = [ChannelAttachment(src, "file", f"{src}.txt") for src in ("denied", "huge")]

    make_platform(Fetching()).send("look", attachments=files)

    assert "'denied.txt' could not be retrieved" in model.requests[0].last
    assert "'huge.txt' could not be retrieved" in model.requests[0].last
    assert "internal-host" not in model.requests[0].prompt


def test_only_a_message_that_runs_has_its_files_fetched_and_at_most_ten(make_platform):
    platform = make_platform(Fetching())
    files = [ChannelAttachment(str(number)) for number in range(12)]

    platform.send("chatter", attachments=files, retain_context=True)
    assert platform.provider.fetched == []

    platform.send("look", attachments=files)
    assert platform.provider.fetched == [str(number) for number in range(10)]


def test_an_image_that_the_model_refused_is_not_sent_again(bot, model):
    model.script.append(Say(status=400))
    bot.send("look", attachments=[file("broken.png", "image/png", PNG)])

    bot.send("plain text")

    assert "image_url" not in str(model.requests[-1])


def test_files_that_answer_a_question_reach_the_model_and_stay_in_the_history(bot, model):
    model.script.append(call("ask_user", questions=[{"title": "Send the log"}]))
    bot.send("help")

    bot.send(attachments=[file("log.txt", "text/plain", b"disk full"), file("shot.png", "image/png", PNG)])
    bot.send("and now?")

    _, resumed, following = (json.dumps(request["messages"]) for request in model.requests)
    for prompt in (resumed, following):
        assert (prompt.count("disk full"), prompt.count(base64.b64encode(PNG).decode())) == (1, 1)


def test_the_model_is_told_when_a_file_that_answers_it_cannot_be_read(bot, model):
    model.script.append(call("ask_user", questions=[{"title": "Send the report"}]))
    bot.send("help")

    bot.send(attachments=[file("report.pdf", "application/pdf", b"no PDF")])

    assert "The file 'report.pdf' was sent, but its content is not available" in model.requests[-1].prompt


TABLE = "item;price\r\nCafé crème;£5\r\nSão Paulo;9 €\r\n"


def workbook(*rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "media_type", "data", "expected"),
    [
        ("a.txt", "text/plain", TABLE.encode("utf-16"), TABLE),
        ("a.txt", "text/plain; charset=utf-8", TABLE.encode("utf-16"), TABLE),
        ("a.csv", "text/csv", TABLE.encode("cp1252"), TABLE),
        ("a.csv", "application/vnd.ms-excel", TABLE.encode("utf-8-sig"), TABLE),
        ("a.csv", "application/vnd.ms-excel; charset=koi8-r", "имя;город".encode("koi8-r"), "имя;город"),
        ("a.log", "application/octet-stream", b"\x1b[31mdisk full", "disk full"),
        ("Dockerfile", "application/octet-stream", b"FROM scratch", "FROM scratch"),
        ("a.html", "text/html", b"<script>go()</script>", "<script>go()</script>"),
        (
            "a.docx",
            "application/octet-stream",
            docx(("Normal", "Refunds take a week")),
            "Refunds take a week",
        ),
        ("a.xlsx", "application/zip", workbook(("item", "price"), ("Café", 4.5)), "| Café | 4.5 |"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_a_file_is_read_however_it_was_saved_and_labelled(bot, model, name, media_type, data, expected):
    bot.send("look", attachments=[file(name, media_type, data)])

    assert expected.replace("\r", "").strip() in model.requests[0].last


def test_a_long_log_keeps_both_ends_and_the_model_is_told_how_much_is_cut(bot, model):
    log = f"booting\n{'.' * 600_000}\nFATAL: disk full"

    bot.send("why?", attachments=[file("a.log", "application/octet-stream", log.encode())])

    shown = model.requests[0].last
    cut = int(re.search(r"([\d,]+) characters are cut", shown)[1].replace(",", ""))
    assert "booting" in shown
    assert "FATAL: disk full" in shown
    assert abs(cut + shown.count(".") - 600_000) < 100


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.pdf", b"no PDF", "is not a PDF"),
        ("a.pdf", pdf_saying(""), "It holds no text."),
        ("a.xlsx", b"PK broken", "is not an Excel workbook"),
        ("a.zip", random.Random(1).randbytes(5000), "This kind of file cannot be read."),
        ("a.txt", random.Random(1).randbytes(5000), "binary data, not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_model_and_the_page_say_why_a_file_cannot_be_read(bot, model, client, admin, name, data, reason):
    message = bot.send("look", attachments=[file(name, "application/octet-stream", data)])

    client.force_login(admin)
    assert reason in model.requests[0].last
    assert reason in client.get(reverse("admin:inbox_message_change", args=[message.pk])).text


class Downloading(Scripted):
    async def fetch_attachment(self, *, binding, attachment, max_bytes):
        data, media_type = await http.download(
            attachment.src, allowed=lambda url: True, max_bytes=max_bytes, with_charset=True
        )
        return FetchedAttachment(data, attachment.title, media_type)


@pytest.fixture
def send_download(make_platform, settings):
    """Send a file whose host answers with each of the given statuses, and then with the file."""
    settings.RETRY_FIRST_SECONDS = 0.001
    failures = []

    async def serve(request):
        status = failures.pop(0) if failures else 200
        return Response("диск полон".encode("koi8-r"), status, {"content-type": "text/plain; charset=KOI8-R"})

    def send(*statuses):
        failures.extend(statuses)
        platform = make_platform(Downloading())
        platform.send("look", attachments=[ChannelAttachment(f"{host.url}/a", "file", "a.txt")])
        return platform

    with LoopbackServer(Starlette(routes=[Route("/a", serve)])) as host:
        yield send


def test_a_brief_outage_does_not_lose_a_file(send_download, model):
    send_download(502, 429)

    assert "диск полон" in model.requests[0].last


@pytest.mark.store
def test_after_a_longer_outage_the_next_turn_has_the_file(send_download, model):
    send_download(502, 502, 502).send("and now?")

    assert "could not be retrieved. The platform failed to send it" in model.requests[0].last
    assert "диск полон" in model.requests[1].prompt
    assert Attachment.objects.get().error == ""


def test_a_file_that_is_gone_is_asked_for_once(send_download, model):
    send_download(404).send("and now?")

    assert "The platform would not hand it over." in model.requests[1].prompt
    assert "HTTP 404" in Attachment.objects.get().error


def test_a_write_that_fails_leaves_no_partial_file(bot, model, monkeypatch, settings, tmp_path):
    def fill_the_disk(content, chunk_size=None):
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    settings.MEDIA_ROOT = tmp_path / "media"
    with monkeypatch.context() as patch:
        patch.setattr(ContentFile, "chunks", fill_the_disk)
        bot.send("look", attachments=[file("a.txt", "text/plain", b"half and half")])

    assert [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()] == []
    assert "could not be written" in model.requests[0].last
    bot.send("and now?")
    assert "half and half" in model.requests[1].prompt
