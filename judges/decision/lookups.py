"""The lookups that deciding makes in the database, and building the Case of a stored message."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.channel_response import ChannelContextMessage
from astrabox.work.leases import after
from deployments.frame import Frame
from deployments.models import Deployment
from inbox.messages.facts import Facts
from inbox.messages.reasons import Reason
from inbox.models import Admission, Conversation, Exposure, Message, Question, Turn
from inbox.turns import questions, usage
from judges.decision import allowances
from judges.decision.case import Case, Findings, Said

RECENT_MESSAGES = 50

_SEARCHED_MESSAGES = 1000


@dataclass
class StoredLookups:
    """Read-only lookups in the database. Without a `conversation`, the topic has never been seen."""

    deployment: Deployment
    topic: str
    conversation: Conversation | None
    before: int | None = None
    """The message's own ID, if it is stored."""
    received_at: datetime = field(default_factory=timezone.now)

    def participated(self, revision: int) -> bool:
        return self.conversation is not None and self.conversation.answered_revision >= revision

    def unsubmitted(self, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        window = self._earlier(conversation=self.conversation).values("pk")[:_SEARCHED_MESSAGES]
        rows = Message.objects.filter(
            pk__in=window, exposure=Exposure.CONTEXT, admission__turn=None, event__wiped_at=None
        )
        # A stranger's line has no Admission, so only its place says that a Turn has seen it.
        rows = rows.exclude(tier="stranger", **({"pk__lte": self._last_seen()} if strangers else {}))
        found = rows.order_by("-id").values_list("participant", "event__text", "event__sent_at")[
            :RECENT_MESSAGES
        ]
        return [
            ChannelContextMessage(participant or None, text, sent_at) for participant, text, sent_at in found
        ][::-1]

    def recent(self) -> Sequence[Said]:
        earlier = self._earlier(channel=self.conversation and self.conversation.channel_id)
        rows = earlier.values_list("participant", "event__sender_name", "event__text", "facts_data")
        return [
            Said(participant, name, text, values.load(Facts, facts).addressed)
            for participant, name, text, facts in rows[:RECENT_MESSAGES]
            if text
        ][::-1]

    def open_questions(self) -> Sequence[Question]:
        """Return the open questions that were asked before the message arrived. It can answer no others."""
        if self.conversation is None:
            return ()
        return [
            question
            for question in questions.open_in(self.conversation)
            if question.created_at <= self.received_at
        ]

    def digest_waiting(self) -> bool:
        queued = Admission.objects.filter(session__isnull=False, message__reason_code=Reason.DIGEST)
        return (
            self.conversation is not None and queued.filter(message__conversation=self.conversation).exists()
        )

    def burst_waiting(self, participant: str) -> bool:
        gathering = Admission.objects.filter(due_at__gt=timezone.now()).exclude(
            message__reason_code=Reason.DIGEST
        )
        own = gathering.filter(message__conversation=self.conversation, message__participant=participant)
        return self.conversation is not None and own.exists()

    def used_this_hour(self, allowance_key: str) -> int:
        return allowances.this_hour(self.deployment, allowance_key).used

    def budget_spent(self) -> Reason | None:
        return usage.budget_spent(self.deployment.agent)

    def owner_replied_at(self) -> datetime | None:
        written = self._earlier(conversation=self.conversation).filter(reason_code=Reason.OWNER_WROTE)
        return written.values_list("event__sent_at", flat=True).first()

    def _last_seen(self) -> int:
        turns = Turn.objects.filter(conversation=self.conversation).order_by("-id")
        return (self.conversation and turns.values_list("seen_message", flat=True).first()) or 0

    def _earlier(self, **place: object) -> QuerySet[Message]:
        if self.conversation is None:
            return Message.objects.none()
        rows = Message.objects.filter(deployment=self.deployment, **place).order_by("-id")
        return rows.filter(pk__lt=self.before) if self.before else rows


def case_of(deployment: Deployment, message: Message) -> Case:
    """Build the Case of a message, saved or not, from the values frozen on its row."""
    conversation, event = message.conversation, message.event
    return Case(
        deployment=deployment,
        participant=message.participant,
        text=event.text if event else "",
        sent_at=event.sent_at if event else message.received_at,
        facts=message.facts,
        frame=values.load(Frame, message.frame),
        revision=message.revision,
        findings=values.load(Findings, message.findings or {}),
        stale=message.received_at < after(-settings.MESSAGE_STALE_SECONDS),
        lookups=StoredLookups(
            deployment,
            conversation.key if conversation else "",
            conversation,
            message.pk,
            message.received_at,
        ),
    )
