"""What the Runs of schedules and hooks share: their Session, the guard, and the queue."""

from datetime import datetime

from deployments.models import Deployment, ExecutionMode
from inbox.messages import events
from inbox.models import Conversation, Message, Run, Session, SourceEvent
from inbox.models.schedules import Poster
from inbox.models.sessions import UNASKED_PREFIX
from inbox.signals import route_chosen
from inbox.turns import guard, queue


def follow_room(poster: Poster) -> None:
    """Point the poster at the Conversation in which its room is heard now.

    That is a new one after its Agent has joined another Team, for example.
    """
    same_room = Conversation.objects.filter(
        deployment=poster.deployment_id,
        key=poster.room,
        channel__key=poster.room,
        pk__gt=poster.conversation_id,
    )
    newer = [each for each in same_room.select_related("channel").order_by("id") if not each.channel.roomless]
    if newer:
        poster.conversation = newer[-1]
        poster.save(update_fields=["conversation"])


def session_of(deployment: Deployment, poster: Poster) -> Session:
    """Return the poster's Session, which is unsaved until its first Turn is queued.

    It is apart from the room's, so that a payload never enters a history in which the Agent has tools.
    """
    linked = deployment.execution_mode == ExecutionMode.LINKED
    account = None if linked else deployment.execution_account or deployment.agent.owner
    conversation = poster.conversation
    owner = f"{poster._meta.model_name}:{poster.pk}"
    key = f"{UNASKED_PREFIX}{owner}:{conversation.pk}/{account.pk if account else ''}"
    return deployment.sessions.filter(key=key).first() or Session(
        deployment=deployment,
        key=key,
        channel=conversation.channel,
        conversation=conversation,
        account=account,
    )


def may_post(
    deployment: Deployment, conversation: Conversation, asked: Message | None = None
) -> guard.Verdict:
    """Ask the guard about the room and, for a reminder, about the sender who `asked` for it."""
    session = Session(deployment=deployment, key=UNASKED_PREFIX, channel=conversation.channel)
    return guard.may_run(deployment, session, [asked] if asked else [])


def enqueue(deployment: Deployment, run: Run, session: Session, event: SourceEvent, due_at: datetime) -> None:
    """Store the Run with the event that its Turn will read, and queue it."""
    if session.pk is None:
        session.save()
    route_chosen.send(Session, session=session, reply_context=run.poster.reply_context)
    share_with_room(run.conversation)
    event.save()
    admission = events.new_admission(deployment.agent, event)
    queue.enqueue(admission, session, due_at)
    run.admission = admission
    run.save()


def share_with_room(conversation: Conversation) -> None:
    """Have the room's own Turns see what is posted unasked, so that people can ask about it."""
    if not conversation.has_unasked_posts:
        Conversation.objects.filter(pk=conversation.pk).update(has_unasked_posts=True)
