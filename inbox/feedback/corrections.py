"""What `/correct` does."""

import re
from typing import NamedTuple

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from deployments.models import Deployment, SavedAnswer
from inbox.feedback import answers
from inbox.locks import assert_team_locked
from inbox.messages import chats
from inbox.models import Alias, Channel, Message

_HANDLE = re.compile(r"\A\s*@\S+\s+")
_HUMAN = re.compile(r"\A\s*/human(@\S+)?\s+", re.IGNORECASE)
_HOW = "Reply to one of my answers with `/correct`, followed by the right answer."
_NO_QUESTION = "Nothing was saved, because I do not have the question that this reply answered."


class Correction(NamedTuple):
    answer: str
    approved: bool


def save(deployment: Deployment, command: Message, correction: Correction) -> str:
    """Save an answer to the question behind the corrected reply. Returns what the sender is told."""
    assert_team_locked()
    receipt = _corrected(deployment, command)
    if receipt is None:
        # One that quotes somebody else's message may be meant for another Agent.
        return "" if command.facts.reference and not command.facts.addressed else _HOW
    if not correction.answer:
        return _HOW
    if len(correction.answer) > limits.SAVED_ANSWER_CHARS:
        return f"Nothing was saved: an answer can have {limits.SAVED_ANSWER_CHARS:,} characters."
    asked = receipt.turn and receipt.turn.message
    if not (asked and question_in(asked)):
        return _NO_QUESTION
    saved = draft_for(asked, correction.answer, said_in=command)
    saved.approved = correction.approved
    try:
        answers.add(saved)
    except APIError as error:
        return f"Nothing was saved. {error.message}"
    if not saved.approved:
        return "Thank you. That is saved as a suggestion, and I will use it once it is approved."
    return f"Saved. I will answer that question this way{' in this chat' if saved.dm_channel else ''}."


def draft_for(asked: Message, answer: str, *, said_in: Message | None = None) -> SavedAnswer:
    """Build an unsaved answer to a message. With `said_in`, its words are those of that message's sender."""
    in_dm = asked.channel is not None and asked.channel.kind == Channel.Kind.DM
    saved = SavedAnswer(
        agent=asked.deployment.agent,
        question=question_in(asked),
        question_event=asked.event_id,
        answer=answer,
        dm_channel=asked.channel_id if in_dm else None,
    )
    if said_in and said_in.event:
        saved.author, saved.answer_event = said_in.participant, said_in.event.pk
        saved.made_by = said_in.event.sender_name or said_in.participant[:200]
    return saved


def question_in(message: Message) -> str:
    """The message's words on one line, without a leading mention of the Agent or `/human`."""
    text = (message.text and message.event and message.event.transcript) or message.text
    bare = _HANDLE.sub("", text) if message.facts.mention else text
    return " ".join(_HUMAN.sub("", bare).split())[: limits.SAVED_QUESTION_CHARS]


def _corrected(deployment: Deployment, command: Message) -> Alias | None:
    """The receipt of the reply that the command quotes or, in a thread where it quotes none, of the last."""
    facts = command.facts
    receipt = chats.resolve(deployment, facts.reference).receipt if facts.reference else None
    if receipt is None and facts.thread_root and facts.reference in (None, facts.thread_root.key):
        replies = Alias.objects.filter(conversation=command.conversation_id, turn__isnull=False)
        receipt = replies.order_by("-pk").first()
    if receipt is None or receipt.turn_id is None or receipt.conversation is None:
        return None
    return receipt if receipt.conversation.channel_id == command.channel_id else None
