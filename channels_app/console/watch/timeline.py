"""Reading one page of a chat from the rows that are stored for every platform."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet

from astrabox.seams.channel import ChannelInteraction
from channels_app.models import Delivery
from channels_app.queries import not_delivered
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Attachment, Conversation, Message, OutputEvent, Session, ToolCall, Turn

PAGE = 30
_AFTER_FOCUS = 10
_MOST_OUTPUT = 200
_EXPECTED_SILENCE = (Reason.NOT_ADDRESSED, Reason.POLICY_SILENT)


@dataclass
class Said:
    """A person's message, with each Agent's record of it."""

    template: ClassVar[str] = "console/watch/entries/said.html"
    at: datetime
    copies: list[Message]
    quoted: str = ""
    """The text that it replies to, if that is in the same stretch."""
    chose: Sequence[str] = ()
    """The labels of the choices that its numbers picked."""

    @property
    def message(self) -> Message:
        return next((copy for copy in self.copies if copy.text), self.copies[0])

    @property
    def unanswered(self) -> list[Message]:
        """The records whose silence needs explaining."""
        settled = (copy for copy in self.copies if copy.outcome not in (Outcome.PENDING, Outcome.ANSWERED))
        return [copy for copy in settled if copy.reason_code not in _EXPECTED_SILENCE]


@dataclass
class Reply:
    template: ClassVar[str] = "console/watch/entries/reply.html"
    at: datetime
    delivery: Delivery
    interaction: ChannelInteraction | None
    quoted: str = ""
    """For a reply that waited for people, its question, if that is in the same stretch."""

    @property
    def text(self) -> str:
        """The reply without the question's plain-text form, since the question is shown as a card."""
        return self.delivery.text.removesuffix(self.interaction.text if self.interaction else "").strip()

    @property
    def takes_votes(self) -> bool:
        is_answer = self.delivery.kind == Delivery.Kind.REPLY and self.interaction is None
        return is_answer and bool(self.text and self.delivery.turn_id and self.delivery.receipts)


@dataclass
class Unsent:
    """A reply that had nowhere to go, as on a webhook with no callback."""

    template: ClassVar[str] = "console/watch/entries/unsent.html"
    at: datetime
    output: OutputEvent


@dataclass
class ToolUse:
    template: ClassVar[str] = "console/watch/entries/tool.html"
    at: datetime
    call: ToolCall


Entry = Said | Reply | Unsent | ToolUse


@dataclass
class Working:
    """An unfinished Turn, and as much of its reply as has been written."""

    turn: Turn
    text: str


@dataclass
class Timeline:
    entries: list[Entry] = field(default_factory=list)
    working: list[Working] = field(default_factory=list)
    earlier: int | None = None
    """The `until` of the stretch before this one."""
    is_latest: bool = True


def timeline_of(conversations: Sequence[Conversation], *, until: int | None = None) -> Timeline:
    """The last `PAGE` messages up to the one whose ID is `until`, and all that the Agents did meanwhile."""
    if not conversations:
        return Timeline()
    messages = Message.objects.filter(conversation__in=conversations)
    said, earlier = _said(messages.filter(pk__lte=until) if until else messages, len(conversations))
    following = messages.filter(pk__gt=until).order_by("id").first() if until else None
    span = _Span(said[0].at if earlier else None, following.received_at if following else None)
    turns = turns_in(conversations)
    entries: list[Entry] = [
        *said,
        *_replies(conversations, span),
        *_unsent(turns, span),
        *_tool_uses(turns, span),
    ]
    entries.sort(key=lambda entry: entry.at)
    _add_quoted_text(entries)
    _add_choices(said, entries)
    return Timeline(entries, [] if following else _working(turns), earlier, is_latest=following is None)


def _add_quoted_text(entries: Sequence[Entry]) -> None:
    texts: dict[str | None, str] = {}
    waited: dict[int | None, str] = {}
    for entry in entries:
        if isinstance(entry, Reply):
            texts |= dict.fromkeys(entry.delivery.receipts or (), entry.text)
            entry.quoted = waited.pop(entry.delivery.turn_id, "")
        elif isinstance(entry, Said):
            waited |= {copy.turn_id: copy.text for copy in entry.copies if copy.waits_until and copy.turn_id}
            texts[entry.message.dedup_key] = entry.message.text
            if entry.message.text and entry.message.event and entry.message.event.has_quotes:
                facts = entry.message.facts
                entry.quoted = "" if facts.question_id else texts.get(facts.reference, "")


def _add_choices(said: Sequence[Said], entries: Sequence[Entry]) -> None:
    asked = (entry.delivery.question for entry in entries if isinstance(entry, Reply))
    picked = {each.answer_event_id: each.answer.get("selected") for each in asked if each and each.answer}
    for line in said:
        for copy in line.copies:
            labels = picked.get(copy.event_id) if copy.event_id else None
            if labels and copy.text != ", ".join(labels):
                line.chose = labels


def until_for(conversations: Sequence[Conversation], message_id: int) -> int | None:
    """The `until` that shows a message with some of what followed it. None if the latest stretch does."""
    later = Message.objects.filter(conversation__in=conversations, pk__gt=message_id).order_by("id")
    return later.values_list("pk", flat=True)[_AFTER_FOCUS * len(conversations) :].first()


@dataclass(frozen=True)
class _Span:
    start: datetime | None
    end: datetime | None

    def on(self, field: str) -> Q:
        bounds = {f"{field}__gte": self.start, f"{field}__lt": self.end}
        return Q(**{lookup: moment for lookup, moment in bounds.items() if moment})


def _said(messages: QuerySet[Message], copies_each: int) -> tuple[list[Said], int | None]:
    files = Prefetch(
        "attachments", Attachment.objects.only("message", "name", "state", "error").order_by("id")
    )
    newest = (
        messages.exclude(reason_code=Reason.OWN_MESSAGE)
        .select_related("event", "deployment__agent")
        .prefetch_related(files)
        .order_by("-id")
    )
    by_key: dict[str, Said] = {}
    for message in newest[: (PAGE + 1) * copies_each]:
        said = by_key.setdefault(message.dedup_key, Said(message.received_at, []))
        said.at, said.copies = message.received_at, [message, *said.copies]
    found = list(by_key.values())
    return found[:PAGE][::-1], found[PAGE].copies[-1].pk if len(found) > PAGE else None


def _replies(conversations: Sequence[Conversation], span: _Span) -> Iterator[Reply]:
    rows = Delivery.objects.without_drafts().filter(span.on("created_at"), conversation__in=conversations)
    rows = rows.annotate(is_stuck=Exists(not_delivered().filter(pk=OuterRef("pk"))))
    rows = rows.prefetch_related(Prefetch("turn", Turn.objects.only("pk").prefetch_related("votes")))
    for row in rows.select_related("deployment__agent", "question").order_by("-id")[:_MOST_OUTPUT]:
        if row.stream != Delivery.Stream.OPEN:
            yield Reply(row.created_at, row, row.load_interaction() if row.text else None)


def _unsent(turns: QuerySet[Turn], span: _Span) -> list[Unsent]:
    endings = (OutputEvent.Type.SETTLED, OutputEvent.Type.QUESTION, OutputEvent.Type.FAILED)
    said = OutputEvent.objects.filter(span.on("created_at"), turn__in=turns, type__in=endings).exclude(
        text=""
    )
    rows = said.exclude(Exists(Delivery.objects.filter(turn=OuterRef("turn")))).select_related("turn__agent")
    return [Unsent(row.created_at, row) for row in rows.order_by("-id")[:_MOST_OUTPUT]]


def turns_in(conversations: Sequence[Conversation]) -> QuerySet[Turn]:
    """Return the Conversations' Turns.

    One that no message started belongs to each Conversation of its Session.
    """
    sessions = Session.objects.filter(conversation__in=conversations, is_assignment=False)
    woken = Q(session__in=list(sessions.values_list("pk", flat=True)), message=None)
    return Turn.objects.filter(Q(conversation__in=conversations) | woken)


def _tool_uses(turns: QuerySet[Turn], span: _Span) -> list[ToolUse]:
    calls = ToolCall.objects.filter(span.on("started_at"), turn__in=turns).select_related("turn__agent")
    return [ToolUse(call.started_at, call) for call in calls.order_by("-id")[:_MOST_OUTPUT]]


def _working(turns: QuerySet[Turn]) -> list[Working]:
    unfinished = turns.filter(due_at__isnull=False).exclude(state=Turn.State.ASKING)
    running = list(unfinished.select_related("agent").order_by("id"))
    progress = OutputEvent.objects.filter(turn__in=running, type=OutputEvent.Type.PROGRESS)
    written = dict(progress.values_list("turn", "text"))
    return [Working(turn, written.get(turn.pk, "")) for turn in running]
