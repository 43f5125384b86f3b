"""Reading the files that operators name, and writing owner-only files in the data folder."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from astrabox.common import limits
from astrabox.common.utils.errors import APIError


def read_bytes(path: Path) -> bytes:
    """Read a file that an operator named, or raise an `APIError` that says why it cannot be."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise APIError("UNREADABLE_FILE", f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limits.FILE_BYTES:
        raise APIError("UNREADABLE_FILE", f"{path} is larger than {limits.FILE_BYTES // limits.MIB} MiB.")
    return data


def read_text(path: Path) -> str:
    """Like `read_bytes`, for a file in UTF-8."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise APIError("UNREADABLE_FILE", f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_or_create(path: Path, make: Callable[[], str]) -> str:
    """Return the file's text, creating it first if need be. Processes that race all get the winner's text."""
    if not path.exists():
        draft = _draft(path, make())
        with suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text(encoding="utf-8-sig").strip()


def replace(path: Path, text: str) -> None:
    """Write the file so that a reader sees all of the old text or all of the new."""
    _draft(path, text).replace(path)


def _draft(path: Path, text: str) -> Path:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)
