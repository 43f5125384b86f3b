"""Reads that span the layers, shared by the API and the console."""

from django.db.models import Case, CharField, F, OuterRef, Q, QuerySet, Subquery, Sum, Value, When

from astrabox.work.leases import after
from channels_app.models import Delivery
from inbox.feedback.votes import Tally, tally
from inbox.messages.reasons import Outcome
from inbox.models import Message, Turn
from inbox.turns.usage import total_cost

NOT_DELIVERED = "not_delivered"
"""What the console shows in place of `answered` while any part of the answer has not got through."""

_LATE_SECONDS = 60


def not_delivered() -> QuerySet[Delivery]:
    """The Deliveries that were given up, are being retried, or have long waited behind one that is."""
    state = Delivery.State
    late = Q(created_at__lt=after(-_LATE_SECONDS)) & ~Q(stream=Delivery.Stream.OPEN)
    troubled = Q(state__in=(state.FAILED, state.HELD, state.DISMISSED)) | ~Q(error="") | late
    return (
        Delivery.objects.without_drafts().filter(troubled, delivered_at=None).exclude(state=state.WITHDRAWN)
    )


def with_shown_outcome(messages: QuerySet[Message]) -> QuerySet[Message]:
    """Add `shown_outcome`, which is `outcome` or `NOT_DELIVERED`."""
    unsent = Q(turn__in=not_delivered().values("turn")) | Q(pk__in=not_delivered().values("message"))
    shown = Case(
        When(unsent, outcome=Outcome.ANSWERED, then=Value(NOT_DELIVERED)),
        default=F("outcome"),
        output_field=CharField(),
    )
    return messages.annotate(shown_outcome=shown)


def with_story(messages: QuerySet[Message]) -> QuerySet[Message]:
    """Loads a message's text and what the functions below need, in a fixed number of queries."""
    its_turns = Turn.objects.filter(message=OuterRef("pk")).values("message")
    return (
        messages.select_related("conversation", "event", "turn")
        .prefetch_related("notices", "turn__deliveries", "turn__votes")
        .annotate(cost_of_turns=Subquery(its_turns.annotate(total=Sum("cost")).values("total")))
    )


def cost_of(message: Message) -> float | None:
    """What judging it and its Turns cost. None if no call with a known price was made.

    A Turn that ran several messages counts for the one that its reply went to, so that costs add up.
    """
    return total_cost((message.judge_usage or {}).get("cost"), vars(message)["cost_of_turns"])


def deliveries_of(message: Message) -> list[Delivery]:
    """The notices about a message and the parts of its reply, in the order of sending."""
    replies = message.turn.deliveries.all() if message.turn else ()
    return sorted([*message.notices.all(), *replies], key=lambda delivery: delivery.pk)


def votes_of(message: Message) -> Tally:
    """How many people voted its reply up and down."""
    return tally(message.turn.votes.all() if message.turn else ())
