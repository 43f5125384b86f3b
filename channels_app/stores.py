"""The outbox's table that holds people's text, and what a recall, `erase` and `prune` do to it."""

from django.db.models import Q

from channels_app.models import Delivery
from inbox.models import Message
from inbox.privacy.person import Person
from inbox.privacy.stores import EventIds, Rows, Store, register


def _sent_about(person: Person) -> Q:
    return Q(turn__in=person.turns) | Q(message__participant=person.participant)


def _transcripts_of(event_ids: EventIds) -> Q:
    """Choose the Deliveries that repeat a voice message word for word. One that is being sent is left."""
    messages = Message.objects.filter(event__in=event_ids)
    return Q(message__in=messages, kind=Delivery.Kind.TRANSCRIPT, leased=False)


def _clear(rows: Rows) -> None:
    """Remove the text and the errors, since a platform's error may quote what it refused."""
    deliveries = list(rows)
    for delivery in deliveries:
        delivery.history = [{**attempt, "error": ""} for attempt in delivery.history]
    Delivery.objects.bulk_update(deliveries, ["history"])
    rows.update(text="", interaction=None, error="")


def _withdraw(rows: Rows, _: EventIds) -> None:
    """Remove the text, and give up on those that still wait to be sent."""
    _clear(rows)
    waiting = rows.filter(due_at__isnull=False)
    waiting.update(due_at=None, state=Delivery.State.FAILED, error="Its message was recalled.")


register(
    Store(
        name="deliveries",
        model=Delivery,
        columns=("text", "interaction", "error", "history"),
        agents=("deployment__agent",),
        recall=_transcripts_of,
        erase=lambda person: Q(_sent_about(person), due_at=None),
        in_work=lambda person: Q(_sent_about(person), due_at__isnull=False),
        prune=lambda cutoff: (
            Q(delivered_at__lt=cutoff) | Q(state=Delivery.State.WITHDRAWN, created_at__lt=cutoff)
        ),
        clear=_clear,
        cleared=Q(text="", error=""),
        cut=_withdraw,
    )
)
