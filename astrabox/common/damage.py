"""Recognising a damaged SQLite file, and saying what to do about it."""

from django.conf import settings


def is_damage(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, is SQLite's report of a damaged file."""
    if error is None:
        return False
    name = getattr(error, "sqlite_errorname", "")
    return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or is_damage(error.__context__)


def damage_advice() -> str:
    return (
        f"The database file {settings.DATABASES['default']['NAME']} is damaged. Move it and its -wal and "
        "-shm files out of the data folder, then run `astrabox restore BACKUP.zip`."
    )
