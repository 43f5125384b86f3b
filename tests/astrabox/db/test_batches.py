"""Calls that wait for one lock commit together, and one that fails takes no other with it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import pytest
from django.db import DatabaseError, connection, transaction

from astrabox.db import batches
from astrabox.db.locks import release_connection, serialised
from deployments.models import Team
from tests.fakes.server import wait_for

caller = ContextVar("caller")
either_kind = pytest.mark.parametrize("repeatable", [True, False])


class Line:
    """Its first transaction does not begin until every caller is waiting."""

    def __init__(self, repeatable=False):
        self.commits, self.made, self._repeatable = 0, [], repeatable
        self._all_waiting = threading.Event()

    @contextmanager
    def transaction(self):
        self._all_waiting.wait(60)
        with serialised("line"):
            yield
        self.commits += 1

    def call(self, name):
        def store():
            Team.objects.create(name=name)
            self.made.append(caller.get())
            caller.set(f"{name} stored")
            if name == "fatal":  # As SQLite does by itself on a full disk.
                connection.cursor().execute("ROLLBACK")
            if name in ("bad", "fatal"):
                raise DatabaseError(name)
            return name

        try:
            caller.set(name)
            result = batches.run("line", self.transaction, store, repeatable=self._repeatable)
            assert caller.get() == f"{name} stored"
            return result, Team.objects.filter(name=name).exists()
        finally:
            release_connection()

    def run(self, *names):
        with ThreadPoolExecutor(len(names)) as threads:
            futures = []
            for name in names:
                futures.append(threads.submit(self.call, name))
                wait_for(lambda: len(batches._lines.get("line", ())) == len(futures), "the caller to wait")
            self._all_waiting.set()
        return futures


def stored():
    return list(Team.objects.order_by("name").values_list("name", flat=True))


@either_kind
def test_waiting_calls_share_one_commit_and_return_after_it(transactional_db, repeatable):
    line = Line(repeatable)

    futures = line.run("a", "b", "c")

    assert [future.result() for future in futures] == [("a", True), ("b", True), ("c", True)]
    assert (line.commits, line.made, batches._lines) == (1, ["a", "b", "c"], {})


def test_a_long_line_is_served_in_several_batches(transactional_db, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_CALLS", 2)
    line = Line()

    line.run(*"abcde")

    assert (line.commits, stored()) == (3, list("abcde"))


@either_kind
@pytest.mark.parametrize("names", [("bad", "a", "b"), ("a", "bad", "b"), ("a", "b", "bad")])
def test_a_call_that_raises_fails_alone(transactional_db, names, repeatable):
    line = Line(repeatable)

    futures = dict(zip(names, line.run(*names), strict=True))

    assert isinstance(futures.pop("bad").exception(), DatabaseError)
    assert [future.result() for future in futures.values()] == [("a", True), ("b", True)]
    assert stored() == ["a", "b"]
    assert repeatable or line.made == list(names)


@pytest.mark.parametrize("names", [("a", "fatal"), ("a", "fatal", "b")])
def test_no_call_is_told_that_a_lost_transaction_committed(transactional_db, names):
    futures = Line().run(*names)

    assert all(isinstance(future.exception(), DatabaseError) for future in futures)
    assert stored() == []


def test_a_call_inside_a_transaction_rolls_back_with_it(transactional_db):
    with transaction.atomic():
        batches.run("line", lambda: serialised("line"), lambda: Team.objects.create(name="a"))
        transaction.set_rollback(True)

    assert stored() == []
