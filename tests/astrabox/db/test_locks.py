"""A worker that holds a lease does not wait behind a crowd of work that has not begun."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from astrabox.db import locks
from astrabox.work import runner
from deployments.models import KnowledgeBase
from inbox.turns import run
from tests.fakes.server import wait_for

CROWD = 40


def claim(kind, action):
    KnowledgeBase(due_at=timezone.now()).claim()
    action()


def follow(kind, action):
    kind.follow(0, action)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("begin", [claim, follow])
def test_work_under_way_goes_before_new_work(begin, monkeypatch):
    order, in_line, release = [], set(), locks.release_connection

    def write(name):
        with locks.serialised("team"):
            order.append(name)

    def handle(pk):
        return write("new") if pk else begin(kind, lambda: write("under way"))

    # A thread gives its connection up just before it waits.
    monkeypatch.setattr(locks, "release_connection", lambda: (release(), in_line.add(threading.get_ident())))
    monkeypatch.setattr(runner, "kinds", {})
    kind = runner.Work("crowded", handle, due=None, slots=CROWD + 1)
    with ThreadPoolExecutor(CROWD + 1) as threads, locks.serialised("team"):
        for count, pk in enumerate(range(CROWD, -1, -1), 1):
            threads.submit(kind.run, pk)
            wait_for(lambda count=count: len(in_line) == count, "the task to wait")

    assert len(order) == CROWD + 1
    assert order[-1] == "new"  # The work under way was the last to line up.


def test_a_turn_is_under_way_from_its_first_attempt(bot, monkeypatch):
    gates, call_runtime = [], run._call_runtime
    monkeypatch.setattr(
        run, "_call_runtime", lambda *given: (gates.append(locks._gates.get()), call_runtime(*given))[1]
    )

    bot.send("hello")

    assert gates == [("background",)]
