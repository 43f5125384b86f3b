"""Restoring a backup: all of it, or nothing."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.core.exceptions import SuspiciousFileOperation, ValidationError
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DatabaseError, connection

from astrabox.common import files
from astrabox.common.damage import damage_advice, is_damage
from astrabox.common.redaction import describe_error
from astrabox.common.utils.errors import APIError
from astrabox.operations.tables import Row, Schema, rebuilt
from astrabox.server.startup import no_server_running
from deployments.actions import audit
from deployments.backups import layout
from deployments.encryption import keys
from deployments.models import Installation

_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError)


def restore(path: Path, *, force: bool = False, dry_run: bool = False) -> layout.Manifest:
    """Load a backup into this install.

    `force` replaces the data that is there. A dry run reads and checks the whole file.
    """
    keys.require_owner()
    with _errors_as_refusals(path), ZipFile(path) as archive:
        manifest = _verified(archive)
        ring = _ring_for(archive, manifest)
        if _holds_data() and not force:
            raise _refusal("This install already holds data. Add --force to replace it with the backup's.")
        if dry_run:
            return manifest
        secret_key = archive.read(layout.SECRET_KEY) if layout.SECRET_KEY in archive.namelist() else b""
        with no_server_running():
            unused_files = _replace_data(archive, manifest, ring)
    for name in unused_files:
        default_storage.delete(name)
    if secret_key:
        files.replace(settings.HOME / "secret_key", secret_key.decode().strip())
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    audit(None, "restored", Installation.load(), backup_of=manifest.created_at.isoformat())
    return manifest


def _refusal(why: str) -> APIError:
    return APIError("NOT_RESTORED", f"{why} Nothing has been changed.")


@contextmanager
def _errors_as_refusals(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(f"{error.filename or path} cannot be used: {error.strerror}.") from None
    except DatabaseError as error:
        if is_damage(error):
            raise _refusal(damage_advice()) from None
        raise _refusal(f"The database refused the backup ({describe_error(error)}).") from None
    except (*_DAMAGE, ValidationError, SuspiciousFileOperation) as error:
        raise _refusal(f"{path} is damaged, or is not a backup ({type(error).__name__}).") from None


def _verified(archive: ZipFile) -> layout.Manifest:
    if archive.testzip() is not None:
        raise BadZipFile
    manifest = layout.Manifest.model_validate_json(archive.read(layout.MANIFEST))
    if unknown := Schema(manifest.migrations).unknown_migrations():
        raise _refusal(f"The backup is from a newer AstraBox, which has {', '.join(unknown)}. Upgrade first.")
    rows = {table: sum(1 for _ in _rows(archive, table)) for table in manifest.rows}
    if rows != manifest.rows or len(_file_names(archive)) != manifest.files:
        raise BadZipFile
    return manifest


def _rows(archive: ZipFile, table: str) -> Iterator[Row]:
    with archive.open(layout.rows_of(table)) as member:
        yield from map(json.loads, member)


def _file_names(archive: ZipFile) -> set[str]:
    return {name.removeprefix(layout.FILES) for name in archive.namelist() if name.startswith(layout.FILES)}


def _ring_for(archive: ZipFile, manifest: layout.Manifest) -> list[str]:
    """Return the keys to hold after the restore. The current ones stay, as other backups may need them."""
    usable = manifest.keys_included and not settings.ENCRYPTION_KEYS
    brought = archive.read(layout.ENCRYPTION_KEYS).decode().split() if usable else []
    ring = list(dict.fromkeys([*brought, *keys.ring()]))
    if manifest.key_fingerprint and keys.find(manifest.key_fingerprint, ring) is None:
        where = "ASTRABOX_ENCRYPTION_KEYS" if settings.ENCRYPTION_KEYS else keys.key_file()
        hint = f" It is in the backup, as {layout.ENCRYPTION_KEYS}." if manifest.keys_included else ""
        raise _refusal(f"Add the encryption key that the backup was written with to {where}.{hint}")
    return ring


def _holds_data() -> bool:
    used = {"auth_user", "deployments_agent"} & set(connection.introspection.table_names())
    with connection.cursor() as cursor:
        return any(cursor.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in used)


def _replace_data(archive: ZipFile, manifest: layout.Manifest, ring: list[str]) -> set[str]:
    """Replace the tables and files with the backup's, and return the files that are no longer used."""
    replaced_files = {name for table in Schema.of_database().tables for name in table.file_names()}
    schema, names = Schema(manifest.migrations), _file_names(archive)
    with rebuilt(schema):
        for table in schema.tables:
            table.write(_rows(archive, table.name))
        connection.check_constraints()
        # Files and keys are only added before the commit, which leaves the old data whole.
        for name in names:
            _put_file(name, archive.read(layout.FILES + name))
        if ring != keys.ring():
            keys.write_ring(ring)
    return replaced_files - names


def _put_file(name: str, data: bytes) -> None:
    """Store a file unless it is already there whole.

    A name is never reused, so a stored file differs only if an earlier restore was cut short.
    """
    if default_storage.exists(name) and default_storage.size(name) == len(data):
        return
    default_storage.delete(name)
    default_storage.save(name, ContentFile(data))
