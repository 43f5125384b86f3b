"""What `serve` does before it takes work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from filelock import BaseFileLock, FileLock, Timeout

from astrabox.common.redaction import describe_error
from astrabox.db.locks import release_connection
from astrabox.signals import preparing
from astrabox.work.leases import Leased

_SETUP_LOCK = 0x41535452_41424F58


def lock_data_folder() -> BaseFileLock:
    """Make this the only server on an embedded install, whose queue no other process can reach."""
    lock = FileLock(settings.HOME / "serve.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise CommandError(f"Another server is already using {settings.HOME}.") from None
    return lock


@contextmanager
def no_server_running() -> Iterator[None]:
    """Refuse to run the block beside a server."""
    if settings.EMBEDDED:
        lock = lock_data_folder()
        try:
            yield
        finally:
            lock.release()
        return
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND starts_with(application_name, 'astrabox-') "
            "AND application_name <> current_setting('application_name')"
        )
        if cursor.fetchone():
            raise CommandError(
                "Another server is already using this database. Stop every AstraBox process. "
                "Nothing has been changed."
            )
    yield


def prepare() -> list[str]:
    """Migrate, and make whatever a first start needs. Returns lines for the operator."""
    with _one_process_at_a_time():
        if not _migrations_on_disk() <= MigrationRecorder(connection).applied_migrations().keys():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        lines = [line for _, line in preparing.send(None) if line]
    if settings.EMBEDDED:
        _expire_leases()
    release_connection()
    return lines


def _migrations_on_disk() -> set[tuple[str, str]]:
    """List the migrations by their file names, which is much quicker than loading them."""
    return {
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[!_~]*.py")
    }


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if settings.EMBEDDED:
        yield
        return
    import psycopg

    try:
        guard = psycopg.connect(settings.DATABASE_URL, autocommit=True, connect_timeout=10)
    except (psycopg.Error, OperationalError) as error:
        raise CommandError(f"ASTRABOX_DATABASE_URL cannot be reached. {describe_error(error)}") from None
    with guard:
        guard.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
        yield


def _expire_leases() -> None:
    """Expire every lease now. This process holds the data folder, so each lease belongs to a dead one."""
    for model in apps.get_models():
        if issubclass(model, Leased):
            model._base_manager.filter(due_at__isnull=False, leased=True).update(due_at=timezone.now())
