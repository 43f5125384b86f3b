"""SQLite with a pool of connections.

A connection has its own parsed schema, prepared statements and page cache. The pool hands out the
one that was returned last, so a few warm connections serve hundreds of threads.
"""

import re
import sqlite3
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.db.backends.sqlite3 import base

_KEPT = 8

_idle: defaultdict[Any, list[sqlite3.Connection]] = defaultdict(list)
"""By the database's file."""


@lru_cache(maxsize=1024)
def _with_question_marks(query: str) -> str:
    return re.sub("%[%s]", lambda found: "?" if found[0] == "%s" else "%", query)


class _Cursor(sqlite3.Cursor):
    def execute(self, query: str, params: Any = ()) -> "_Cursor":
        return super().execute(_with_question_marks(query), params)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        with suppress(IndexError):
            return _idle[self.settings_dict["NAME"]].pop()
        return super().get_new_connection(conn_params)

    def _close(self) -> None:
        idle = _idle[self.settings_dict["NAME"]]
        if (
            len(idle) >= _KEPT
            or self.errors_occurred
            or self.in_atomic_block
            or self.connection.in_transaction
        ):
            super()._close()  # type: ignore[misc]
        else:
            idle.append(self.connection)

    def cursor_for(self, statement: str) -> sqlite3.Cursor:
        return self.connection.cursor(_Cursor)
