"""The outbox's tables that hold people's text, and what a recall, `erase` and `prune` do to each."""

from django.db.models import Exists, OuterRef, Q

from channels_app.models import Delivery
from channels_app.outbox import drafts
from inbox.messages.reasons import Reason
from inbox.models import Handover, Message, ReplyFile
from inbox.privacy import age
from inbox.privacy.person import Person
from inbox.privacy.stores import EventIds, Rows, Store, register

_NEVER_SENT = (Delivery.State.WITHDRAWN, Delivery.State.DISMISSED)


def _sent_about(person: Person) -> Q:
    return Q(turn__in=person.turns) | Q(message__participant=person.participant)


def _recalled_with(event_ids: EventIds) -> Q:
    """Choose the transcripts and handover notices that repeat these messages, and their drafts.

    One that is being sent is left.
    """
    messages = Message.objects.filter(event__in=event_ids)
    handed_over = Handover.objects.about(event_ids).values("message")
    each = (
        Delivery.objects.filter(message__in=messages, kind=Delivery.Kind.TRANSCRIPT),
        Delivery.objects.filter(message__in=handed_over, kind=Delivery.Kind.HANDOVER),
        Delivery.objects.drafts().filter(turn__in=messages.values("turn")),
    )
    first, *others = (rows.values("pk") for rows in each)
    return Q(pk__in=first.union(*others), leased=False)


def _clear(rows: Rows) -> None:
    """Remove the text and the errors, since a platform's error may quote what it refused."""
    deliveries = list(rows)
    for delivery in deliveries:
        delivery.history = [{**attempt, "error": ""} for attempt in delivery.history]
        if delivery.is_draft:
            drafts.close(delivery, Delivery.State.WITHDRAWN, Reason.RECALLED)
    Delivery.objects.bulk_update(deliveries, ["history"])
    rows.update(text="", interaction=None, error="")


def _withdraw(rows: Rows, _: EventIds) -> None:
    """Remove the text, and give up on those that still wait to be sent."""
    _clear(rows)
    waiting = rows.filter(due_at__isnull=False)
    waiting.update(due_at=None, state=Delivery.State.FAILED, error="Its message was recalled.")


def _in_drafts_for(event_ids: EventIds) -> Q:
    turns = Message.objects.filter(event__in=event_ids).values("turn")
    return Q(turn__in=Delivery.objects.drafts().filter(turn__in=turns).values("turn"))


def _has_delivery(which: Q) -> Q:
    """Choose the files whose Turn has such a Delivery. A draft has none yet for each of its files."""
    return Q(Exists(Delivery.objects.filter(which, turn=OuterRef("turn"))))


def _clear_files(rows: Rows) -> None:
    for file in rows:
        file.delete_content()
    rows.update(name="", file="", digest="")


# Before the Deliveries, as a recall finds a draft's files through the draft that it then closes.
register(
    Store(
        name="reply_files",
        model=ReplyFile,
        columns=("name", "file", "digest"),
        agents=("turn__agent",),
        recall=_in_drafts_for,
        erase=lambda person: Q(turn__in=person.ended_turns) & ~_has_delivery(Q(due_at__isnull=False)),
        prune=lambda cutoff: (
            age.of_old_turns(cutoff) & ~_has_delivery(Q(delivered_at=None) & ~Q(state__in=_NEVER_SENT))
        ),
        clear=_clear_files,
    )
)
register(
    Store(
        name="deliveries",
        model=Delivery,
        columns=("text", "interaction", "error", "history"),
        agents=("deployment__agent",),
        recall=_recalled_with,
        erase=lambda person: Q(_sent_about(person), due_at=None),
        in_work=lambda person: Q(_sent_about(person), due_at__isnull=False),
        prune=lambda cutoff: Q(delivered_at__lt=cutoff) | Q(state__in=_NEVER_SENT, created_at__lt=cutoff),
        clear=_clear,
        cleared=Q(text="", error=""),
        cut=_withdraw,
    )
)
