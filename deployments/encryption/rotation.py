"""Moving every stored secret to a new key, while the servers run. See docs/operations.md."""

from dataclasses import dataclass

from django.apps import apps
from django.conf import settings
from django.db import models

from astrabox.common.utils.errors import APIError
from astrabox.db.locks import serialised
from deployments.actions import audit
from deployments.encryption import keys
from deployments.fields import EncryptedJSONField
from deployments.models import Installation


@dataclass(frozen=True)
class Rotation:
    secrets: int
    new_key: bool
    old_keys: int
    """Keys that are still held, and that no stored secret needs."""


def read_secrets() -> int:
    """Decrypt every stored secret, and count them. Raises an `EncryptionKeyError` for a missing key."""
    columns = (model._base_manager.values_list(name, flat=True) for model, name in secret_columns())
    return sum(value is not None for column in columns for value in column)


def rotate(*, drop_old: bool = False, dry_run: bool = False) -> Rotation:
    """Encrypt every secret with a new key. With `drop_old`, make no key and keep only the one in use in the
    key file.

    That is a step of its own because a save that overlaps a rotation may still use the old key.
    """
    if not settings.ENCRYPTION_KEYS:
        _require_key_file_in_use()
    elif drop_old:
        raise _refusal("The keys come from ASTRABOX_ENCRYPTION_KEYS, so take the old ones out there.")
    with serialised("keys"):
        active, count = keys.active_key(), read_secrets()
        ring = [active] if drop_old else _next_ring(active)
        if not dry_run:
            if not (drop_old or settings.ENCRYPTION_KEYS):
                # Before anything depends on it. Every process reads the file each time it needs a key.
                keys.write_ring(ring)
            _encrypt_with(ring[0])
    if drop_old and not dry_run:
        with serialised("keys"):
            keys.write_ring([keys.active_key()])
    return Rotation(secrets=count, new_key=ring[0] != active, old_keys=len(ring) - 1)


def _require_key_file_in_use() -> None:
    keys.require_owner()
    if not keys.server_reads_key_file():
        raise _refusal(
            "The server was last started with ASTRABOX_ENCRYPTION_KEYS, and would not see a key in "
            f"{keys.key_file()}. Run this with the server's settings."
        )


def _next_ring(active: str) -> list[str]:
    ring = keys.ring()
    if not settings.ENCRYPTION_KEYS:
        return [keys.new_key(), *ring]
    if ring == [active]:
        raise _refusal(
            "Put a new key in front of the old one in ASTRABOX_ENCRYPTION_KEYS (`openssl rand -hex 32` "
            "makes one), restart every process, and run this again."
        )
    if ring[0] != active and not keys.held_by_server(ring[0]):
        raise _refusal(
            "The server was last started without the new key, and could not read the secrets. "
            "Restart every process with it, and run this again."
        )
    return ring


def _encrypt_with(key: str) -> None:
    # Locked, so that a secret which is being changed is not put back as it was; and locked before
    # the Installation, which is the order that an edit takes.
    stored = [
        (model, name, pk, value)
        for model, name in secret_columns()
        for pk, value in model._base_manager.select_for_update(no_key=True).values_list("pk", name)
    ]
    Installation.objects.update(key_fingerprint=keys.fingerprint(key))
    for model, name, pk, value in stored:
        model._base_manager.filter(pk=pk).update(**{name: value})
    audit(None, "keys_rotated", Installation.load())


def secret_columns() -> list[tuple[type[models.Model], str]]:
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if isinstance(field, EncryptedJSONField)
    ]


def _refusal(message: str) -> APIError:
    return APIError("NOT_ROTATED", message)
