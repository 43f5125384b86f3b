"""Reading JSON a value at a time. Parsed whole, a large export takes ten times its size in memory."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ijson

from astrabox.common import limits
from judges.backtest.exports.files import Member, refusal


class Cursor:
    """A place in a JSON document. Each value is taken once, with `keys`, `items`, `value` or `skip`."""

    def __init__(self, events: Iterator[tuple[str, Any]]) -> None:
        self._events, self._depth = events, 0
        self._kind, self._scalar = next(events)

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
        if self._kind == "start_map":
            return {key: self.value() for key in self.keys()}
        if self._kind == "start_array":
            return [self.value() for _ in self.items()]
        return self._scalar

    def skip(self) -> None:
        for _ in self.keys() if self.at_object else self.items() if self.at_array else ():
            self.skip()

    def _until(self, end: str) -> Iterator[int]:
        self._depth += 1
        if self._depth > limits.JSON_DEPTH:
            raise ijson.JSONError(f"it is nested more than {limits.JSON_DEPTH} deep")
        for number, (self._kind, self._scalar) in enumerate(self._events, 1):  # noqa: B020
            if self._kind == end:
                break
            yield number
        self._depth -= 1


@contextmanager
def cursor_in(member: Member) -> Iterator[Cursor]:
    """Open a file, and report JSON that breaks off or is not UTF-8 under its name."""
    with member.open() as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        try:
            events = ijson.basic_parse(file)
            yield Cursor(events)
            next(events, None)  # Fails if more follows, as when two exports were joined.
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
