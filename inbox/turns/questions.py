"""Asking the chat, reading the answer, and closing a question exactly once."""

import re
import uuid

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.agent_runtime import Answer, Ask
from astrabox.seams.channel import ChannelChoice, ChannelInteraction
from astrabox.work.leases import after
from deployments.models import Deployment
from inbox import tasks
from inbox.models import Conversation, OutputEvent, Question, SourceEvent, Turn
from inbox.turns import output, queries
from inbox.turns.guard import requesters

_ACTION = re.compile(r"q:([0-9a-f]{32}):([0-9]{1,3})")
_NUMBERS = re.compile(r"\d{1,3}(?:[\s,]+\d{1,3})*[.)]?")


def open_question(deployment: Deployment, turn: Turn, key: str, ask: Ask) -> Question:
    return Question.objects.create(
        deployment=deployment,
        turn=turn,
        key=key,
        ask_data=values.dump(ask),
        asker=next(iter(requesters(turn)), None),
        expires_at=after(settings.QUESTION_SECONDS),
    )


def open_in(conversation: Conversation) -> list[Question]:
    """Return a Conversation's open questions, newest first.

    A Turn with no inbound asks in each of its Session's Conversations.
    """
    ids = queries.open_question_ids(conversation.deployment_id, timezone.now()).all()
    if not ids:
        return []
    everywhere = Q(turn__conversation=None, turn__session__in=conversation.turns.values("session"))
    return list(
        Question.objects.filter(Q(turn__conversation=conversation) | everywhere, pk__in=ids).order_by("-id")
    )


def interaction_of(question: Question) -> ChannelInteraction:
    ask = question.ask
    # One press cannot say that a selection is complete, so several choices are given by number.
    choices = tuple(
        ChannelChoice(
            number,
            option.label,
            option.description,
            None if ask.multi_select else f"q:{question.uid.hex}:{number}",
        )
        for number, option in enumerate(ask.options, 1)
    )
    return ChannelInteraction(
        interaction_id=str(question.uid),
        presentation=ask.presentation,
        title=ask.title,
        detail=ask.detail,
        choices=choices,
        multi_select=ask.multi_select,
        free_text=ask.free_text,
        position=ask.position,
        text=_as_text(ask),
    )


def _as_text(ask: Ask) -> str:
    options = [
        f"{number}. {option.label}" + (f": {option.description}" if option.description else "")
        for number, option in enumerate(ask.options, 1)
    ]
    title = f"({ask.position}) {ask.title}" if ask.position else ask.title
    return "\n\n".join(filter(None, [title, ask.detail, "\n".join(options), how_to_answer(ask)]))


def how_to_answer(ask: Ask) -> str:
    if not ask.options:
        return "Reply to this message with your answer."
    by_number = (
        "Send one or more numbers, separated by commas"
        if ask.multi_select
        else "Send the number of your choice"
    )
    return by_number + (", or reply to this message in your own words." if ask.free_text else ".")


def pressed(deployment: Deployment, action: str) -> tuple[Question | None, str]:
    """The question that a button belongs to, and the option's number as if it had been typed."""
    match = _ACTION.fullmatch(action)
    if match is None:
        return None, ""
    return Question.objects.filter(deployment=deployment, uid=uuid.UUID(match[1])).first(), match[2]


def is_numbers(text: str) -> bool:
    return _NUMBERS.fullmatch(text) is not None


def read_answer(ask: Ask, text: str, participant: str) -> Answer | None:
    """Read `text` as option numbers, an option's label or free text.

    Returns None if the question allows none.
    """
    labels = [option.label for option in ask.options]
    numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", text)))) if is_numbers(text) else []
    if (
        numbers
        and all(1 <= number <= len(labels) for number in numbers)
        and (ask.multi_select or len(numbers) == 1)
    ):
        return Answer(participant, tuple(labels[number - 1] for number in numbers))
    if named := [label for label in labels if label.casefold() == text.casefold()]:
        return Answer(participant, (named[0],))
    return Answer(participant, text=text) if text and (ask.free_text or not labels) else None


def answer(deployment: Deployment, question: Question, given: Answer, event: SourceEvent | None) -> None:
    """Record the answer and let the Turn go on, with a new reply and a new round of attempts."""
    turn = question.turn
    close(deployment, turn, Question.State.ANSWERED, given)
    Question.objects.filter(pk=question.pk).update(answer_event=event)
    if event and not event.text:
        SourceEvent.objects.filter(pk=event.pk).update(text=", ".join(given.selected))
    asides = [*turn.asides[:-1], {**turn.asides[-1], "answer": event.pk if event else None}]
    turn.release(timezone.now(), state=Turn.State.READY, attempts=0, asides=asides, response_id=uuid.uuid4())
    tasks.turns.nudge(turn.pk)


def close(deployment: Deployment, turn: Turn, state: Question.State, given: Answer | None = None) -> None:
    """Close the question that the Turn waits on, if it waits on one."""
    if turn.state != Turn.State.ASKING:
        return
    question = turn.questions.get(expires_at__isnull=False)
    question.state, question.answer = state, values.dump(given) if given else None
    question.expires_at, question.closed_at = None, timezone.now()
    question.save()
    output.append(
        deployment,
        turn,
        OutputEvent.Type.QUESTION_CLOSED,
        interaction_id=str(question.uid),
        state=state.value,
    )


def withdraw(deployment: Deployment, turn: Turn) -> None:
    """Take the open question back. What the Turn says next is a new reply."""
    close(deployment, turn, Question.State.WITHDRAWN)
    turn.write(state=Turn.State.DEFERRED, response_id=uuid.uuid4())
