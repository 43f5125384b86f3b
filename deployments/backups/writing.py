"""Writing a backup."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files.storage import default_storage
from django.utils import timezone

from astrabox.common.utils.errors import APIError
from astrabox.operations.tables import Schema, Table, snapshot
from deployments.backups import layout
from deployments.encryption import keys
from deployments.models import Installation


def back_up(path: Path, *, with_keys: bool = True, dry_run: bool = False) -> layout.Manifest:
    """Write a backup to `path`. Keys that come from the environment are never written into it."""
    with_keys = with_keys and not settings.ENCRYPTION_KEYS
    try:
        with _archive(path, keep=not dry_run) as archive:
            return _fill(archive, with_keys)
    except OSError as error:
        raise APIError("BACKUP_FAILED", f"{path} could not be written: {error.strerror}.") from None


@contextmanager
def _archive(path: Path, *, keep: bool) -> Iterator[ZipFile]:
    """Open a temporary ZIP file that only its owner can read, and rename it to `path` once it is whole."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".backup-", delete=False) as draft:
        try:
            with ZipFile(draft, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                yield archive
            draft.flush()
            os.fsync(draft.fileno())
            if keep:
                Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _fill(archive: ZipFile, with_keys: bool) -> layout.Manifest:
    with snapshot():
        fingerprint = Installation.objects.values_list("key_fingerprint", flat=True).first() or ""
        if keys.is_missing(fingerprint):
            why = f"No backup was written, since it could not be restored. {keys.EncryptionKeyError()}"
            raise APIError("BACKUP_FAILED", why)
        schema = Schema.of_database()
        rows = {table.name: _write_rows(archive, table) for table in schema.tables}
        names = sorted({name for table in schema.tables for name in table.file_names()})
    copied = _write_files(archive, names)
    manifest = layout.Manifest(
        created_at=timezone.now(),
        migrations=dict(schema.migrations),
        rows=rows,
        files=copied,
        missing_files=len(names) - copied,
        key_fingerprint=fingerprint,
        keys_included=with_keys and bool(fingerprint),
    )
    if manifest.keys_included:
        _write_keys(archive)
    archive.writestr(layout.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _write_rows(archive: ZipFile, table: Table) -> int:
    count = 0
    with archive.open(layout.rows_of(table.name), "w", force_zip64=True) as member:
        for row in table.read():
            member.write(json.dumps(row).encode() + b"\n")
            count += 1
    return count


def _write_files(archive: ZipFile, names: Sequence[str]) -> int:
    copied = 0
    for name in names:
        # Its message may have been recalled since the snapshot.
        with suppress(FileNotFoundError), default_storage.open(name) as file:
            archive.writestr(layout.FILES + name, file.read())
            copied += 1
    return copied


def _write_keys(archive: ZipFile) -> None:
    archive.writestr(layout.ENCRYPTION_KEYS, "\n".join(keys.ring()))
    if (secret_key := settings.HOME / "secret_key").exists():
        archive.write(secret_key, layout.SECRET_KEY)
