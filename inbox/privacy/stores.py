"""The register of stores: the tables that hold people's text, and how each gives it up.

Each app declares its own in `stores.py`. A recall, `erase` and `prune` then go through all of them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import Model, Q, QuerySet

from astrabox.db.locks import serialised
from astrabox.operations import contributions
from astrabox.work.runner import stopping
from deployments.models import Agent
from inbox.locks import assert_team_locked
from inbox.privacy.person import Person

Rows = QuerySet[Any]
EventIds = Sequence[int]

_BATCH = 200


@dataclass(frozen=True)
class Kept:
    """Says that a store's text outlasts a recall, or pruning, and why."""

    because: str


@dataclass(frozen=True, kw_only=True)
class Store:
    """One table that holds people's text, or something written from it."""

    name: str
    """The key under which `erase` and `prune` count its rows."""
    model: type[Model]
    columns: tuple[str, ...]
    agents: tuple[str, ...]
    """The paths from a row to the Agents whose Teams may be writing it. Their locks are taken."""

    recall: Callable[[EventIds], Q] | Kept
    """Chooses the rows that copy these SourceEvents. It runs before an acknowledgement, so use an index."""
    erase: Callable[[Person], Q]
    """Chooses the rows that hold the person's words, or were written from them."""
    prune: Callable[[datetime], Q] | Kept
    """Chooses the rows whose work ended before this time."""

    clear: Callable[[Rows], object] | None = None
    """Removes the text. Without it, the columns are set to their defaults."""
    cleared: Q | None = None
    """Matches the rows that need no clearing, so that a wipe can be stopped and run again.

    Without it, those whose columns are at their defaults.
    """
    cut: Callable[[Rows, EventIds], object] | None = None
    """Stands in for `clear` in a recall, where only a part of the row has to go."""
    deletes: tuple[type[Model], ...] = ()
    """Other tables whose rows `clear` deletes."""
    in_work: Callable[[Person], Q] | None = None
    """Chooses the rows that `erase` has to leave for now. The operator is told to run it again."""

    def take_back(self, event_ids: EventIds) -> None:
        """Remove the text of recalled events."""
        if isinstance(self.recall, Kept):
            return
        if ids := list(_ids(self._holding_text().filter(self.recall(event_ids)))):
            if self.cut:
                self.cut(self._rows(ids), event_ids)
            else:
                self._clear(self._rows(ids))

    def wipe(self, chosen: Q, *, dry_run: bool) -> int:
        """Clear the `chosen` rows in short transactions, and count them."""
        rows = self._holding_text().filter(chosen)
        return rows.count() if dry_run else in_batches(rows, self.agents, self._clear)

    def _rows(self, ids: Sequence[Any]) -> Rows:
        return self.model._default_manager.filter(pk__in=ids)

    def _defaults(self) -> dict[str, Any]:
        return {
            field.name: field.get_default() for field in self.model._meta.fields if field.name in self.columns
        }

    def _holding_text(self) -> Rows:
        at_defaults = (
            Q((f"{name}__isnull", True) if value is None else (name, value))
            for name, value in self._defaults().items()
        )
        return self.model._default_manager.exclude(self.cleared or Q(*at_defaults))

    def _clear(self, rows: Rows) -> None:
        if self.clear:
            self.clear(rows)
        else:
            rows.update(**self._defaults())


def in_batches(rows: Rows, agents: Sequence[str], remove: Callable[[Rows], object]) -> int:
    """Hand `rows` to `remove` in short transactions, under the locks of their Agents' Teams. Counts them."""
    table, rows = rows.model._default_manager, rows.order_by("pk")
    removed, rest = 0, rows
    while not stopping.is_set() and (ids := list(_ids(rest)[:_BATCH])):
        with _locked(table.filter(pk__in=ids), agents):
            # Asked again, since an operator may have retried one of them meanwhile.
            still = list(_ids(rows.filter(pk__in=ids)))
            remove(table.filter(pk__in=still))
        removed, rest = removed + len(still), rows.filter(pk__gt=ids[-1])
    return removed


@contextmanager
def _locked(rows: Rows, agents: Sequence[str]) -> Iterator[None]:
    owners = {pk for path in agents for pk in rows.values_list(path, flat=True) if pk}
    teams = {agent.team_key for agent in Agent.objects.filter(pk__in=owners).only("team")}
    with ExitStack() as locks:
        # In one order, so that two wipers cannot each hold what the other waits for.
        for key in sorted(teams) or ["wiping"]:
            locks.enter_context(serialised(key))
        if connection.vendor == "sqlite":
            # Otherwise the text would stay in the file's free pages.
            connection.cursor().execute("PRAGMA secure_delete = ON")
        yield


def _ids(rows: Rows) -> QuerySet[Any, Any]:
    return rows.values_list("pk", flat=True)


_registered: list[Store] = []


def register(store: Store) -> None:
    _registered.append(store)


def registered() -> list[Store]:
    """Every app's stores. They are imported on first use."""
    contributions.load("stores")
    return _registered


def recall(event_ids: EventIds) -> None:
    """Remove the events' text from every store."""
    assert_team_locked()
    for store in registered():
        store.take_back(event_ids)


def erase(person: Person, *, dry_run: bool) -> dict[str, int]:
    """Remove a person's text from every store, and count the rows by the store's name."""
    wiped = Counter[str]()
    for store in registered():
        wiped[store.name] += store.wipe(store.erase(person), dry_run=dry_run)
    return dict(wiped)


def count_in_work(person: Person) -> int:
    """Count the rows that `erase` has to leave until their work has ended."""
    return sum(
        store.model._default_manager.filter(store.in_work(person)).count()
        for store in registered()
        if store.in_work
    )


def prune(cutoff: datetime, *, dry_run: bool) -> dict[str, int]:
    """Remove older text from every store, and count the rows by the store's name."""
    wiped = Counter[str]()
    for store in registered():
        if not isinstance(store.prune, Kept):
            wiped[store.name] += store.wipe(store.prune(cutoff), dry_run=dry_run)
    return dict(wiped)
