"""Finding an event's text where Turns copied it, and taking it out. Writes need the Team's lock.

Prompts are rendered from SourceEvents, but a `channel_read` page and an answer are stored as they were given.
"""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet

from inbox.models import Message, Question, SourceEvent, ToolCall

_REMOVED_ANSWER = "(This answer was removed.)"
_REMOVED_RESULT = "(This result held a message that was removed.)"
_CLOCK_SKEW = timedelta(minutes=5)


def pages_with(event_id: int) -> QuerySet[ToolCall]:
    """The `channel_read` calls that returned the event. Quotes in a text are escaped, so none can match."""
    return ToolCall.objects.filter(name="channel_read", result__contains=f'{{"id": {event_id}, ')


def remove_from_pages(event: SourceEvent) -> None:
    def without_it(page: dict[str, Any]) -> dict[str, Any]:
        return {**page, "messages": [line for line in page["messages"] if line["id"] != event.pk]}

    # No index leads to the pages, so the search starts at the last call that is older than the event.
    older = ToolCall.objects.filter(started_at__lt=event.created_at - _CLOCK_SKEW).order_by("-id")
    for call in pages_with(event.pk).filter(pk__gt=older.values_list("pk", flat=True).first() or 0):
        _rewrite(call, without_it)


def remove_answer(message: Message) -> None:
    """A chosen option stands: its label is the Agent's own text, and a tool may have run on it."""
    theirs = Q(deployment=message.deployment_id, answer__participant=message.participant)
    candidates = Question.objects.filter(theirs, closed_at__gte=message.received_at, answer__has_key="text")
    for question in candidates.select_related("turn"):
        if _answering_event(question) == message.event_id:
            question.answer = {**question.answer, "text": _REMOVED_ANSWER}
            question.save(update_fields=["answer"])
            _remove_from_interview(question)


def _answering_event(question: Question) -> int | None:
    """A Turn has one aside for each of its questions, in the same order."""
    position = question.turn.questions.filter(pk__lt=question.pk).count()
    asides = question.turn.asides
    return asides[position].get("answer") if position < len(asides) else None


def _remove_from_interview(question: Question) -> None:
    call_id, _, number = question.key.rpartition("#")

    def without_it(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
        answers[int(number) - 1]["answer"] = _REMOVED_ANSWER
        return answers

    for call in question.turn.tool_calls.filter(name="ask_user", call_id=call_id):
        _rewrite(call, without_it)


def _rewrite(call: ToolCall, edit: Callable[[Any], Any]) -> None:
    try:
        call.result = json.dumps(edit(json.loads(call.result)), ensure_ascii=False)
    except json.JSONDecodeError:  # A long result is stored cut.
        call.result = _REMOVED_RESULT
    call.save(update_fields=["result"])
