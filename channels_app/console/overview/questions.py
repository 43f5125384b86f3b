"""The overview's figures for help channels: who answered the questions, and how soon."""

from dataclasses import dataclass, field

from django.db.models import OuterRef, Subquery

from channels_app.console.overview.figures import MESSAGES_READ, Period, newest
from channels_app.models import Delivery
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message

# The Agent may have posted about these, but only to say that it has no answer.
_NOT_ANSWERS = (Reason.NOT_IN_KNOWLEDGE, Reason.HANDED_OVER)


@dataclass
class Questions:
    """Counts of a period's questions. Each is counted once, for whoever answered it first."""

    partial: bool
    by_people: list[float] = field(default_factory=list)
    """The seconds to the first answer, for each question."""
    by_agent: list[float] = field(default_factory=list)
    by_nobody: int = 0
    waiting: int = 0
    """Those that still wait for people, the Agent or a review."""

    @property
    def total(self) -> int:
        return len(self.by_people) + len(self.by_agent) + self.by_nobody + self.waiting


def questions(period: Period) -> Questions:
    messages, partial = newest(Message.objects.all(), MESSAGES_READ, "received_at", period)
    replies = Delivery.objects.filter(turn=OuterRef("turn"), kind=Delivery.Kind.REPLY)
    first_reply = replies.filter(delivered_at__isnull=False).order_by("pk").values("delivered_at")[:1]
    rows = messages.filter(waits_until__isnull=False, recalled_at=None).values_list(
        "received_at", "answered_by__received_at", Subquery(first_reply), "outcome", "reason_code"
    )
    found = Questions(partial)
    for asked, person, agent, outcome, reason in rows:
        if agent and reason not in _NOT_ANSWERS and not (person and person <= agent):
            found.by_agent.append((agent - asked).total_seconds())
        elif person:
            found.by_people.append((person - asked).total_seconds())
        elif outcome == Outcome.PENDING:
            found.waiting += 1
        else:
            found.by_nobody += 1
    return found
