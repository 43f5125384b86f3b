"""Calls that wait for one lock commit together, and one that fails takes no other with it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import transaction

from astrabox.db import batches
from astrabox.db.locks import release_connection, serialised
from deployments.models import Team
from tests.fakes.server import wait_for


class Line:
    """Its first transaction does not begin until every caller is waiting."""

    def __init__(self):
        self.commits = 0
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
            if name == "bad":
                raise ValueError(name)
            return name

        try:
            result = batches.run("line", self.transaction, store)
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


def test_waiting_calls_share_one_commit_and_return_after_it(transactional_db):
    line = Line()

    futures = line.run("a", "b", "c")

    assert [future.result() for future in futures] == [("a", True), ("b", True), ("c", True)]
    assert (line.commits, batches._lines) == (1, {})


@pytest.mark.parametrize("names", [("bad", "a", "b"), ("a", "bad", "b"), ("a", "b", "bad")])
def test_a_call_that_raises_fails_alone(transactional_db, names):
    futures = dict(zip(names, Line().run(*names), strict=True))

    assert isinstance(futures.pop("bad").exception(), ValueError)
    assert [future.result() for future in futures.values()] == [("a", True), ("b", True)]
    assert stored() == ["a", "b"]


def test_a_call_inside_a_transaction_rolls_back_with_it(transactional_db):
    with transaction.atomic():
        batches.run("line", lambda: serialised("line"), lambda: Team.objects.create(name="a"))
        transaction.set_rollback(True)

    assert stored() == []
