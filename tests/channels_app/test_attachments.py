"""Files: fetched when their message runs, and read for the model."""

import base64
import io
import json

import pytest
from django.core.files.storage import FileSystemStorage
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from astrabox.seams.channel import ChannelAttachment, FetchedAttachment
from inbox.models import Attachment
from tests.channels_app.scripted import Scripted
from tests.fakes.model import Say, call

pytestmark = pytest.mark.store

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

    assert "The file 'report.pdf' could not be retrieved." in model.requests[-1].prompt
