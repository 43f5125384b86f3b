"""At whose request a Turn runs, and whether its account may still act."""

from django.contrib.auth.models import User

from astrabox.seams.agent_runtime import RuntimeFailure
from inbox.models import Session, Turn


def requesters(turn: Turn) -> list[str]:
    """Who sent its prompted messages, earliest first. A digest's lines and what it read ask for nothing."""
    if turn.message is None:
        return []
    taken = turn.inputs["messages"]
    messages = turn.messages.filter(event__in=taken).order_by("pk") if len(taken) > 1 else [turn.message]
    return list(dict.fromkeys(each.participant for each in messages if not each.terms.unprompted))


def sole_requester(turn: Turn) -> str | None:
    """Among several, nothing tells whose request a tool call serves."""
    senders = requesters(turn)
    return (senders[0] or None) if len(senders) == 1 else None


def require_active_account(session: Session, *, reread: bool = False) -> None:
    account = session.account
    if account is None:
        return
    active = User.objects.filter(pk=account.pk, is_active=True).exists() if reread else account.is_active
    if not active:
        raise RuntimeFailure(f"The account {account} is disabled, so nothing runs as it.", retry=False)
