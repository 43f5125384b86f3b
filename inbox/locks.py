"""Every change to a Team's messages, Turns and Deliveries is made under one lock.

Nothing crosses Teams, so this rules out races and deadlocks between those changes, and makes IDs
usable as positions in a log. It is held for milliseconds, and never across a network call.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from astrabox.db.locks import serialised
from deployments.models import Agent
from inbox.signals import team_changed


@contextmanager
def team_lock(agent: Agent) -> Iterator[None]:
    key = agent.team_key
    with serialised(key):
        yield
        transaction.on_commit(lambda: team_changed.send(None, team_key=key), robust=True)
