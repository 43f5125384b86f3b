"""What the chat commands do. Each returns the notice that answers it, if it has posted none itself."""

from django.db.models import Q, QuerySet

from deployments.models import Deployment
from inbox.feedback import corrections
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Reason
from inbox.models import Message, Session
from inbox.turns import finish, handovers, queue
from judges.decision import waits
from judges.decision.case import Decision

_HELP = """\
- `/new` forgets this conversation and starts afresh
- `/stop` cancels what I am working on
- `/human` calls this chat's helpers. Add a line on what you need
- `/resume` lets a helper or an owner bring me back
- `/correct TEXT`, in reply to an answer of mine, tells me the right one
- `/why` tells an owner what I did with the last message here, and why
- `/help` shows this list"""


def run_command(deployment: Deployment, message: Message, decision: Decision) -> str:
    assert_team_locked(deployment.agent)
    match decision.command:
        case "stop":
            return "Stopped." if _stop(deployment, message, decision) else "There is nothing to stop."
        case "new":
            _stop(deployment, message, decision)
            for session in _sessions(deployment, message, decision):
                _forget(session)
            return "Started a new conversation."
        case "human" | "resume":
            _hand_over_or_resume(deployment, message, decision)
            return decision.notice
        case "correct" if decision.correction:
            return corrections.save(deployment, message, decision.correction)
        case "why":
            return _why(deployment, message) if decision.tier == "owner" else "Only an owner can ask why."
    return _HELP


def _hand_over_or_resume(deployment: Deployment, message: Message, decision: Decision) -> None:
    assert message.conversation_id is not None
    if decision.hands_over is not None:
        handovers.begin(deployment, message, decision.rule.helpers or (), decision.hands_over)
        waits.hand_over(deployment, message)
    elif decision.resumes:
        handovers.end(message.conversation_id)


def _sessions(deployment: Deployment, message: Message, decision: Decision) -> QuerySet[Session]:
    """The sender's Session here, and any that a chat policy has sent this Conversation's Turn to."""
    assert message.conversation is not None
    key = queue.session_key(
        message.conversation, decision.account, scope=decision.scope, thread=message.facts.thread_root
    )
    busy_here = message.conversation.turns.filter(due_at__isnull=False).values("session")
    return deployment.sessions.filter(Q(key=key) | Q(pk__in=busy_here, account=decision.account))


def _stop(deployment: Deployment, message: Message, decision: Decision) -> bool:
    stopped = [finish.stop(deployment, session) for session in _sessions(deployment, message, decision)]
    return waits.stop(deployment, message) or any(stopped)


def _forget(session: Session) -> None:
    session.history_after = session.turns.order_by("-id").values_list("pk", flat=True).first() or 0
    session.attached = {}
    session.save(update_fields=["history_after", "attached"])


def _why(deployment: Deployment, message: Message) -> str:
    earlier = deployment.messages.filter(channel=message.channel, pk__lt=message.pk).order_by("-id")
    last = earlier.exclude(reason_code__in=[Reason.COMMAND, Reason.OWN_MESSAGE, Reason.IGNORED_EVENT]).first()
    if last is None:
        return "I have decided nothing in this chat yet."
    # A failure's detail is for the console, not for a room.
    failed = last.reason_code in (Reason.TURN_FAILED, Reason.POLICY_FAILED, Reason.JUDGE_FAILED)
    reason = Reason(last.reason_code).label if failed else last.reason
    sender = last.participant or "an unnamed sender"
    return f"The last message, from {sender}: {last.outcome} (`{last.reason_code}`). {reason}"
