"""Asking the chat, reading the answer, and closing a question exactly once."""

import itertools
import re
import uuid
from datetime import datetime

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from astrabox.common import values
from astrabox.seams.agent_runtime import Answer, Ask
from astrabox.seams.channel import ChannelChoice, ChannelInteraction
from astrabox.work.leases import after
from deployments.models import Deployment
from inbox import tasks
from inbox.models import Channel, Conversation, OutputEvent, Question, SourceEvent, Turn
from inbox.turns import output, queries
from inbox.turns.guard import requesters

_ACTION = re.compile(r"q:([0-9a-f]{32}):([0-9]{1,3})")
_NUMBERS = re.compile(r"\d{1,9}(?:[\s,]+\d{1,9})*[.)]?")
_NUMBER = re.compile(r"\d{1,9}")
_WHOLE_NUMBER = re.compile(r"(?<!\d)(?<!\B-)(?<!\d[.,])\d{1,9}(?![.,]?\d)")
"""One that is no part of 1.5, 1,000 or -1."""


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


def asked_by_others(deployment: Deployment, chat: str, topic: str, *, since: datetime) -> list[Question]:
    """Return the questions that other Deployments in the same group have had open at any time `since`.

    They may belong to other Teams, since each Deployment hears what is typed there.
    """
    same_place = Conversation.objects.filter(
        deployment__in=Deployment.objects.filter(scene=deployment.scene, enabled=True).exclude(
            pk=deployment.pk
        ),
        key=topic,
        channel__key=chat,
        channel__kind=Channel.Kind.GROUP,
    )
    if not (deployment.provider_installed and deployment.provider.describe().chat_ids):
        # This adapter's chat IDs may be mere names, which two unrelated Deployments can both use.
        same_place = same_place.filter(channel__deployment=None)
    turns = Turn.objects.filter(conversation__in=same_place)
    here = Q(turn__in=turns) | Q(turn__conversation=None, turn__session__in=turns.values("session"))
    was_open = Q(expires_at__gt=timezone.now()) | Q(closed_at__gte=since)
    return list(Question.objects.filter(here, was_open).select_related("deployment", "answer_event"))


def numbers_of(ask: Ask) -> range:
    """The numbers that the options are shown with.

    They start at 1, unless one would also be read in another option's label. Then they start at 11, or 21.
    """
    in_labels = _numbers_in_labels(ask)
    numberings = (range(first, first + len(ask.options)) for first in itertools.count(1, 10))
    return next(
        numbers
        for numbers in numberings
        if all(in_labels.get(number, {index}) == {index} for index, number in enumerate(numbers))
    )


def _numbers_in_labels(ask: Ask) -> dict[int, set[int]]:
    """Map each number that is written in a label to the indexes of the options that have it."""
    found: dict[int, set[int]] = {}
    for index, option in enumerate(ask.options):
        for number in _NUMBER.findall(option.label):
            found.setdefault(int(number), set()).add(index)
    return found


def interaction_of(question: Question) -> ChannelInteraction:
    ask = question.ask
    # One press cannot say that a selection is complete, so several choices are given by number.
    choices = tuple(
        ChannelChoice(
            number,
            option.label,
            option.description,
            None if ask.multi_select else f"q:{question.uid.hex}:{place}",
        )
        for place, (number, option) in enumerate(zip(numbers_of(ask), ask.options, strict=True), 1)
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
        for number, option in zip(numbers_of(ask), ask.options, strict=True)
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
    question = Question.objects.filter(deployment=deployment, uid=uuid.UUID(match[1])).first()
    numbers = dict(enumerate(numbers_of(question.ask), 1)) if question else {}
    return question, str(numbers.get(int(match[2]), ""))


def is_numbers(text: str) -> bool:
    """Whether `text` is one list of numbers. What follows an empty line is the sender's own words."""
    return _NUMBERS.fullmatch(text) is not None and "\n\n" not in text


def picks_by_number(ask: Ask, text: str) -> bool:
    """Whether `text` starts with a number and picks an option, which answers without quoting the question."""
    answer = read_answer(ask, text, "") if text[:1].isdecimal() else None
    return bool(answer and answer.selected)


def counts_from_one(ask: Ask, text: str) -> bool:
    """Whether `text` is an option's place in the list, which may not be the number that it is shown with."""
    return not ask.free_text and text in map(str, range(1, len(ask.options) + 1))


def read_answer(ask: Ask, text: str, participant: str) -> Answer | None:
    """Read `text` as an option's label, as option numbers or as free text.

    Where several choices and free text are both allowed, a first line of numbers may have words under it.
    Returns None if the question allows none.
    """
    if named := [option.label for option in ask.options if option.label.casefold() == text.casefold()]:
        return Answer(participant, (named[0],))
    if chosen := _chosen_by_number(ask, text):
        return Answer(participant, chosen)
    first_line, _, words = text.partition("\n")
    if ask.multi_select and ask.free_text and (chosen := _chosen_by_number(ask, first_line.strip())):
        return Answer(participant, chosen, words.strip())
    return Answer(participant, text=text) if text and (ask.free_text or not ask.options) else None


def _chosen_by_number(ask: Ask, text: str) -> tuple[str, ...]:
    """Return the labels that `text` picks, by an option's number or a whole number in one label alone."""
    if not is_numbers(text):
        return ()
    whole = {int(number) for option in ask.options for number in _WHOLE_NUMBER.findall(option.label)}
    in_labels = _numbers_in_labels(ask)
    indexes = {number: min(in_labels[number]) for number in whole if len(in_labels[number]) == 1}
    indexes |= {number: index for index, number in enumerate(numbers_of(ask))}
    typed = [int(number) for number in _NUMBER.findall(text)]
    if not set(typed) <= set(indexes):
        return ()
    labels = tuple(dict.fromkeys(ask.options[indexes[number]].label for number in typed))
    return labels if ask.multi_select or len(labels) == 1 else ()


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
