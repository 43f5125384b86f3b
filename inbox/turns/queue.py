"""Putting Admissions in line for a Session's next Turn."""

import hashlib
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import QuerySet

from astrabox.db.statements import save
from astrabox.seams.channel import ChannelThread
from deployments.models import Deployment
from inbox import tasks
from inbox.locks import assert_team_locked
from inbox.models import Admission, Conversation, Session
from inbox.turns import queries

UNSEEN = {"turn": None, "handled_at": None, "failed_at": None, "ignored_at": None, "ignored_by": None}


def session_key(
    conversation: Conversation, account: User | None, *, scope: str | None, thread: ChannelThread | None
) -> str:
    """Return the key of the Session that serves a message.

    `scope` only decides for a thread that has none yet.
    """
    suffix = f"/{account.pk if account else ''}"
    of_channel = f"channel:{conversation.channel_id}{suffix}"
    if conversation.key != conversation.channel.key:
        own, by_default = f"conversation:{conversation.pk}{suffix}", True
    elif thread:
        root = hashlib.sha256(str(thread.message_id).encode()).hexdigest()[:20]
        own, by_default = (
            f"thread:{conversation.pk}:{root}{suffix}",
            thread.kind == "topic" or thread.channel_post,
        )
    else:
        return of_channel
    if scope == "thread" or (scope is None and by_default):
        return own
    return (
        own if Session.objects.filter(deployment=conversation.deployment_id, key=own).exists() else of_channel
    )


def session_for(
    deployment: Deployment, key: str, conversation: Conversation, account: User | None
) -> Session:
    assert_team_locked(deployment.agent)
    return queries.session_by_key(deployment, key).first() or Session.objects.create(
        deployment=deployment,
        key=key,
        channel=conversation.channel,
        conversation=conversation,
        account=account,
    )


def enqueue(admission: Admission, session: Session, due_at: datetime | None) -> None:
    """Queue an Admission, even if an earlier Turn has seen it as context.

    Without `due_at` it starts no Turn.
    """
    assert_team_locked()
    for name, value in {**UNSEEN, "session": session, "due_at": due_at}.items():
        setattr(admission, name, value)
    save(admission)
    if due_at:
        tasks.sessions.nudge(session.pk, due_at)


def queued(session: Session, conversation: Conversation) -> QuerySet[Admission]:
    return Admission.objects.filter(session=session, message__conversation=conversation)


def dequeue(admissions: QuerySet[Admission]) -> None:
    admissions.update(session=None, due_at=None)
