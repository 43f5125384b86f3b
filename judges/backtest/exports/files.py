"""The JSON files of an export, from a folder or a ZIP, within the limits on size."""

import unicodedata
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile

from astrabox.common import limits
from astrabox.common.utils.errors import APIError

MOST_BYTES = 1024 * limits.MIB
"""Of JSON, once unpacked."""
MOST_FILES = 100_000
MOST_MESSAGES = 500_000
ENTRY_BYTES = 10 * limits.MIB
"""Of one message, or one entry of a list such as Slack's channels with their members."""

_ENCRYPTED = 0x1


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def refusal(message: str) -> APIError:
    return APIError("INVALID_TRANSCRIPT", message)


def _open(file: Path) -> IO[bytes]:
    return file.open("rb")


def in_folder(folder: Path) -> list[Member]:
    found = (
        Member(_path(f"{folder.resolve().name}/{inner}"), file.stat().st_size, partial(_open, file))
        for file in folder.rglob("*.json")
        if _is_wanted(inner := file.relative_to(folder).as_posix()) and file.is_file()
    )
    return _within_limits(str(folder), found)


def in_archive(archive: ZipFile, name: str) -> list[Member]:
    """List the archive without unpacking it. `zipfile` never reads more of a file than its listed size."""
    wanted = [info for info in archive.infolist() if _is_wanted(info.filename)]
    if any(info.flag_bits & _ENCRYPTED for info in wanted):
        raise refusal(f"{name} has a password. Unpack it, and give its folder.")
    return _within_limits(
        name, (Member(_path(info.filename), info.file_size, partial(archive.open, info)) for info in wanted)
    )


def check_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise refusal(
            f"{name} holds more than the limit of {MOST_BYTES // limits.MIB:,} MiB. "
            "Export a shorter period or fewer chats."
        )


def check_count(name: str, count: int) -> None:
    if count > MOST_FILES:
        raise refusal(f"{name} holds more than the limit of {MOST_FILES:,} JSON files.")


def check_messages(name: str, count: int) -> None:
    if count > MOST_MESSAGES:
        raise refusal(
            f"{name} is past the limit of {MOST_MESSAGES:,} messages. Export a shorter period or fewer chats."
        )


def check_entry(name: str, size: int) -> None:
    if size > ENTRY_BYTES:
        raise refusal(f"{name} has a message or entry past the limit of {ENTRY_BYTES // limits.MIB} MiB.")


def _within_limits(name: str, members: Iterable[Member]) -> list[Member]:
    listed = list(islice(members, MOST_FILES + 1))
    check_count(name, len(listed))
    check_size(name, sum(member.size for member in listed))
    return sorted(listed, key=lambda member: member.path)


def _is_wanted(name: str) -> bool:
    """Whether it is JSON. macOS adds `._` files, and DiscordChatExporter saves attachments in a folder."""
    if not name.endswith(".json"):
        return False
    path = _path(name)
    return not (path.name.startswith(".") or path.parent.name.endswith(".json_Files"))


def _path(name: str) -> PurePosixPath:
    """Undo what Windows does to separators, and macOS to accents."""
    return PurePosixPath(unicodedata.normalize("NFC", name.replace("\\", "/")))
