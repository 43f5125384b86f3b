"""A database's rows as JSON values, the same on SQLite and PostgreSQL.

Rows are read and written through the models of the schema that they belong to, so those of an
older release can be loaded and then migrated. Encrypted values pass through as they are stored.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

Row = Sequence[Any]

_BATCH = 500


@dataclass(frozen=True)
class Table:
    model: type[models.Model]

    @property
    def name(self) -> str:
        return self.model._meta.db_table

    @cached_property
    def _fields(self) -> list[Any]:
        return sorted(self.model._meta.local_concrete_fields, key=lambda field: str(field.column))

    def read(self) -> Iterator[Row]:
        """Each row's values, in the alphabetical order of their columns."""
        columns = [
            models.ExpressionWrapper(models.F(field.attname), models.BinaryField())
            if _is_binary(field)
            else field.attname
            for field in self._fields
        ]
        for row in self.model._base_manager.order_by("pk").values_list(*columns).iterator(_BATCH):
            yield list(map(_as_json, row))

    def write(self, rows: Iterable[Row]) -> None:
        """Replace the table's rows.

        This uses plain SQL, since saving a model would set its timestamps and encrypt it again.
        """
        quote = connection.ops.quote_name
        columns = ", ".join(quote(field.column) for field in self._fields)
        insert = (
            f"INSERT INTO {quote(self.name)} ({columns}) VALUES ({', '.join(['%s'] * len(self._fields))})"
        )
        stored = ([_as_stored(*pair) for pair in zip(self._fields, row, strict=True)] for row in rows)
        with connection.cursor() as cursor:
            # A migration may have made rows of its own.
            cursor.execute(f"DELETE FROM {quote(self.name)}")
            while batch := list(islice(stored, _BATCH)):
                cursor.executemany(insert, batch)

    def file_names(self) -> Iterator[str]:
        for field in self._fields:
            if isinstance(field, models.FileField):
                named = self.model._base_manager.filter(**{f"{field.name}__gt": ""})
                yield from named.values_list(field.name, flat=True)


def _is_binary(field: Any) -> bool:
    return bool(field.get_internal_type() == "BinaryField")


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return str(value) if isinstance(value, date | UUID) else value


def _as_stored(field: Any, value: Any) -> Any:
    if value is None:
        return None
    if _is_binary(field):
        return base64.b64decode(value, validate=True)
    return field.get_db_prep_save(field.to_python(value), connection)


@dataclass(frozen=True)
class Schema:
    migrations: Mapping[str, str]
    """The last migration of each app."""

    @classmethod
    def of_database(cls) -> "Schema":
        loader = MigrationLoader(connection)
        applied = set(loader.applied_migrations)
        # A later migration comes later in its leaf's plan, and so replaces an earlier one here.
        known = [node for leaf in loader.graph.leaf_nodes() for node in _own_history(loader, leaf)]
        return cls(dict(node for node in known if node in applied))

    def unknown_migrations(self) -> list[str]:
        nodes = MigrationLoader(None).graph.nodes
        return [f"{app}.{name}" for app, name in self.migrations.items() if (app, name) not in nodes]

    @cached_property
    def tables(self) -> list[Table]:
        state = MigrationLoader(None).project_state(list(self.migrations.items()))
        found = state.apps.get_models(include_auto_created=True)
        return [Table(model) for model in found if model._meta.managed and not model._meta.proxy]


def _own_history(loader: MigrationLoader, leaf: tuple[str, str]) -> list[tuple[str, str]]:
    return [node for node in loader.graph.forwards_plan(leaf) if node[0] == leaf[0]]


@contextmanager
def snapshot() -> Iterator[None]:
    """Open a read-only transaction that sees the database at one moment and blocks no writer."""
    if connection.vendor == "sqlite":
        # `atomic` would take the write lock.
        connection.cursor().execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.cursor().execute("ROLLBACK")
    else:
        with _long_transaction("ISOLATION LEVEL REPEATABLE READ READ ONLY"):
            yield


@contextmanager
def rebuilt(schema: Schema) -> Iterator[None]:
    """Replace the database with empty tables of `schema`, to be filled inside. An error undoes it all."""
    with connection.constraint_checks_disabled(), _long_transaction("READ WRITE"):
        _drop_tables()
        MigrationExecutor(connection).migrate(list(schema.migrations.items()))
        if connection.vendor == "postgresql":
            # Migrations leave some foreign keys checked at once, and tables are filled in no order.
            connection.cursor().execute("SET CONSTRAINTS ALL DEFERRED")
        yield
        connection.check_constraints()
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(
                no_style(), [table.model for table in schema.tables]
            ):
                cursor.execute(statement)


@contextmanager
def _long_transaction(mode: str) -> Iterator[None]:
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(f"SET TRANSACTION {mode}")
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


def _drop_tables() -> None:
    ours = ("django_", *(f"{app.label}_" for app in apps.get_app_configs() if app.models))
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for name in connection.introspection.table_names():
            if name.startswith(ours):
                cursor.execute(f"DROP TABLE {connection.ops.quote_name(name)}{cascade}")
