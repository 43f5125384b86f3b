"""Removing what one participant said, and whatever was written from it."""

from django.contrib.auth.models import User
from django.db.models import Q

from deployments.actions import audit
from deployments.models import Installation
from inbox.locks import team_lock
from inbox.messages import events
from inbox.messages.reasons import Outcome
from inbox.models import Message
from inbox.privacy import stores
from inbox.privacy.person import Person


def erase(participant: str, *, actor: User | None, dry_run: bool = False) -> dict[str, int]:
    """Remove the participant's text from every store, and count the rows by kind."""
    if not dry_run:
        _withdraw_waiting(participant)
    wiped = stores.erase(Person(participant), dry_run=dry_run)
    if not dry_run:
        audit(actor, "erased", Installation.load(), participant=participant, **wiped)
    return wiped


def still_in_work(participant: str) -> int:
    """Count the Turns, Assignments and Deliveries that `erase` has to leave until they have ended."""
    return stores.count_in_work(Person(participant))


def _withdraw_waiting(participant: str) -> None:
    waiting = Q(due_at__isnull=False) | Q(outcome=Outcome.PENDING, turn=None)
    for message in Message.objects.filter(waiting, participant=participant).select_related(
        "deployment__agent"
    ):
        with team_lock(message.deployment.agent):
            events.recall(message.deployment, message.dedup_key)
