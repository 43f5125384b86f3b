"""PostgreSQL with prepared statements for the queries on the path of every message."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base, operations

# A plan that was made while a table was small reads all of it, and PostgreSQL keeps that plan
# until the table is next analysed. A new one goes by the table's real size.
_RUNS_PER_PLAN = 1000


class _Connection:
    """What is kept with one of the pool's connections."""

    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self._raw = raw
        self._cursors: dict[str, psycopg.Cursor[Any]] = {}
        self._runs = 0

    def cursor_for(self, statement: str) -> psycopg.Cursor[Any]:
        self._runs += 1
        if self._runs % _RUNS_PER_PLAN == 0:
            self._raw.execute("DISCARD PLANS")
            self._cursors.clear()
        if statement not in self._cursors:
            # Unlike Django's own cursor, this one binds on the server. It keeps its value adapters, too.
            self._cursors[statement] = psycopg.Cursor(self._raw)
        return self._cursors[statement]


class _Operations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> Any:
        """Return the last query's text for Django's log.

        A cursor does not always keep that of a prepared statement.
        """
        return super().last_executed_query(cursor, sql, params) or sql


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = _Operations

    def cursor_for(self, statement: str) -> psycopg.Cursor[Any]:
        raw = self.connection
        if not hasattr(raw, "astrabox"):
            raw.astrabox = _Connection(raw)
        return raw.astrabox.cursor_for(statement)
