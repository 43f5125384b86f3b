"""Storing the files that a runtime or a tool returns, and choosing those that go with the reply."""

import hashlib
import mimetypes
import re
import uuid
from collections.abc import Sequence

from django.core.files.base import ContentFile

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.seams.file import File
from inbox.models import ReplyFile, Turn

_NAME_CHARS = 120
_UNKNOWN_TYPE = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,20}/[\w.+-]{1,79}", re.ASCII)


def store(turn: Turn, files: Sequence[File]) -> list[int] | None:
    """Write the files, and return the Turn's `file_ids` with them added. Call it outside the Team's lock.

    One that the Turn already has is skipped, as a retry may return it again.
    """
    if not files:
        return turn.file_ids
    kept = named(turn.file_ids)
    for file in files:
        row = _describe(turn, file)
        if any((row.name, row.digest) == (each.name, each.digest) for each in kept):
            continue
        if len(kept) > limits.FILES_PER_MESSAGE:
            break
        row.problem = _problem(turn, row, earlier=len(kept))
        _write(row, file.data)
        kept.append(row)
    return [row.pk for row in kept]


def named(ids: Sequence[int] | None) -> list[ReplyFile]:
    return list(ReplyFile.objects.filter(pk__in=ids)) if ids else []


def labels(files: Sequence[ReplyFile]) -> str:
    return "\n\n".join(file.label for file in files)


def not_sent(name: str, why: str) -> str:
    """The line that the chat gets in place of a file."""
    return f"The file `{name}` was not sent. {why}"


def too_large(limit: int) -> str:
    return f"It is larger than the limit of {limit / limits.MIB:.3g} MiB."


def report(ids: Sequence[int]) -> str:
    """Tell the model what becomes of a tool's files."""
    return "\n".join(
        not_sent(file.name, file.problem)
        if file.problem
        else f"The file `{file.name}` will be posted after your reply."
        for file in named(ids)
    )


def _describe(turn: Turn, file: File) -> ReplyFile:
    """Make a row with a name and a media type that are safe in a header, a path and a code span."""
    declared = file.media_type.partition(";")[0].strip().lower()
    base = re.split(r"[/\\]", storable(file.name))[-1]
    name = "".join(char for char in base if char.isprintable() and char not in '`"').strip(" .")
    guessed = mimetypes.guess_type(name)[0] or _UNKNOWN_TYPE
    media_type = declared if _MEDIA_TYPE.fullmatch(declared) else guessed
    if "." not in name:
        extension = None if media_type == _UNKNOWN_TYPE else mimetypes.guess_extension(media_type)
        name = (name or "file") + (extension or "")
    return ReplyFile(
        turn=turn,
        name=name[-_NAME_CHARS:],
        media_type=media_type,
        size=len(file.data),
        digest=hashlib.sha256(file.data).hexdigest(),
    )


def _problem(turn: Turn, row: ReplyFile, *, earlier: int) -> str:
    if earlier >= limits.FILES_PER_MESSAGE:
        return f"Nor was any after it: a reply may have at most {limits.FILES_PER_MESSAGE} files."
    if turn.session.is_assignment:
        return "An Assignment has no chat to post it in."
    if row.size > limits.FILE_BYTES:
        return too_large(limits.FILE_BYTES)
    return "" if row.size else "It is empty."


def _write(row: ReplyFile, data: bytes) -> None:
    """Save the row before the bytes, so that a crash leaves no file that an erasure cannot find."""
    path = uuid.uuid4().hex
    name = "" if row.problem else f"{path[:2]}/{path}"
    row.file.name = name
    row.save()
    if name:
        row.file.storage.save(name, ContentFile(data))
