"""Finding an event's text where Turns copied it, and taking it out. Writes need the Team's lock.

Prompts are rendered from SourceEvents, but a `channel_read` page and an answer are stored as they were given.
"""

import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

from django.db.models import Q, QuerySet

from inbox.models import Question, SourceEvent, StoredQuote, ToolCall

_REMOVED_ANSWER = "(This answer was removed.)"
_REMOVED_RESULT = "(This result held a message that was removed.)"


def index(call: ToolCall, event_ids: Iterable[int]) -> None:
    """Note which events a result copies. Call it in the transaction that stores the result."""
    StoredQuote.objects.bulk_create(StoredQuote(event_id=pk, tool_call=call) for pk in event_ids)


def quoting(events: Collection[int] | QuerySet[SourceEvent]) -> Q:
    """Choose the ToolCalls that returned any of the events."""
    return Q(pk__in=StoredQuote.objects.filter(event__in=events).values("tool_call"))


def pages_with(*event_ids: int) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(quoting(event_ids))


def remove_lines(calls: QuerySet[ToolCall], event_ids: Collection[int]) -> None:
    """Take the events out of `channel_read` pages and leave the other lines. Any other result goes whole."""

    def without_them(page: dict[str, Any]) -> dict[str, Any]:
        return {**page, "messages": [line for line in page["messages"] if line["id"] not in event_ids]}

    _rewrite(calls.filter(name="channel_read"), without_them)
    calls.exclude(name="channel_read").exclude(result="").update(result=_REMOVED_RESULT)


def remove_answers(questions: QuerySet[Question]) -> None:
    """Take typed answers out of their Questions, and out of the results of `ask_user`."""
    for question in questions:
        question.answer = {**question.answer, "text": _REMOVED_ANSWER}
        question.save(update_fields=["answer"])
        _remove_from_interview(question)


def _remove_from_interview(question: Question) -> None:
    call_id, _, number = question.key.rpartition("#")

    def without_it(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
        answers[int(number) - 1]["answer"] = _REMOVED_ANSWER
        return answers

    _rewrite(ToolCall.objects.filter(turn=question.turn_id, name="ask_user", call_id=call_id), without_it)


def _rewrite(calls: QuerySet[ToolCall], edit: Callable[[Any], Any]) -> None:
    for call in calls.exclude(result=""):
        try:
            call.result = json.dumps(edit(json.loads(call.result)), ensure_ascii=False)
        except json.JSONDecodeError:  # A long result is stored cut.
            call.result = _REMOVED_RESULT
        call.save(update_fields=["result"])
