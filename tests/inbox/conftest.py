import threading

import pytest

from inbox.agent.host import Host
from tests.fakes.model import Say
from tests.inbox.support import Crash, Refund


@pytest.fixture
def refund(install):
    return install(Refund())


@pytest.fixture
def mid_turn(model, monkeypatch):
    """`mid_turn(action, text)` scripts an answer that stalls halfway until `action` has run.

    The action runs in the Turn's own thread, between two of the worker's ticks, so it can use the database.
    """
    tick, waiting = Host.tick, []

    def tick_then_act(host):
        tick(host)
        if waiting and waiting[0][0] not in model.script:
            say, action = waiting[0]
            if host.text or not say.text:
                waiting.pop(0)
                try:
                    action()
                    host._turn.check_held()
                finally:
                    say.gate.set()

    def script(action, text=""):
        say = Say(text, gate=threading.Event())
        model.script.append(say)
        waiting.append((say, action))

    monkeypatch.setattr(Host, "tick", tick_then_act)
    monkeypatch.setattr(Host, "TICK_SECONDS", 0.01)
    monkeypatch.setattr("inbox.agent.host._PROGRESS_SECONDS", 0)
    return script


@pytest.fixture
def crash(mid_turn, worker):
    """`crash()` runs what is due, and kills the worker during the first answer that is not yet scripted."""

    def die():
        raise Crash

    def run():
        mid_turn(die)
        with pytest.raises(Crash):
            worker.drain()
        worker.lose_nudges()

    return run
