"""`doctor`'s checks of the settings, the stores, the worker and the plugins."""

from collections.abc import Iterator

import redis
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from astrabox import plugins
from astrabox.common.damage import damage_advice, is_damage
from astrabox.common.redaction import describe_error
from astrabox.environment import misspelt_settings
from astrabox.operations.checks import Finding, check, error, ok, warning
from astrabox.work import heartbeat


@check("settings")
def setting_names() -> Iterator[Finding]:
    for given, meant in misspelt_settings().items():
        yield warning(f"{given} is not a setting, and has no effect.", f"Rename it to {meant}, and restart.")


@check("database")
def database() -> Iterator[Finding]:
    try:
        executor = MigrationExecutor(connection)
    except DatabaseError as failure:
        if is_damage(failure):
            yield error("The database cannot be read.", damage_advice())
            return
        fix = (
            f"Check the disk and the permissions of {settings.HOME}, or restore a backup."
            if settings.EMBEDDED
            else "Start PostgreSQL, or correct ASTRABOX_DATABASE_URL."
        )
        yield error(f"The database cannot be read. {describe_error(failure)}", fix)
        return
    if settings.EMBEDDED and _has_damaged_pages():
        yield error("Parts of the database cannot be read.", damage_advice())
    elif not executor.loader.applied_migrations:
        yield error("The database is empty.", "Run `astrabox serve` once, or check ASTRABOX_HOME.")
    elif plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield error(
            f"Migrations not yet applied: {len(plan)}.", "Restart `astrabox serve`, which applies them."
        )
    else:
        yield ok(f"{connection.display_name} answers, and its schema is current.")


def _has_damaged_pages() -> bool:
    """Read the whole SQLite file, which a start does not."""
    try:
        return connection.cursor().execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except DatabaseError:
        return True


@check("broker")
def broker() -> Iterator[Finding]:
    if settings.EMBEDDED:
        yield ok("The queue is inside the server.")
        return
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as client:
            client.ping()
    except redis.RedisError as failure:
        yield error(
            f"Redis does not answer, so messages are stored but not worked on. {describe_error(failure)}",
            "Start Redis, or correct ASTRABOX_REDIS_URL. Work then resumes by itself.",
        )
    else:
        yield ok("Redis answers.")


@check("worker", needs=("broker",), finds_stuck_work=True)
def worker() -> Iterator[Finding]:
    if heartbeat.worker_alive():
        yield ok("A worker is sweeping.")
    else:
        yield error(
            "No worker has checked for work lately, so nothing is answered.",
            "Run `astrabox serve` with its worker part. If it is running, read its log.",
        )


@check("plugins")
def installed_plugins() -> Iterator[Finding]:
    for registry in plugins.REGISTRIES:
        try:
            names = list(registry.installed)
        except plugins.PluginError as failure:
            yield error(str(failure), "Upgrade or uninstall it. The server does not start until then.")
        else:
            if names:
                yield ok(f"{registry.kind}: {', '.join(names)}.")
