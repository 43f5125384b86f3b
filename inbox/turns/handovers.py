"""Handing a Conversation over to the helpers, and taking it back."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.timesince import timeuntil

from astrabox.work.leases import after
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, Conversation, Exposure, Handover, Message, Turn
from inbox.turns import finish, output, queue

NEED_CHARS = 300

_LINES_SEARCHED = 50


def begin(
    deployment: Deployment, message: Message, helpers: Sequence[str], need: str, *, by: Turn | None = None
) -> bool:
    """Notify the helpers, and pause the Agent in the message's Conversation. The Turn `by` may still finish.

    Returns False, and notifies nobody, if the Conversation is already handed over.
    """
    assert_team_locked(deployment.agent)
    assert message.conversation_id is not None
    ends_at = after(settings.HANDOVER_SECONDS)
    conversation = Conversation.objects.filter(pk=message.conversation_id)
    if not conversation.exclude(handed_over_until__gt=timezone.now()).update(handed_over_until=ends_at):
        return False
    question = message if by else _asked_before(message) or _own_root(deployment, message)
    question = question or (message if need else None)
    handover = Handover.objects.create(
        conversation_id=message.conversation_id,
        message=message,
        question=question,
        need=_one_line(need or (question.text if question else "")),
        ends_at=ends_at,
    )
    _stop_work(deployment, message.conversation_id, sparing=by)
    notice = _notice(handover.need, has_helpers=bool(helpers))
    output.post_notice(deployment, message, notice, kind="handover", mentions=helpers)
    return True


def end(conversation_id: int) -> None:
    """Let the Agent answer again. What was said meanwhile stays context."""
    assert_team_locked()
    Handover.objects.open().filter(conversation=conversation_id).update(ends_at=timezone.now())
    Conversation.objects.filter(pk=conversation_id).update(handed_over_until=None)


def may_be_about(command: Message, question: Message) -> bool:
    """Whether `/human` was said beside this question of its sender's, or in its thread."""
    thread = command.facts.thread_root
    in_its_thread = thread is not None and thread.key == question.dedup_key
    return in_its_thread or _opens_thread(command) or question.conversation_id == command.conversation_id


def _opens_thread(message: Message) -> bool:
    """Whether it was said in the room, and is answered in a new thread that holds nothing else."""
    thread = message.facts.thread_root
    return thread is not None and thread.key == message.dedup_key


def _asked_before(command: Message) -> Message | None:
    """Find what the sender of `/human` last said there, if it is recent."""
    in_chat = {"deployment": command.deployment_id, "channel": command.channel_id}
    place = in_chat if _opens_thread(command) else {"conversation": command.conversation_id}
    earlier = Message.objects.filter(**place, pk__lt=command.pk).order_by("-id")
    own = Message.objects.filter(
        pk__in=earlier.values("pk")[:_LINES_SEARCHED],
        participant=command.participant,
        received_at__gt=after(-settings.MESSAGE_STALE_SECONDS),
        event__wiped_at=None,
    )
    return own.exclude(exposure=Exposure.NONE).select_related("event").order_by("-id").first()


def _own_root(deployment: Deployment, message: Message) -> Message | None:
    """Find the message that began this one's thread, if the same sender wrote it."""
    thread = message.facts.thread_root
    if not (thread and thread.key):
        return None
    own = deployment.messages.filter(channel=message.channel_id, participant=message.participant)
    return own.filter(dedup_key=thread.key, event__wiped_at=None).exclude(exposure=Exposure.NONE).first()


def _stop_work(deployment: Deployment, conversation_id: int, *, sparing: Turn | None) -> None:
    """Stop the Turns that answer the Conversation's messages, and turn the queued ones into context."""
    queued = Admission.objects.filter(session__isnull=False, message__conversation=conversation_id)
    Message.objects.filter(admission__in=queued).update(**Message.ending(Outcome.CONTEXT, Reason.HANDED_OVER))
    queue.dequeue(queued)
    unfinished = Turn.objects.filter(agent=deployment.agent, due_at__isnull=False)
    for turn in unfinished.filter(conversation=conversation_id, message__isnull=False):
        if turn != sparing:
            finish.stop_turn(deployment, turn, Reason.HANDED_OVER)


def _one_line(text: str) -> str:
    return Truncator(" ".join(text.split())).chars(NEED_CHARS)


def _notice(need: str, *, has_helpers: bool) -> str:
    """Write the call for help. The need is set as code, so that nothing in it becomes a link or markup."""
    shown = need.replace("`", "'")
    now = timezone.now()
    pause = timeuntil(now + timedelta(seconds=max(settings.HANDOVER_SECONDS, 60)), now).replace("\xa0", " ")
    call = f"A person is needed here: `{shown}`" if shown else "A person is needed here."
    until = "a helper sends `/resume`" if has_helpers else "an operator, who can see this request, resumes it"
    return f"{call}\n\nI will keep out of this conversation for {pause}, or until {until}."
