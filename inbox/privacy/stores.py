"""Removing text from the rows that hold it. The rows stay, so nothing is mistaken for new.

Each `Store` knows which of its rows still hold text, so wiping can be stopped and run again.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet

from astrabox.common import values
from astrabox.db.locks import serialised
from astrabox.seams.agent_runtime import Ask
from astrabox.seams.channel import ChannelSender
from astrabox.work.runner import stopping
from deployments.models import Agent
from inbox.messages import events
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Reason
from inbox.models import (
    Assignment,
    Channel,
    Message,
    OutputEvent,
    Question,
    Session,
    SourceEvent,
    ToolCall,
    Turn,
)

Rows = QuerySet[Any]

_BATCH = 200
_WIPED_STEPS = [["removed", "Its text, and what was noted about it, have been removed."]]


@dataclass(frozen=True)
class Store:
    """One kind of row that holds text."""

    name: str
    holding_text: Callable[[], Rows]
    agents: tuple[str, ...]
    """The paths from a row to the Agents whose Teams may be writing it."""
    clear: Callable[[Rows], object]

    def wipe(self, chosen: Q, *, dry_run: bool = False) -> int:
        """Wipe the `chosen` rows in short transactions, and count them."""
        rows = self.holding_text().filter(chosen).order_by("pk")
        if dry_run:
            return rows.count()
        wiped = last = 0
        while not stopping.is_set() and (ids := list(_ids(rows.filter(pk__gt=last))[:_BATCH])):
            with self._locked(ids):
                # Asked again, since an operator may have retried one of them meanwhile.
                still = list(_ids(rows.filter(pk__in=ids)))
                self.clear(rows.model.objects.filter(pk__in=still))
            wiped, last = wiped + len(still), ids[-1]
        return wiped

    @contextmanager
    def _locked(self, ids: Sequence[int]) -> Iterator[None]:
        batch = self.holding_text().model.objects.filter(pk__in=ids)
        owners = {pk for path in self.agents for pk in batch.values_list(path, flat=True) if pk}
        teams = {agent.team_key for agent in Agent.objects.filter(pk__in=owners).only("team")}
        with ExitStack() as locks:
            # In one order, so that two wipers cannot each hold what the other waits for.
            for key in sorted(teams) or ["wiping"]:
                locks.enter_context(serialised(key))
            if connection.vendor == "sqlite":
                # Otherwise the text would stay in the file's free pages.
                connection.cursor().execute("PRAGMA secure_delete = ON")
            yield


Plan = Iterable[tuple[Store, Q]]


def carry_out(plan: Plan, *, dry_run: bool) -> dict[str, int]:
    return {store.name: store.wipe(chosen, dry_run=dry_run) for store, chosen in plan}


def _ids(rows: Rows) -> QuerySet[Any, int]:
    return rows.values_list("pk", flat=True)


def _clear_events(rows: Rows) -> None:
    events.wipe(list(_ids(rows)))
    rows.update(sender_name="")


def _clear_messages(rows: Rows) -> None:
    """What tells a redelivery from a new message stays: the key, the sender's ID and the chat."""
    messages = list(rows)
    for message in messages:
        if message.facts_data:
            message.facts_data = values.dump(_nameless(message.facts))
        message.reason = Reason(message.reason_code).sentence()
        if message.judge_usage:  # A server's error may quote what it was sent.
            message.judge_usage.pop("fallbacks", None)
    Message.objects.bulk_update(messages, ["facts_data", "reason", "judge_usage"])
    rows.update(steps=_WIPED_STEPS, findings=None, terms_data=None, error="")


def _nameless(facts: Facts) -> Facts:
    room = facts.room
    if room and room.kind == "dm":  # It is titled with the sender's name.
        room = dataclasses.replace(room, title=None)
    return dataclasses.replace(facts, room=room, sender=ChannelSender(is_bot=facts.sender.is_bot))


def _bare_terms(row: Turn | Assignment) -> Any:
    """What a chat policy attached may quote the message. The role stays, for the Session's next Turn."""
    terms = values.load(Terms, row.terms_data)
    return values.dump(dataclasses.replace(terms, steer="", tool_context={}, attach=()))


def _clear_turns(rows: Rows) -> None:
    turns = list(rows)
    for turn in turns:
        turn.inputs = {**turn.inputs, "wiped": True}
        turn.terms_data = _bare_terms(turn)
    Turn.objects.bulk_update(turns, ["inputs", "terms_data"])
    rows.update(text="", asides=[], contexts={}, saved=None, error="", fallbacks=None)


def _clear_questions(rows: Rows) -> None:
    """Who answered stays, as an erasure finds the Turn by that."""
    for question in rows:
        question.ask_data = values.dump(Ask(""))
        question.answer = question.answer and {"participant": question.answer["participant"]}
        question.save(update_fields=["ask_data", "answer"])


def _clear_assignments(rows: Rows) -> None:
    for assignment in rows:
        assignment.title, assignment.terms_data = "", _bare_terms(assignment)
        assignment.save(update_fields=["title", "terms_data"])


EVENTS = Store(
    "events",
    lambda: SourceEvent.objects.exclude(wiped_at__isnull=False, sender_name=""),
    ("agent", "admissions__agent", "messages__deployment__agent"),
    _clear_events,
)
MESSAGES = Store(
    "messages", lambda: Message.objects.exclude(steps=_WIPED_STEPS), ("deployment__agent",), _clear_messages
)
TURNS = Store("turns", lambda: Turn.objects.exclude(inputs__has_key="wiped"), ("agent",), _clear_turns)
OUTPUT = Store(
    "output_entries",
    lambda: OutputEvent.objects.exclude(text="", data__isnull=True),
    ("turn__agent",),
    lambda rows: rows.update(text="", data=None),
)
TOOL_CALLS = Store(
    "tool_calls",
    lambda: ToolCall.objects.exclude(result="", arguments={}),
    ("turn__agent",),
    lambda rows: rows.update(result="", arguments={}),
)
QUESTIONS = Store(
    "questions", lambda: Question.objects.exclude(ask_data__title=""), ("turn__agent",), _clear_questions
)
ASSIGNMENTS = Store(
    "assignments", lambda: Assignment.objects.exclude(title=""), ("agent",), _clear_assignments
)
SESSIONS = Store(
    "sessions",
    lambda: Session.objects.exclude(attached={}),
    ("deployment__agent",),
    lambda rows: rows.update(attached={}),
)
CHAT_TITLES = Store(
    "chat_titles",
    lambda: Channel.objects.exclude(title=""),
    ("conversations__deployment__agent",),
    lambda rows: rows.update(title=""),
)
