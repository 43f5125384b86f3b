"""The files that travel with messages. Each follows from its message's key, so any party can check it."""

import hashlib

_LINES = 300


def content_of(key):
    """About 20 kB of text in which no two lines are alike."""
    return "\n".join(digest_of(f"{key} {line}".encode()) for line in range(_LINES)).encode()


def digest_of(data):
    return hashlib.sha256(data).hexdigest()
