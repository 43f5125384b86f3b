"""Queries on the path of every message, compiled once.

Django spends ten times longer building a statement than the database spends running it. A
function marked `@compiled` is ordinary ORM code, but it runs only once, with placeholders for its
arguments; later calls fill in the SQL that it gave. Use the ORM itself everywhere else.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.sql import UpdateQuery

from astrabox.db import rows

R = TypeVar("R")

Build = Callable[..., models.QuerySet[Any, Any]]


class _Placeholder(models.Expression):
    output_field: Any = models.Field()

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


_this_thread = threading.local()


def own_database() -> Any:
    """Return this thread's database connection.

    Looking up `django.db.connection` costs as much as a small statement.
    """
    if not hasattr(_this_thread, "database"):
        _this_thread.database = connections[DEFAULT_DB_ALIAS]
    return _this_thread.database


def execute(database: Any, text: str, params: Sequence[Any]) -> tuple[list[Any], int]:
    """Run a statement, and return its rows and how many it changed."""
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        cursor = database.cursor_for(text)
        database._prepare_cursor(cursor).execute(text, params)
        returned = [] if text.startswith("UPDATE") else cursor.fetchall()
        return returned, cursor.rowcount


@dataclass(frozen=True)
class _Sql:
    text: str
    params: Sequence[Any]

    def run(self, database: Any, values: Sequence[Any]) -> tuple[list[Any], int]:
        params = [values[each.index] if isinstance(each, _Placeholder) else each for each in self.params]
        return execute(database, self.text, params)


class Statement(Generic[R]):
    """A compiled query with its arguments."""

    def __init__(self, build: Build, arguments: Sequence[Any]) -> None:
        self._database = own_database()
        self._values: list[Any] = []
        self._key = (build, tuple(map(self._take, arguments)))

    def all(self, limit: int | None = None) -> list[R]:
        sql, read = _compile_select(*self._key, limit)
        return [read(row, self._database) for row in sql.run(self._database, self._values)[0]]

    def first(self) -> R | None:
        """Return the first row, in the query's own order if it has one, or None."""
        return next(iter(self.all(1)), None)

    def update(self, **changes: Any) -> int:
        """Set fields to plain values, and return how many rows matched."""
        sql, write = _compile_update(*self._key, len(self._values), tuple(changes))
        new = [value.pk if isinstance(value, models.Model) else value for value in changes.values()]
        return sql.run(self._database, [*self._values, *write(new, self._database)])[1]

    def _take(self, argument: Any) -> Any:
        """Keep the argument's value, and return what the SQL depends on: its place, or a model itself."""
        if isinstance(argument, type):
            return argument
        if isinstance(argument, list):
            # Filled up to a power of two, so that a few statements serve lists of every length.
            filler = argument[:1] * ((1 << (len(argument) - 1).bit_length()) - len(argument))
            return tuple(map(self._take, argument + filler))
        if isinstance(argument, models.Model):
            argument = argument.pk
        if isinstance(argument, datetime):
            argument = self._database.ops.adapt_datetimefield_value(argument)
        elif isinstance(argument, UUID) and not self._database.features.has_native_uuid_field:
            argument = argument.hex
        self._values.append(argument)
        return len(self._values) - 1


class compiled(Generic[R]):  # noqa: N801  (a decorator, like `property`)
    """Marks a function in a `queries.py` whose SQL is built once. Calling it gives a `Statement`.

    It may only compare fields with its arguments: values, rows, or lists that are not empty.
    As in SQL, an argument of None matches nothing. For a list on a relation, write `In(F(name), ids)`.
    """

    def __init__(self, build: Callable[..., models.QuerySet[Any, R]]) -> None:
        self.build = build

    def __call__(self, *arguments: Any) -> Statement[R]:
        return Statement(self.build, arguments)


def insert(row: models.Model, *, unless_present: bool = False) -> bool:
    """Insert a new row, without signals. Returns False if `unless_present` met a unique constraint."""
    database = own_database()
    text, values_of, write = _compile_insert(type(row), unless_present)
    stored, _ = execute(database, text, write(values_of(row.__dict__), database))
    if stored:
        row.pk, row._state.adding, row._state.db = stored[0][0], False, DEFAULT_DB_ALIAS
    return bool(stored)


def save(row: models.Model) -> None:
    if row._state.adding:
        insert(row)
    else:
        row.save()


def _placeholders(shape: Any) -> Any:
    if isinstance(shape, tuple):
        return list(map(_placeholders, shape))
    return shape if isinstance(shape, type) else _Placeholder(shape)


@lru_cache(maxsize=512)
def _compile_select(build: Build, shape: tuple[Any, ...], limit: int | None) -> tuple[_Sql, rows.Reader]:
    queryset = build(*_placeholders(shape))[:limit]
    compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
    return _Sql(*compiler.as_sql()), rows.reader(queryset, compiler)


@lru_cache(maxsize=512)
def _compile_update(
    build: Build, shape: tuple[Any, ...], taken: int, names: tuple[str, ...]
) -> tuple[_Sql, rows.Writer]:
    queryset = build(*_placeholders(shape))
    query: Any = queryset.query.chain(UpdateQuery)
    query.add_update_values({name: _Placeholder(taken + offset) for offset, name in enumerate(names)})
    fields = list(map(queryset.model._meta.get_field, names))
    return _Sql(*query.get_compiler(DEFAULT_DB_ALIAS).as_sql()), rows.writer(fields)


@cache
def _compile_insert(model: type[models.Model], unless_present: bool) -> tuple[str, Any, rows.Writer]:
    meta: Any = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    conflict = " ON CONFLICT DO NOTHING" if unless_present else ""
    return (
        f'INSERT INTO "{meta.db_table}" ({columns}) VALUES ({marks}){conflict} RETURNING "{meta.pk.column}"',
        itemgetter(*(field.attname for field in fields)),
        rows.writer(fields),
    )
