"""Wake-up calls: Turns that an operator or a script starts in an existing Session."""

from collections.abc import Sequence

from django.utils import timezone

from astrabox.common.payloads import invalid
from astrabox.common.utils.errors import APIError
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import events
from inbox.models import Admission, Conversation, Session, SourceEvent, Wake
from inbox.turns import queue


def enqueue(deployment: Deployment, session: Session, text: str, conversation: str, key: str) -> Admission:
    assert_team_locked(deployment.agent)
    only = _answered_in(session, conversation) if conversation else None
    event = SourceEvent.objects.create(kind=SourceEvent.Kind.WAKE, text=text)
    admission = events.new_admission(deployment.agent, event)
    queue.enqueue(admission, session, timezone.now())
    if only or key:
        Wake.objects.create(admission=admission, session=session, conversation=only, key=key or None)
    return admission


def repeated(session: Session, text: str, conversation: str, key: str) -> Admission | None:
    """Find the call that already used this idempotency key. The same key for another call is refused."""
    earlier = Wake.objects.filter(session=session, key=key).first() if key else None
    if earlier is None:
        return None
    event, went_to = earlier.admission.event, earlier.conversation.key if earlier.conversation else ""
    if went_to != conversation or not (event.wiped_at or event.text == text):
        raise APIError(
            "KEY_REUSED", "This Idempotency-Key was used for a different call. Use a new one.", 409
        )
    return earlier.admission


def _answered_in(session: Session, key: str) -> Conversation:
    """Find a Conversation that the Session has a route into."""
    if session.posts_unasked and session.conversation and session.conversation.key == key:
        return session.conversation
    answered = session.turns.filter(conversation__key=key, message__reply_context__isnull=False)
    turn = answered.order_by("-id").first()
    if turn is None or turn.conversation is None:
        raise invalid({"conversation": ["This Session has not answered in a conversation with that key."]})
    return turn.conversation


def going_the_same_way(first: Admission, waiting: Sequence[Admission]) -> list[Admission]:
    """Choose the wakes and reports whose reply goes where that of `first` does."""
    only = dict(Wake.objects.filter(admission__in=waiting).values_list("admission", "conversation"))
    return [each for each in waiting if only.get(each.pk) == only.get(first.pk)]


def conversation_of(session: Session, batch: Sequence[Admission]) -> Conversation | None:
    """The one Conversation that a Turn with no message answers in. None for all of the Session's."""
    if session.posts_unasked:
        return session.conversation
    wake = Wake.objects.filter(admission=batch[0], conversation__isnull=False).first()
    return wake.conversation if wake else None
