"""What a decision is made from, and what it says."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from django.contrib.auth.models import User

from astrabox.seams.agent_runtime import Answer
from astrabox.seams.channel import MemberStatus
from astrabox.seams.channel_response import ChannelContextMessage, ChannelResponseDecision
from astrabox.seams.chat_policy import AgentScope, ChatRule, EngagementDecision, Tier
from deployments.frame import Frame
from deployments.models import Deployment
from inbox.feedback.corrections import Correction
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure, Question
from judges.decision.answers import Asked


class Need(StrEnum):
    """Something slow that deciding cannot go on without."""

    CHAT = "chat"
    MEMBER_STATUS = "member_status"
    SENDER = "sender"
    ENGAGE = "engage"
    PEOPLE = "people"
    """The wait for people to answer. Nobody is consulted: the message's due time ends it."""
    SEARCH = "search"
    JUDGE = "judge"
    ACCOUNT = "account"


_WAITING_FOR = {
    Need.PEOPLE: Reason.AWAITING_PEOPLE,
    Need.SEARCH: Reason.SEARCHING,
    Need.JUDGE: Reason.JUDGING,
}


@dataclass(frozen=True)
class Overruled:
    """A decision that an operator replaced by asking for an answer."""

    at: str
    """In ISO 8601."""
    reason: str
    steps: list[tuple[str, str]]


@dataclass(frozen=True)
class Findings:
    """The answers to a message's Needs. Each is asked for once, and stored."""

    asked: tuple[Need, ...] = ()
    chat_rule: ChatRule | None = None
    chat_refused: bool = False
    member_status: MemberStatus | None = None
    tier: Tier | None = None
    engagement: EngagementDecision | None = None
    answerable: bool = False
    verdict: ChannelResponseDecision | None = None
    account_id: int | None = None
    operator: bool = False
    overruled: tuple[Overruled, ...] = ()
    """An operator wants it answered, whatever the policy and the hourly limits say."""

    def after_wait(self) -> "Findings":
        return replace(self, asked=(*self.asked, Need.PEOPLE))


class Said(NamedTuple):
    participant: str
    name: str
    text: str
    to_agent: bool
    sent_at: datetime


class Lookups(Protocol):
    """What deciding may look up. Live traffic and explain read the database, and a backtest simulates it."""

    @property
    def topic(self) -> str: ...

    def participated(self, revision: int) -> bool: ...

    def unsubmitted(self, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        """The topic's last 50 earlier messages that no Turn has seen, oldest first."""

    def recent(self) -> Sequence[Said]:
        """The chat's last 50 messages, oldest first. For rules only: strangers' are among them."""

    def unanswered(self, *keys: str) -> Sequence[Asked]:
        """The chat's recent questions that no person has answered, and any older ones with these keys."""

    def later(self, asker: str, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        """What the chat has said since the message, oldest first: the next lines, then only the asker's."""

    def quoted(self, *, strangers: bool) -> ChannelContextMessage | None:
        """The message that this one replies to, if its text may be shown. Nothing is fetched."""

    def open_questions(self) -> Sequence[Question]: ...

    def digest_waiting(self) -> bool: ...

    def burst_waiting(self, participant: str) -> bool:
        """Whether a Turn for this sender is still gathering messages."""

    def used_this_hour(self, allowance_key: str) -> int: ...

    def budget_spent(self) -> Reason | None: ...

    def owner_replied_at(self) -> datetime | None: ...

    def is_handed_over(self) -> bool: ...


def burst_seconds(deployment: Deployment, facts: Facts) -> float:
    """How long a message's Turn waits for more to join it."""
    return max(deployment.debounce_seconds, facts.hold_seconds)


@dataclass(frozen=True, kw_only=True)
class Case:
    deployment: Deployment
    participant: str
    text: str
    sent_at: datetime
    facts: Facts
    frame: Frame
    revision: int
    lookups: Lookups
    findings: Findings = field(default_factory=Findings)
    stale: bool = False
    forwarded: str = ""
    """The messages that it forwards, which only the judge reads."""


@dataclass(kw_only=True)
class Decision:
    """What should happen to a message. `judges.decision.apply` carries it out."""

    rule: ChatRule
    reason: Reason = Reason.SCREENING
    detail: str = ""
    outcome: Outcome = Outcome.PENDING
    need: Need | None = None
    """While this is set, the decision is not final."""
    steps: list[tuple[str, str]] = field(default_factory=list)

    tier: Tier | None = None
    keeps_text: bool = True
    admitted: bool = False
    exposure: Exposure = Exposure.NONE

    terms: Terms | None = None
    """Set when the message starts or joins a Turn."""
    scope: AgentScope | None = None
    account: User | None = None
    spends: list[str] = field(default_factory=list)
    """The keys of the hourly allowances that it counts against."""

    wait_seconds: float | None = None
    """Set for a question that people may answer first: how long they have, which may be 0."""
    answers_people: list[int] = field(default_factory=list)
    """The IDs of the earlier questions that it answers."""
    ends_waits: bool = False
    """It addresses the Agent, so its Turn also answers its sender's questions that have no reply yet."""

    command: str | None = None
    correction: Correction | None = None
    hands_over: str | None = None
    """Set for a `/human` that begins a handover: what its sender needs, which may be empty."""
    resumes: bool = False
    answers: tuple[Question, Answer] | None = None
    moves_on_from: list[Question] = field(default_factory=list)
    notice: str = ""
    post_transcript: bool = False

    @property
    def engages(self) -> bool:
        return self.terms is not None

    @property
    def consults(self) -> bool:
        """Whether a worker must ask for something before deciding can go on."""
        return self.need not in (None, Need.PEOPLE)

    @property
    def is_heard(self) -> bool:
        """Whether the message is part of the chat's talk: not refused, a command, or still being screened."""
        return self.keeps_text and self.exposure != Exposure.NONE

    @property
    def sentence(self) -> str:
        return self.reason.sentence(self.detail)


class Decided(Exception):
    """Raised by the step that settles a message, or that has to wait for a Need."""


@dataclass
class Deliberation:
    """A Case and its unfinished Decision, which each step adds to."""

    case: Case
    decision: Decision

    def note(self, step: str, sentence: str) -> None:
        self.decision.steps.append((step, sentence))

    def require(self, need: Need) -> None:
        """Stop here unless the answer to `need` is already among the findings."""
        if need not in self.case.findings.asked:
            self.decision.need = need
            self.decision.reason = _WAITING_FOR.get(need, Reason.SCREENING)
            raise Decided

    def conclude(self, step: str, outcome: Outcome, reason: Reason, detail: str = "") -> Decided:
        self.decision.outcome, self.decision.reason, self.decision.detail = outcome, reason, detail
        self.note(step, self.decision.sentence)
        return Decided()
