"""Reading a chat's history from a file: a platform's export, or JSON Lines."""

import codecs
import io
import zlib
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

from django.utils import timezone
from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from astrabox.common import limits
from astrabox.common.payloads import parse_json_object, problems_by_path, summarise
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelRoom, ChannelSender
from inbox.messages.facts import Facts
from judges.backtest.exports import files
from judges.backtest.exports.reading import ACCEPTED, read_export
from judges.backtest.history import Line


class _Record(BaseModel):
    """A line of JSON Lines. Reply links are never read, as labels are often derived from them."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    text: str | None
    sender: str
    room: str | None
    """Null for a DM. It must be given, as a misspelt key would turn every line into one."""
    id: str | None = None
    sender_name: str | None = None
    sender_is_bot: bool | None = None
    sent_at: datetime | None = None
    conversation_id: str | None = None
    mention: bool | None = None
    label: StrictBool | None = None

    def as_line(self, number: int, undated: datetime) -> Line:
        chat, sent_at = self.room or self.sender, self.sent_at or undated
        return Line(
            id=self.id or f"line {number}",
            sender=self.sender,
            sender_name=self.sender_name or "",
            text=self.text or "",
            sent_at=sent_at.replace(tzinfo=sent_at.tzinfo or UTC),
            conversation=self.conversation_id or chat,
            label=self.label,
            facts=Facts(
                chat,
                direct=not self.room,
                mention=bool(self.mention),
                room=ChannelRoom(self.room) if self.room else None,
                sender=ChannelSender(name=self.sender_name, is_bot=bool(self.sender_is_bot)),
                message_id=self.id,
            ),
        )


def read_transcript(path: Path) -> list[Line]:
    """Read the messages of a file or folder, in order. Raises an `APIError` that names the first fault."""
    try:
        if path.is_dir():
            return read_export(str(path), files.in_folder(path))
        with path.open("rb") as file:
            return read_file(file, str(path)) if file.seekable() else _read_pipe(file, str(path))
    except OSError as error:
        raise APIError("UNREADABLE_FILE", f"{path} cannot be read: {error.strerror or error}.") from None


def read_file(file: IO[bytes], name: str) -> list[Line]:
    """Read an open file, as whatever its content shows it to be."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(limits.MIB).removeprefix(codecs.BOM_UTF8).lstrip()
    file.seek(0)
    if start.startswith(b"PK"):
        return _read_archive(file, name)
    files.check_size(name, size)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise _not_utf8(name)
    if not start or _is_json_lines(start.partition(b"\n")[0], name):
        return _read_json_lines(file, name)
    if not start.startswith((b"{", b"[")):
        raise files.refusal(f"{name} is not a history that can be read. {ACCEPTED}")
    return read_export(name, [files.Member(PurePosixPath(name), size, lambda: nullcontext(file))])


def _read_pipe(pipe: IO[bytes], name: str) -> list[Line]:
    with TemporaryFile() as file:
        while data := pipe.read(limits.MIB):
            file.write(data)
            files.check_size(name, file.tell())
        return read_file(file, name)


def _read_archive(file: IO[bytes], name: str) -> list[Line]:
    try:
        with ZipFile(file) as archive:
            return read_export(name, files.in_archive(archive, name))
    except (BadZipFile, EOFError, NotImplementedError, ValueError, zlib.error) as error:
        raise files.refusal(f"{name} cannot be unpacked ({error}). Download it again.") from None


def _is_json_lines(first_line: bytes, name: str) -> bool:
    with suppress(APIError):
        return parse_json_object(first_line).keys().isdisjoint({"messages", "chats"}) and (
            name.endswith(".jsonl") or b'"text"' in first_line
        )
    return name.endswith(".jsonl")


def _read_json_lines(file: IO[bytes], name: str) -> list[Line]:
    now, lines = timezone.now(), []
    try:
        with io.TextIOWrapper(file, encoding="utf-8-sig") as texts:
            for number, text in enumerate(iter(lambda: texts.readline(files.ENTRY_BYTES + 1), ""), 1):
                files.check_entry(f"{name}, line {number},", len(text))
                if text.strip():
                    lines.append(_record(name, number, text).as_line(number, now))
                    files.check_messages(name, len(lines))
    except UnicodeDecodeError:
        raise _not_utf8(name) from None
    if not lines:
        raise files.refusal(f"{name} holds no message.")
    return lines


def _not_utf8(name: str) -> APIError:
    return APIError("UNREADABLE_FILE", f"{name} is not UTF-8 text. Save it as UTF-8.")


def _record(name: str, number: int, text: str) -> _Record:
    try:
        return _Record.model_validate(parse_json_object(text))
    except APIError:
        problem = "each line must be one whole JSON object"
    except ValidationError as error:
        problem = summarise(problems_by_path(error))
    raise files.refusal(f"{name}, line {number}: {problem}.")
