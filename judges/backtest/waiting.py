"""The wait for people in a backtest, timed by each line's `sent_at`."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from astrabox.seams.channel_response import ChannelContextMessage
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure
from judges.backtest.history import Line
from judges.backtest.playing import Chats
from judges.decision.answers import LINES_SEARCHED, Asked, as_asked
from judges.decision.case import Case, Decision, Need
from judges.decision.lookups import LATER_BY_ASKER, LATER_MESSAGES, with_quotes
from judges.decision.waits import MOST_TAKEN_ALONG, key_asked_about


@dataclass(frozen=True)
class Held:
    """A line that waits for people."""

    index: int
    """Its place among all the lines."""
    place: int
    """Its place in its chat."""
    line: Line
    case: Case
    decision: Decision

    @property
    def until(self) -> datetime:
        return self.line.sent_at + timedelta(seconds=self.decision.wait_seconds or 0)


class _Heard(NamedTuple):
    line: Line
    is_context: bool
    from_stranger: bool


class Waits:
    """One chat's questions: which are unanswered, and which still wait."""

    def __init__(self) -> None:
        self._heard: list[_Heard] = []
        self._unanswered: dict[str, Asked] = {}
        self._held: OrderedDict[int, Held] = OrderedDict()

    def unanswered(self, line: Line) -> tuple[Asked, ...]:
        """Return the questions that the line could answer: the recent ones, and any that it points at."""
        if not self._unanswered:
            return ()
        thread = line.facts.thread_root
        recent = (earlier.line.id for earlier in self._heard[-LINES_SEARCHED:])
        keys = dict.fromkeys([*recent, line.facts.reference, thread.key if thread else None])
        return tuple(self._unanswered[key] for key in keys if key and key in self._unanswered)

    def hear(self, index: int, line: Line, case: Case, decision: Decision) -> list[tuple[Held, Decision]]:
        """Remember a played line. Returns the waits that it ends, each with what became of its question."""
        if decision.command in ("stop", "new"):
            return list(self._stopped(line))
        if not decision.is_heard:
            return []
        ended = [*self._answered(decision), *self._taken_along(line, case, decision)]
        place = len(self._heard)
        self._heard.append(_Heard(line, decision.exposure == Exposure.CONTEXT, decision.tier == "stranger"))
        if decision.wait_seconds is not None:
            self._unanswered[line.id] = as_asked(place, line.id, line.sender, line.facts)
        if decision.need == Need.PEOPLE:
            self._held[place] = Held(index, place, line, case, decision)
        return ended

    def run_out(self, before: datetime | None = None) -> Iterator[Held]:
        """End the waits that are over before this moment or, without one, all of them."""
        while self._held and (before is None or next(iter(self._held.values())).until < before):
            yield self._held.popitem(last=False)[1]

    def later(self, held: Held, chats: Chats, *, strangers: bool) -> tuple[ChannelContextMessage, ...]:
        """Return what the judge is shown of the lines since a held one."""
        shown = [
            line
            for line, is_context, from_stranger in self._heard[held.place + 1 : held.place + LINES_SEARCHED]
            if is_context and (strangers or not from_stranger)
        ]
        own = [line for line in shown[LATER_MESSAGES:] if line.sender == held.line.sender]
        lines = [held.line, *shown[:LATER_MESSAGES], *own[:LATER_BY_ASKER]]
        keyed = [(line.id, line.facts, chats.as_context(line, strangers=strangers)) for line in lines]
        return tuple(with_quotes(keyed)[1:])

    def _answered(self, answer: Decision) -> Iterator[tuple[Held, Decision]]:
        for place in answer.answers_people:
            self._unanswered.pop(self._heard[place].line.id, None)
            if held := self._held.pop(place, None):
                yield (
                    held,
                    replace(
                        held.decision, need=None, outcome=Outcome.CONTEXT, reason=Reason.ANSWERED_BY_PERSON
                    ),
                )

    def _stopped(self, command: Line) -> Iterator[tuple[Held, Decision]]:
        for held in [held for held in self._held.values() if held.line.sender == command.sender]:
            del self._held[held.place]
            yield held, replace(held.decision, need=None, outcome=Outcome.SILENT, reason=Reason.STOPPED)

    def _taken_along(self, line: Line, case: Case, mention: Decision) -> Iterator[tuple[Held, Decision]]:
        if not mention.ends_waits:
            return
        own = [held for held in self._held.values() if held.line.sender == line.sender]
        for held in own[-MOST_TAKEN_ALONG:]:
            del self._held[held.place]
            yield held, replace(mention, reason=Reason.ASKER_MENTIONED, detail="", spends=[])
        other = self._unanswered.get(key_asked_about(case.deployment, line.facts) or "")
        if other and other.id in self._held:
            yield self._held.pop(other.id), replace(mention, reason=Reason.BURST, detail="", spends=[])
