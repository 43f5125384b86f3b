"""Reads the `ASTRABOX_` settings from the environment or a `.env` file. See docs/settings.md."""

import difflib
import io
import os
import re
from pathlib import Path
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from dotenv import load_dotenv
from dotenv.parser import Binding, parse_stream
from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")

_PREFIX = "ASTRABOX_"
_MEANT_FOR_US = re.compile(rf"[^#=]*\b{_PREFIX}", re.IGNORECASE)
_NAME = re.compile(rf"{_PREFIX}[A-Z0-9_]+")
_CURLY_QUOTES = ("\u201c", "\u201e", "\u2018")

_known: set[str] = set()


def load_env_file(path: Path) -> None:
    """Add the file's variables to the environment, which wins where both have one."""
    if not (setting("ENV_FILE", "") or path.is_file()):
        return
    try:
        text = path.expanduser().read_text(encoding="utf-8-sig")
        for line in parse_stream(io.StringIO(text)):
            _check(path, line)
        load_dotenv(stream=io.StringIO(text), interpolate=False)
    except OSError as error:
        raise ImproperlyConfigured(f"{path.absolute()} cannot be read: {error.strerror}.") from None
    except ValueError:
        raise ImproperlyConfigured(f"{path.absolute()} is not UTF-8 text. Save it as UTF-8.") from None


def _check(path: Path, line: Binding) -> None:
    """Refuse an `ASTRABOX_` line that cannot be read.

    Skipping it could start the server on another database, or with other keys.
    """
    text = line.original.string
    readable = _NAME.fullmatch(line.key or "") and not (line.value or "").startswith(_CURLY_QUOTES)
    if _MEANT_FOR_US.match(text) and not readable:
        number = line.original.line + text.removesuffix(text.lstrip()).count("\n")
        raise ImproperlyConfigured(
            f"{path.absolute()}, line {number}: write a setting as {_PREFIX}NAME=value, "
            "in capitals, and with one pair of straight quotes or none."
        )


def setting(name: str, default: T, kind: Any = None) -> T:
    """`ASTRABOX_<name>` as `kind`, which defaults to the type of `default`. Empty counts as unset."""
    _known.add(name)
    text = os.environ.get(_PREFIX + name, "").strip()
    if not text:
        return default
    try:
        return TypeAdapter(kind or type(default)).validate_python(text)
    except ValidationError as error:
        raise ImproperlyConfigured(f"{_PREFIX}{name}: {error.errors()[0]['msg']}.") from None


def misspelt_settings() -> dict[str, str]:
    """Map each variable that is nearly a setting's name to that name.

    One that is far off may be a plugin's.
    """
    given = {name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX)}
    return {
        _PREFIX + name: _PREFIX + near
        for name in sorted(given - _known)
        for near in difflib.get_close_matches(name, _known, 1, cutoff=0.85)
    }
