"""What an asker added while their question waited for people. The late reply answers it too."""

from collections.abc import Sequence

from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message

_MOST_JOINED = 10
_DETAIL = "It follows up on a question that waited for people."
_WITHOUT_A_REPLY = (
    Reason.SCREENED_OUT,
    Reason.AWAITING_PEOPLE,
    Reason.SEARCHING,
    Reason.NOT_IN_KNOWLEDGE,
    Reason.JUDGING,
    Reason.JUDGE_DECLINED,
    Reason.JUDGE_ACCEPTED,
    Reason.POLICY_ALL,
    Reason.POLICY_ENGAGED,
    Reason.BURST,
)


def gets_late_reply(message: Message) -> bool:
    waited = message.waits_until is not None and message.waits_until > message.received_at
    return waited and message.terms.people_first and message.terms.volunteered


def join(taken: Sequence[Message]) -> list[Message]:
    """If a Turn's first message waited for people, end the deciding of its follow-ups and return them."""
    assert_team_locked()
    if not (taken and gets_late_reply(taken[0])):
        return []
    question, keys = taken[0], {message.dedup_key for message in taken}
    joined = []
    for line in _later_lines(question):
        if line.dedup_key not in keys and _follows_up(line, question, keys):
            ending = Message.ending(Outcome.PENDING, Reason.BURST, _DETAIL)
            line.release(
                stage="", error="", decided_at=question.decided_at, terms_data=question.terms_data, **ending
            )
            keys.add(line.dedup_key)
            joined.append(line)
    return joined


def _later_lines(question: Message) -> list[Message]:
    """Find the asker's next lines in the chat that neither a person nor a Turn has answered."""
    later = Message.objects.filter(
        deployment=question.deployment_id,
        channel=question.channel_id,
        pk__gt=question.pk,
        participant=question.participant,
        reason_code__in=_WITHOUT_A_REPLY,
        admission__isnull=False,
        turn=None,
        answered_by=None,
        recalled_at=None,
    )
    return list(
        later.select_related("admission__event", "conversation__channel").order_by("id")[:_MOST_JOINED]
    )


def _follows_up(line: Message, question: Message, own_keys: set[str]) -> bool:
    """Whether it was said beside the question or in its thread, and replies to nothing else."""
    facts, thread = line.facts, line.facts.thread_root
    root = thread.key if thread else None
    if facts.addressed or facts.reference not in (None, root, *own_keys):
        return False
    return root in own_keys or _place(line) == _place(question)


def _place(message: Message) -> tuple[int | None, str] | None:
    """Return its Conversation and thread, or None if it was said in the room and opens a thread."""
    thread = message.facts.thread_root
    if thread and thread.key == message.dedup_key:
        return None
    return message.conversation_id, str(thread.message_id) if thread else ""
