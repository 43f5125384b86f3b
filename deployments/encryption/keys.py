"""The keys that encrypt stored secrets.

The database records the fingerprint of the key in use. Values are written with that key and read
with any key in the ring, so a new key can reach every process before anything depends on it.
"""

import hashlib
import hmac
import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signing import BadSignature
from django.dispatch import receiver
from django_cryptography.core.signing import FernetSigner
from django_cryptography.utils.crypto import FernetBytes

from astrabox.common import files
from astrabox.common.utils.errors import APIError
from astrabox.signals import preparing, probing

_FROM_ENVIRONMENT = "environment"


class EncryptionKeyError(ImproperlyConfigured):
    def __init__(self) -> None:
        where = "ASTRABOX_ENCRYPTION_KEYS" + ("" if settings.ENCRYPTION_KEYS else f" or in {key_file()}")
        super().__init__(
            "The encryption key that this database was written with is missing. "
            f"Put it back in {where}. If it is lost for good, run `astrabox discard_secrets`. "
            "Nothing has been changed."
        )


def key_file() -> Path:
    return settings.HOME / "encryption_keys"


def new_key() -> str:
    return secrets.token_urlsafe(32)


def ring() -> list[str]:
    """Every key that this process holds, newest first."""
    if settings.ENCRYPTION_KEYS:
        return list(settings.ENCRYPTION_KEYS)
    return key_file().read_text("utf-8-sig", "replace").split() if key_file().exists() else []


def write_ring(keys: Iterable[str]) -> None:
    files.replace(key_file(), "\n".join(keys))
    # After a power cut the database must not name a key whose file lost its new name.
    folder = os.open(settings.HOME, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def require_owner() -> None:
    """Refuse to run as any user but the key file's owner.

    The server could not read what root writes into the data folder.
    """
    if key_file().exists() and key_file().stat().st_uid != os.geteuid():
        raise APIError("WRONG_USER", f"Run this as the user who owns {key_file()}. Nothing has been changed.")


def find(wanted: str, keys: Iterable[str]) -> str | None:
    """The key with the `wanted` fingerprint."""
    return next((key for key in keys if fingerprint(key) == wanted), None)


def is_missing(wanted: str) -> bool:
    """Whether `wanted` is the fingerprint of a key that this process does not hold."""
    return bool(wanted) and find(wanted, ring()) is None


def fingerprint(key: str) -> str:
    return _derive(key, "fingerprint").hex()[:32]


def active_key() -> str:
    """Return the key that the database names. If it names none, adopt the newest key or make one."""
    installation = apps.get_model("deployments", "Installation").load()
    if not installation.key_fingerprint:
        if not ring():
            write_ring([new_key()])
        installation.key_fingerprint = fingerprint(ring()[0])
        installation.save(update_fields=["key_fingerprint"])
    if key := find(installation.key_fingerprint, ring()):
        return key
    raise EncryptionKeyError


def held_by_server(key: str) -> bool:
    """Whether `serve` had the key when it last started on this data folder, as far as is known."""
    return not _started_with().exists() or fingerprint(key) in _started_with().read_text().split()


def server_reads_key_file() -> bool:
    return not _started_with().exists() or _FROM_ENVIRONMENT not in _started_with().read_text().split()


def _started_with() -> Path:
    return settings.HOME / "key_fingerprints"


@receiver(preparing)
def _note_keys_at_start(**_: Any) -> None:
    active_key()
    source = _FROM_ENVIRONMENT if settings.ENCRYPTION_KEYS else "file"
    files.replace(_started_with(), "\n".join([source, *map(fingerprint, ring())]))


@receiver(probing)
def _require_key(**_: Any) -> None:
    active_key()


def encrypt(data: bytes) -> bytes:
    return _cipher(active_key()).encrypt(data)


def decrypt(token: bytes) -> bytes:
    for key in ring():
        try:
            return _cipher(key).decrypt(token)
        except BadSignature:
            continue
    raise EncryptionKeyError


def _cipher(key: str) -> FernetBytes:
    # The library would sign with SECRET_KEY, which could then never change.
    return FernetBytes(_derive(key, "encrypt"), FernetSigner(_derive(key, "sign")))


def _derive(key: str, purpose: str) -> bytes:
    return hmac.digest(key.encode(), purpose.encode(), hashlib.sha256)
