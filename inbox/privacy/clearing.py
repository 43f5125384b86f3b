"""Clearing the rows in which text is mixed with what has to stay. It needs the Team's lock."""

import dataclasses
from typing import Any

from astrabox.common import values
from astrabox.seams.agent_runtime import Ask
from astrabox.seams.channel import ChannelSender, ChannelSenderChat
from inbox.messages import events
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Reason
from inbox.models import Assignment, Message, Turn
from inbox.privacy import stored_quotes
from inbox.privacy.stores import Rows

WIPED_STEPS = [["removed", "Its text, and what was noted about it, have been removed."]]


def clear_events(rows: Rows) -> None:
    """Remove their text, files and names, and their lines in pages that may be newer or still in use."""
    ids = list(rows.values_list("pk", flat=True))
    events.wipe(ids)
    rows.update(sender_name="")
    stored_quotes.remove_lines(stored_quotes.pages_with(*ids), ids)


def clear_messages(rows: Rows) -> None:
    """Remove people's words and names from these messages.

    The key, the sender's ID and the chat stay, because they tell a redelivery from a new message.
    """
    messages = list(rows)
    for message in messages:
        if message.facts_data:
            message.facts_data = values.dump(_nameless(message.facts))
        message.reason = Reason(message.reason_code).sentence()
        if message.judge_usage:  # A server's error may quote what it was sent.
            message.judge_usage.pop("fallbacks", None)
    Message.objects.bulk_update(messages, ["facts_data", "reason", "judge_usage"])
    rows.update(steps=WIPED_STEPS, findings=None, terms_data=None, error="")


def _nameless(facts: Facts) -> Facts:
    room = facts.room
    if room and room.kind == "dm":  # It is titled with the sender's name.
        room = dataclasses.replace(room, title=None)
    root = facts.thread_root
    return dataclasses.replace(
        facts,
        room=room,
        sender=ChannelSender(is_bot=facts.sender.is_bot),
        sender_chat=_id_only(facts.sender_chat),
        thread_root=root and dataclasses.replace(root, sender_chat=_id_only(root.sender_chat)),
    )


def _id_only(chat: ChannelSenderChat | None) -> ChannelSenderChat | None:
    """Drop the name of a chat that somebody posted as. It stands in for their own."""
    return chat and ChannelSenderChat(chat.id)


def _bare_terms(row: Turn | Assignment) -> Any:
    """Return the terms without what a chat policy attached, which may quote the message.

    The role stays, for the Session's next Turn.
    """
    terms = values.load(Terms, row.terms_data)
    return values.dump(dataclasses.replace(terms, steer="", tool_context={}, attach=()))


def clear_turns(rows: Rows) -> None:
    turns = list(rows)
    for turn in turns:
        turn.inputs = {**turn.inputs, "wiped": True}
        turn.terms_data = _bare_terms(turn)
    Turn.objects.bulk_update(turns, ["inputs", "terms_data"])
    rows.update(
        text="", searches=None, citations=None, asides=[], contexts={}, saved=None, error="", fallbacks=None
    )


def clear_questions(rows: Rows) -> None:
    """Remove each question's text and answer. Who answered stays, as an erasure finds the Turn by that."""
    for question in rows:
        question.ask_data = values.dump(Ask(""))
        question.answer = question.answer and {"participant": question.answer["participant"]}
        question.save(update_fields=["ask_data", "answer"])


def clear_assignments(rows: Rows) -> None:
    for assignment in rows:
        assignment.title, assignment.terms_data = "", _bare_terms(assignment)
        assignment.save(update_fields=["title", "terms_data"])
