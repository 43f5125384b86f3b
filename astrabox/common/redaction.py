"""Keeping secrets out of logs and stored errors.

Every secret that the process decrypts or is given is remembered here. An exception from a plugin
can quote one, so logs and stored errors pass through `redact`.
"""

from collections.abc import Mapping
from urllib.parse import quote

from astrabox.common.payloads import storable

# Masking shorter values would garble ordinary words.
_SHORTEST_SECRET = 6
_LONGEST_ERROR = 500

_secrets: set[str] = set()


def remember_secret(value: object) -> None:
    """Mask `value`, or each value of a mapping, from now on."""
    if isinstance(value, Mapping):
        for item in value.values():
            remember_secret(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        _secrets.update((value, quote(storable(value), safe="")))
        scheme, _, token = value.partition(" ")
        if scheme.lower() in ("bearer", "basic"):  # An error may quote a header's token alone.
            remember_secret(token)


def redact(text: str) -> str:
    for secret in sorted((secret for secret in _secrets.copy() if secret in text), key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text


class ExplainedError(Exception):
    """An error whose message was written for an operator and needs no class name in front."""


def describe_error(error: BaseException) -> str:
    """A short account of `error` that is safe to store and to show to an operator."""
    if isinstance(error, BaseExceptionGroup):
        return describe_error(error.exceptions[0])
    text = str(error)
    if not isinstance(error, ExplainedError):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return storable(redact(text))[:_LONGEST_ERROR]
