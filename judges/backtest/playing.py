"""A backtest's lookups: each chat as it would have been under the draft policy."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from django.conf import settings

from astrabox.seams.channel_response import ChannelContextMessage
from deployments.models import Deployment
from inbox.messages.reasons import Reason
from inbox.models import Exposure, Question
from inbox.turns import usage
from inbox.turns.usage import Usage
from judges.backtest.history import Line, Topic
from judges.decision.answers import Asked
from judges.decision.case import Decision, Said, burst_seconds
from judges.decision.lookups import RECENT_MESSAGES


@dataclass(frozen=True)
class Played:
    """What became of one line. After an `error` there is no decision."""

    decision: Decision | None = None
    judged: bool = False
    used: Usage = field(default_factory=Usage)
    error: str = ""


@dataclass(frozen=True)
class _Unseen:
    message: ChannelContextMessage
    from_stranger: bool


def _if_shown(row: _Unseen | None, strangers: bool) -> ChannelContextMessage | None:
    return row.message if row and (strangers or not row.from_stranger) else None


@dataclass(frozen=True)
class PlayedLookups:
    """Lookups from a snapshot taken just before one line.

    The line can then be judged while later ones are played.
    """

    topic: str
    answered: bool
    unseen: tuple[_Unseen, ...]
    said: tuple[Said, ...]
    same_hour: tuple[Future[Played], ...]
    owner_wrote_at: datetime | None
    in_digest: bool
    in_burst: bool
    spent_budget: Reason | None
    handed_over: bool
    questions: tuple[Asked, ...] = ()
    since: tuple[ChannelContextMessage, ...] = ()
    replies_to: _Unseen | None = None

    def participated(self, revision: int) -> bool:
        return self.answered

    def unsubmitted(self, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        return [row.message for row in self.unseen if strangers or not row.from_stranger][-RECENT_MESSAGES:]

    def recent(self) -> Sequence[Said]:
        return self.said

    def unanswered(self, *keys: str) -> Sequence[Asked]:
        return self.questions

    def later(self, asker: str, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        return self.since

    def quoted(self, *, strangers: bool) -> ChannelContextMessage | None:
        return _if_shown(self.replies_to, strangers)

    def used_this_hour(self, allowance_key: str) -> int:
        """Count the uses of an hourly limit.

        This waits for the chat's earlier verdicts, so a chat with such a limit is judged in order.
        """
        decisions = (earlier.result().decision for earlier in self.same_hour)
        return sum(1 for each in decisions if each and each.engages and allowance_key in each.spends)

    def owner_replied_at(self) -> datetime | None:
        return self.owner_wrote_at

    def is_handed_over(self) -> bool:
        return self.handed_over

    def open_questions(self) -> Sequence[Question]:
        return ()

    def digest_waiting(self) -> bool:
        return self.in_digest

    def burst_waiting(self, participant: str) -> bool:
        return self.in_burst

    def budget_spent(self) -> Reason | None:
        return self.spent_budget


class Chats:
    """Remembers the lines played so far.

    No reply is written, so a judge's yes leaves the topic as it was. That keeps verdicts
    independent of each other, and lets them be asked for at the same time.
    """

    def __init__(self, deployment: Deployment, answered: set[Topic]) -> None:
        self._deployment = deployment
        self._digests: dict[Topic, list[datetime]] = {}
        self._burst_ends: dict[tuple[Topic, str], datetime] = {}
        self._answered = set(answered)
        self._unseen: defaultdict[Topic, deque[_Unseen]] = defaultdict(
            lambda: deque(maxlen=4 * RECENT_MESSAGES)
        )
        self._said: defaultdict[str, deque[Said]] = defaultdict(lambda: deque(maxlen=RECENT_MESSAGES))
        self._spending: defaultdict[tuple[str, float], list[Future[Played]]] = defaultdict(list)
        self._owner_wrote_at: dict[Topic, datetime] = {}
        self._handed_over_until: dict[Topic, datetime] = {}
        self._quotable: defaultdict[str, dict[str | None, tuple[Line, bool]]] = defaultdict(dict)
        """For each chat, its lines by ID, each with whether a stranger wrote it."""

    def before(self, line: Line) -> PlayedLookups:
        return PlayedLookups(
            topic=line.conversation,
            answered=line.topic in self._answered,
            unseen=tuple(self._unseen[line.topic]),
            said=tuple(self._said[line.facts.chat]),
            same_hour=tuple(self._spending[_chat_hour(line)]),
            owner_wrote_at=self._owner_wrote_at.get(line.topic),
            in_digest=bool(self._open_digest(line)),
            in_burst=line.sent_at < self._burst_ends.get((line.topic, line.sender), line.sent_at),
            spent_budget=self._spent_budget(line),
            handed_over=self._is_handed_over(line),
            replies_to=self._replied_to(line),
        )

    def as_context(self, line: Line, *, strangers: bool) -> ChannelContextMessage:
        """Return the line as a judge sees it, with the one that it replies to."""
        return replace(line.as_context(), quotes=_if_shown(self._replied_to(line), strangers))

    def _replied_to(self, line: Line) -> _Unseen | None:
        found = self._quotable[line.facts.chat].get(line.facts.reference)
        return _Unseen(found[0].as_context(), found[1]) if found else None

    def _is_handed_over(self, line: Line) -> bool:
        """Whether a played `/human` pauses the topic. A stored message says whether it met a handover."""
        was_paused = (
            line.old is not None and line.old.reason_code == Reason.HANDED_OVER and not line.old.engage
        )
        return was_paused or line.sent_at < self._handed_over_until.get(line.topic, line.sent_at)

    def _spent_budget(self, line: Line) -> Reason | None:
        """Return the budget that held this message back when it arrived, unless it has since been raised."""
        if not (line.old and line.old.reason_code in (Reason.TOKEN_BUDGET, Reason.MONTHLY_BUDGET)):
            return None
        return usage.budget_spent(self._deployment.agent, line.sent_at.astimezone(UTC).date())

    def hear(self, line: Line, decision: Decision) -> None:
        """Remember a line as part of its chat's talk."""
        if not decision.keeps_text:
            return
        said = Said(line.sender, line.sender_name, line.text, line.facts.addressed, line.sent_at)
        self._said[line.facts.chat].append(said)
        if decision.hands_over is not None:
            self._handed_over_until[line.topic] = line.sent_at + timedelta(seconds=settings.HANDOVER_SECONDS)
        if decision.resumes:
            self._handed_over_until.pop(line.topic, None)
        if decision.reason == Reason.OWNER_WROTE:
            self._owner_wrote_at[line.topic] = line.sent_at
        if decision.exposure == Exposure.CONTEXT:
            self._quotable[line.facts.chat][line.id] = line, decision.tier == "stranger"
        if not decision.terms and decision.exposure == Exposure.CONTEXT:
            self._unseen[line.topic].append(_Unseen(line.as_context(), decision.tier == "stranger"))

    def act_on(self, line: Line, decision: Decision, result: Future[Played]) -> None:
        """Remember what a line starts and spends. `decision` is the one reached without the judge."""
        if decision.need or decision.spends:
            self._spending[_chat_hour(line)].append(result)
        if decision.terms:
            self._gather(line, decision)
            self._answer(line.topic, shown=int(decision.terms.context.thread or 0))

    def _open_digest(self, line: Line) -> list[datetime]:
        """When each message of the digest that this line would join was sent."""
        sent, deployment = self._digests.get(line.topic, []), self._deployment
        is_open = 0 < len(sent) < deployment.digest_size
        return (
            sent if is_open and (line.sent_at - sent[0]).total_seconds() < deployment.digest_seconds else []
        )

    def _gather(self, line: Line, decision: Decision) -> None:
        if decision.reason == Reason.DIGEST:
            self._digests[line.topic] = [*self._open_digest(line), line.sent_at]
            return
        self._digests.pop(line.topic, None)  # This Turn takes it along.
        pause = burst_seconds(self._deployment, line.facts)
        self._burst_ends[line.topic, line.sender] = line.sent_at + timedelta(seconds=pause)

    def _answer(self, topic: Topic, shown: int) -> None:
        self._answered.add(topic)
        unseen = self._unseen[topic]
        for _ in range(min(shown, len(unseen))):
            unseen.pop()


def _chat_hour(line: Line) -> tuple[str, float]:
    """Return the line's chat and its hour in UTC, as live traffic counts it, whatever its offset."""
    return line.facts.chat, line.sent_at.timestamp() // 3600
