"""Taking back a reply that has not been sent."""

from collections.abc import Callable
from typing import Any

from django.dispatch import receiver

from channels_app.models import Delivery
from channels_app.outbox import queries
from channels_app.tasks import deliveries
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Turn
from inbox.signals import drafts_unwanted, reply_overtaken
from inbox.turns.finish import end_review
from inbox.turns.overtaking import is_overtaken


def withdraw(turn: Turn, why: str) -> bool:
    """Withdraw the Turn's reply, and keep it out of later prompts.

    Returns False, and changes nothing, if part of it is in the chat or on its way there.
    """
    assert_team_locked()
    closed = (Delivery.State.WITHDRAWN, Delivery.State.DISMISSED)
    parts = list(turn.deliveries.filter(kind=Delivery.Kind.REPLY).exclude(state__in=closed))
    if not parts or any(part.leased or part.delivered_at or part.receipts for part in parts):
        return False
    for part in parts:
        part.release(state=Delivery.State.WITHDRAWN, error=why, pauses_chat=False, stale_at=None)
    Turn.objects.filter(pk=turn.pk).update(text="", citations=None)
    end_review(turn.pk)
    nudge_next(parts[0])
    return True


def nudge_next(delivery: Delivery) -> None:
    """Nudge the Delivery that this one was blocking."""
    if following := queries.unfinished_delivery_ids(delivery.deployment_id, delivery.conversation_id).first():
        deliveries.nudge(following)


@receiver(reply_overtaken)
def withdraw_if_overtaken(turn: Turn | None, **_: Any) -> None:
    """Withdraw an unasked reply whose question a person has answered."""
    if turn and is_overtaken(turn) and withdraw(turn, Reason.ANSWERED_BY_PERSON.label):
        turn.messages.update(**Message.ending(Outcome.SILENT, Reason.ANSWERED_BY_PERSON))


@receiver(drafts_unwanted)
def withdraw_drafts_for_asker(
    message: Message, wanted: Callable[[Message], bool], reason: Reason, **_: Any
) -> list[Turn]:
    """Withdraw the drafts for the sender's `wanted` questions in this chat. A digest's is for others too."""
    drafts = Delivery.objects.drafts().filter(
        deployment=message.deployment_id,
        turn__message__channel=message.channel_id,
        turn__message__participant=message.participant,
    )
    turns = [draft.turn for draft in drafts.select_related("turn__message") if draft.turn]
    turns = [turn for turn in turns if turn.message and wanted(turn.message)]
    return [turn for turn in turns if turn.terms.volunteered and withdraw(turn, reason.label)]
