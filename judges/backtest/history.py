"""The messages that a backtest plays, and a Deployment's own history as a source of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from astrabox.seams.channel_response import ChannelContextMessage
from deployments.models import Deployment
from inbox.messages.facts import Facts
from inbox.messages.quotes import forwarded_text
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message

# What became of these depended on a question or a Turn, which a backtest does not play.
_NOT_DECIDED_BY_POLICY = (
    Reason.QUESTION_ANSWERED,
    Reason.QUESTION_CLOSED,
    Reason.ANSWER_UNCLEAR,
    Reason.NOT_ANSWERER,
    Reason.BURST,
)


class Topic(NamedTuple):
    chat: str
    conversation: str


@dataclass(frozen=True)
class Verdict:
    engage: bool
    reason_code: Reason
    reason: str


@dataclass(frozen=True, kw_only=True)
class Line:
    id: str
    """The `dedup_key`, or the transcript's own ID."""
    sender: str
    text: str
    sent_at: datetime
    facts: Facts
    conversation: str
    sender_name: str = ""
    message_id: int | None = None
    old: Verdict | None = None
    label: bool | None = None

    @property
    def topic(self) -> Topic:
        return Topic(self.facts.chat, self.conversation)

    def as_context(self) -> ChannelContextMessage:
        return ChannelContextMessage(self.sender or None, self.text, self.sent_at)


def stored_lines(deployment: Deployment, limit: int | None) -> list[Line]:
    """The newest messages whose text was kept, oldest first."""
    kept = deployment.messages.filter(event__isnull=False, event__wiped_at=None, conversation__isnull=False)
    playable = kept.exclude(tier="").exclude(reason_code__in=_NOT_DECIDED_BY_POLICY)
    newest = playable.select_related("event", "conversation").order_by("-id")[:limit]
    return [_line(message) for message in newest][::-1]


def answered_before(deployment: Deployment, lines: Sequence[Line]) -> set[Topic]:
    """The topics that counted as answered when the first of these stored messages arrived."""
    first = deployment.messages.filter(pk=lines[0].message_id or 0).first() if lines else None
    if first is None:
        return set()
    answered = deployment.messages.filter(
        pk__lt=first.pk,
        revision=first.revision,
        outcome=Outcome.ANSWERED,
        turn__isnull=False,
        conversation__key__in={line.conversation for line in lines},
    )
    return set(map(Topic._make, answered.values_list("channel__key", "conversation__key").distinct()))


def _line(message: Message) -> Line:
    assert message.event is not None
    assert message.conversation is not None
    engaged = message.terms_data is not None and message.outcome != Outcome.CONTEXT
    return Line(
        id=message.dedup_key,
        sender=message.participant,
        sender_name=message.event.sender_name,
        text=message.event.text + (forwarded_text(message) if message.facts.forwards else ""),
        sent_at=message.event.sent_at,
        facts=message.facts,
        conversation=message.conversation.key,
        message_id=message.pk,
        old=Verdict(engaged, Reason(message.reason_code), message.reason),
        label=message.should_answer,
    )
