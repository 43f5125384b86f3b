"""The lookups that deciding makes in the database, and building the Case of a stored message."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.conf import settings
from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.channel_response import ChannelContextMessage
from astrabox.work.leases import after
from deployments.access import DEFAULT_CONTEXT
from deployments.frame import Frame
from deployments.models import Deployment
from inbox.agent.quoted.sources import sources_of
from inbox.messages import chats
from inbox.messages.facts import Facts
from inbox.messages.quotes import forwarded_text
from inbox.messages.reasons import Reason
from inbox.models import Admission, Conversation, Exposure, Message, Question, Quote, SourceEvent, Turn
from inbox.turns import questions, usage
from judges.decision import allowances
from judges.decision.answers import LINES_SEARCHED, Asked
from judges.decision.case import Case, Findings, Said

RECENT_MESSAGES = 50
LATER_MESSAGES = 30
LATER_BY_ASKER = 10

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
    event: SourceEvent | None = None
    has_questions: bool = True
    """False if the caller knows that the Deployment has no open question."""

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
        rows = earlier.values_list(
            "participant", "event__sender_name", "event__text", "facts_data", "event__sent_at"
        )
        return [
            Said(participant, name, text, values.load(Facts, facts).addressed, sent_at)
            for participant, name, text, facts, sent_at in rows[:RECENT_MESSAGES]
            if text
        ][::-1]

    def unanswered(self, *keys: str) -> Sequence[Asked]:
        if self.conversation is None:
            return ()
        channel = self.conversation.channel_id
        window = self._earlier(channel=channel).values("pk")[:LINES_SEARCHED]
        recent = self._unanswered(pk__in=window, received_at__gt=after(-settings.MESSAGE_STALE_SECONDS))
        found = {question.id: question for question in recent}
        for key in set(keys):
            named = chats.resolve(self.deployment, key).message
            if named and not named.waits_until and named.turn_id and named.terms.people_first:
                # A follow-up that the screen declined never waited, and stands for its Turn's question.
                named = named.turn.message if named.turn else None
            if named and named.channel_id == channel and named.waits_until:
                # The line may know it by a second ID.
                found |= {each.id: each._replace(key=key) for each in self._unanswered(pk=named.pk)}
        return list(found.values())

    def later(self, asker: str, *, strangers: bool) -> Sequence[ChannelContextMessage]:
        if self.conversation is None or self.before is None:
            return ()
        own = Message.objects.filter(deployment=self.deployment, channel=self.conversation.channel_id)
        window = own.filter(pk__gte=self.before).order_by("id").values("pk")[:LINES_SEARCHED]
        shown = Message.objects.filter(pk__in=window, exposure=Exposure.CONTEXT, event__wiped_at=None)
        shown = (
            (shown if strangers else shown.exclude(tier="stranger")).select_related("event").order_by("id")
        )
        rows = list(shown[: 1 + LATER_MESSAGES])
        if len(rows) > LATER_MESSAGES:
            rows += shown.filter(participant=asker, pk__gt=rows[-1].pk)[:LATER_BY_ASKER]
        quoted = self._quoted_by([row.event for row in rows], strangers=strangers)

        def line(participant: str, event: SourceEvent) -> ChannelContextMessage:
            return ChannelContextMessage(participant or None, event.text, event.sent_at, quoted.get(event.pk))

        lines = [(row.dedup_key, row.facts, line(row.participant, row.event)) for row in rows if row.event]
        return with_quotes(lines)[1:]

    def quoted(self, *, strangers: bool) -> ChannelContextMessage | None:
        return next(iter(self._quoted_by([self.event], strangers=strangers).values()), None)

    def open_questions(self) -> Sequence[Question]:
        """Return the open questions that were asked before the message arrived. It can answer no others."""
        if self.conversation is None or not self.has_questions:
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

    def is_handed_over(self) -> bool:
        until = self.conversation.handed_over_until if self.conversation else None
        return until is not None and until > timezone.now()

    def _quoted_by(
        self, events: Sequence[SourceEvent | None], *, strangers: bool
    ) -> dict[int, ChannelContextMessage]:
        """Find the message that each event replies to, by the event's ID."""
        quoting = [event.pk for event in events if event and event.has_quotes]
        rule = replace(DEFAULT_CONTEXT, peers=False, from_="all" if strangers else "members")
        found = {}
        for pk, sources in sources_of(self.deployment, quoting).items():
            for source in sources:
                is_reply = source.quote.kind == Quote.Kind.REPLY
                if is_reply and not source.why_hidden(rule, self.deployment.agent_id):
                    said = source.event or source.quote
                    found[pk] = ChannelContextMessage(said.participant or None, said.text)
        return found

    def _unanswered(self, **which: object) -> list[Asked]:
        """Read the open questions. A message that is decided again also finds those that it answered."""
        still_open = Q(answered_by=None) | Q(answered_by=self.before)
        rows = Message.objects.filter(still_open, waits_until__isnull=False, recalled_at=None, **which)
        paths = ("sender__name", "sender__username", "reference", "thread_root__message_id")
        facts = (Cast(KT(f"facts_data__{path}"), TextField()) for path in paths)
        return list(map(Asked._make, rows.values_list("pk", "dedup_key", "participant", *facts)))

    def _last_seen(self) -> int:
        turns = Turn.objects.filter(conversation=self.conversation).order_by("-id")
        return (self.conversation and turns.values_list("seen_message", flat=True).first()) or 0

    def _earlier(self, **place: object) -> QuerySet[Message]:
        if self.conversation is None:
            return Message.objects.none()
        rows = Message.objects.filter(deployment=self.deployment, **place).order_by("-id")
        return rows.filter(pk__lt=self.before) if self.before else rows


def with_quotes(lines: Sequence[tuple[str, Facts, ChannelContextMessage]]) -> list[ChannelContextMessage]:
    """Link each line, given with its key and facts, to the one among them that it replies to, if any."""
    by_key: dict[str | None, ChannelContextMessage] = {key: line for key, _, line in lines}
    linked = []
    for _, facts, line in lines:
        key = facts.reference or (facts.thread_root.key if facts.thread_root else None)
        linked.append(replace(line, quotes=by_key.get(key, line.quotes)))
    return linked


def case_of(deployment: Deployment, message: Message, *, has_questions: bool = True) -> Case:
    """Build the Case of a message, saved or not, from the values frozen on its row."""
    conversation, event, facts = message.conversation, message.event, message.facts
    return Case(
        deployment=deployment,
        participant=message.participant,
        text=event.text if event else "",
        sent_at=event.sent_at if event else message.received_at,
        facts=facts,
        frame=values.load(Frame, message.frame),
        revision=message.revision,
        forwarded=forwarded_text(message) if facts.forwards and message.pk else "",
        findings=values.load(Findings, message.findings or {}),
        stale=message.received_at < after(-settings.MESSAGE_STALE_SECONDS),
        lookups=StoredLookups(
            deployment,
            conversation.key if conversation else "",
            conversation,
            message.pk,
            message.received_at,
            event,
            has_questions,
        ),
    )
