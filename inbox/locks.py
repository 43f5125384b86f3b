"""The Team's lock, under which every change to its messages, Turns and Deliveries is made.

Nothing crosses Teams, so this rules out races and deadlocks between those changes, and makes IDs
usable as positions in a log. It is held for milliseconds, and never across a network call.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import transaction

from astrabox.db import batches
from astrabox.db.locks import serialised
from deployments.models import Agent
from inbox.signals import team_changed

P = ParamSpec("P")
T = TypeVar("T")


class _Held(threading.local):
    keys: tuple[str, ...] = ()


_held = _Held()


@contextmanager
def team_lock(agent: Agent) -> Iterator[None]:
    """Run the block in a transaction that holds the lock of the Agent's Team."""
    key = agent.team_key
    with serialised(key):
        outer, _held.keys = _held.keys, (*_held.keys, key)
        try:
            yield
        finally:
            _held.keys = outer
        transaction.on_commit(lambda: team_changed.send(None, team_key=key), robust=True)


def in_batch(agent: Agent, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `step` under the Team's lock, in one transaction with the other calls of it that are waiting."""
    key = f"{step.__qualname__}:{agent.team_key}"
    return batches.run(key, partial(team_lock, agent), partial(step, *args, **kwargs))


def assert_team_locked(agent: Agent | None = None) -> None:
    """Raise unless this thread holds the lock of the Agent's Team or, given no Agent, of some Team."""
    if not (agent.team_key in _held.keys if agent else _held.keys):
        raise AssertionError("This code must run inside team_lock().")
