"""SQLite's pool."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from astrabox.db.locks import release_connection

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL has psycopg's pool")


def borrow(meanwhile=lambda: None):
    connection.ensure_connection()
    raw = connection.connection
    meanwhile()
    release_connection()
    return raw


def is_open(raw):
    try:
        return raw.total_changes >= 0
    except sqlite3.ProgrammingError:
        return False


def test_another_thread_gets_the_connection_that_was_returned_last(transactional_db):
    ours = borrow()
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(borrow).result() is ours


def test_after_a_burst_all_but_eight_connections_are_closed(transactional_db):
    together, in_turn = threading.Barrier(20), threading.Lock()

    def borrow_with_the_others(_):
        raw = borrow(lambda: (together.wait(60), in_turn.acquire()))
        in_turn.release()
        return raw

    with ThreadPoolExecutor(20) as threads:
        used = set(threads.map(borrow_with_the_others, range(20)))

    assert (len(used), sum(map(is_open, used))) == (20, 8)
