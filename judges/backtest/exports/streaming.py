"""Reading JSON a value at a time. Parsed whole, a large export takes ten times its size in memory."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import ijson

from astrabox.common import limits
from judges.backtest.exports.files import Member, check_entry, refusal

_ESCAPE = re.compile(rb"\\[\\x]")


class _Source:
    """A file as the parser reads it, which refuses to go on for too long within one entry."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self.entry_bytes = 0

    def read(self, size: int) -> bytes:
        check_entry(self._name, self.entry_bytes)
        data = self._file.read(size)
        if (len(data) - len(data.rstrip(b"\\"))) % 2:
            data += self._file.read(1)
        self.entry_bytes += len(data)
        # Many versions of Telegram Desktop write a control character as \x01, which JSON does not allow.
        return _ESCAPE.sub(lambda found: rb"\u00" if found[0] == rb"\x" else found[0], data)


class Cursor:
    """A place in a JSON document. Each value is taken once, with `keys`, `items`, `value` or `skip`."""

    def __init__(self, source: _Source) -> None:
        self._source, self._depth = source, 0
        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(source)
        self._kind, self._scalar = next(self._events)

    @property
    def at_object(self) -> bool:
        return self._kind == "start_map"

    @property
    def at_array(self) -> bool:
        return self._kind == "start_array"

    def keys(self) -> Iterator[str]:
        """Yield each key of this object, with the cursor on its value."""
        for _ in self._until("end_map"):
            key = self._scalar
            self._kind, self._scalar = next(self._events)
            yield key

    def items(self) -> Iterator[int]:
        """Yield the number of each item of this array, from 1, with the cursor on it."""
        return self._until("end_array")

    def value(self) -> Any:
        self._source.entry_bytes = 0
        return self._whole()

    def skip(self) -> None:
        self._source.entry_bytes = 0
        for _ in self.keys() if self.at_object else self.items() if self.at_array else ():
            self.skip()

    def finish(self) -> None:
        """Fail if more follows, as when two exports were joined."""
        next(self._events, None)

    def _whole(self) -> Any:
        if self._kind == "start_map":
            return {key: self._whole() for key in self.keys()}
        if self._kind == "start_array":
            return [self._whole() for _ in self.items()]
        return self._scalar

    def _until(self, end: str) -> Iterator[int]:
        self._depth += 1
        if self._depth > limits.JSON_DEPTH:
            raise ijson.JSONError(f"it is nested more than {limits.JSON_DEPTH} deep")
        for number, (self._kind, self._scalar) in enumerate(self._events, 1):  # noqa: B020
            if self._kind == end:
                break
            yield number
        self._depth -= 1


def start_of(member: Member) -> bytes:
    """Enough of a file to tell its format."""
    with member.open() as file:
        start = file.read(8192)
        file.seek(0)
    return start.removeprefix(codecs.BOM_UTF8).lstrip()


@contextmanager
def cursor_in(member: Member) -> Iterator[Cursor]:
    """Open a file, and report JSON that breaks off or is not UTF-8 under its name."""
    with member.open() as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        try:
            yield (cursor := Cursor(_Source(file, str(member.path))))
            cursor.finish()
        except (ijson.JSONError, UnicodeDecodeError, ArithmeticError) as error:
            raise refusal(
                f"{member.path} is not whole JSON in UTF-8 ({_cause(error)}). Export it again, "
                "and wait until the export has finished."
            ) from None


def _cause(error: Exception) -> str:
    """The parser's first line. Those after it quote the file."""
    said = error.args[0] if isinstance(error, ijson.JSONError) else str(error)
    return (
        (said.decode(errors="replace") if isinstance(said, bytes) else str(said))
        .partition("\n")[0]
        .strip(".")
    )
