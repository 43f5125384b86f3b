"""A chat's export, as it arrives in pieces over the backtest's socket."""

import tempfile
from contextlib import ExitStack
from typing import IO
from zipfile import ZipFile

from judges.backtest import Line
from judges.backtest.exports import files
from judges.backtest.transcript import read_file


class Upload:
    """Keeps the pieces in a temporary file that has no name, so that even a crash leaves nothing behind.

    The files of a folder are packed into it as a ZIP, so their names never become paths.
    """

    def __init__(self, name: str, *, is_folder: bool) -> None:
        self._name, self._size = name, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._archive = ZipFile(self._file, "w") if is_folder else None
        self._member = ExitStack()
        self._target: IO[bytes] = self._file

    def begin(self, path: str) -> None:
        """Start the folder's next file."""
        if self._archive:
            self._member.close()
            files.check_count(self._name, len(self._archive.filelist) + 1)
            self._target = self._member.enter_context(self._archive.open(path, "w"))

    def write(self, piece: bytes) -> None:
        self._size += len(piece)
        files.check_size(self._name, self._size)
        self._target.write(piece)

    def read(self) -> list[Line]:
        """Read the messages, and let go of the file."""
        with self._file:
            self._finish()
            return read_file(self._file, self._name)

    def discard(self) -> None:
        with self._file:
            self._finish()

    def _finish(self) -> None:
        self._member.close()
        if self._archive:
            self._archive.close()
