"""Storing saved answers, following their copies into Turns, and removing both. It needs the Team's lock."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.seams.agent_runtime import Reply, RuntimeFailure, Search
from deployments.models import Agent, SavedAnswer
from inbox.locks import assert_team_locked
from inbox.models import AnswerUse, ToolCall, Turn
from inbox.signals import answers_removed

REMOVED_MEANWHILE = "A saved answer that it had been given was removed."

_SEARCH_TOOL = "search_notes"
_REMOVED = "(A saved answer here has been removed.)"


def add(saved: SavedAnswer) -> None:
    """Store a new answer or suggestion."""
    assert_team_locked(saved.agent)
    require_room(saved)
    saved.save()
    if not saved.agent.has_answers:
        Agent.objects.filter(pk=saved.agent_id).update(has_answers=True)


def require_room(saved: SavedAnswer) -> None:
    """Raise an APIError if the Agent has as many answers, or as many suggestions, as it may."""
    most, kind = (
        (limits.SAVED_ANSWERS, "saved answers")
        if saved.approved
        else (limits.WAITING_SUGGESTIONS, "suggestions waiting")
    )
    if saved.agent.answers.filter(approved=saved.approved).count() >= most:
        raise APIError("TOO_MANY_ANSWERS", f"An Agent can have {most:,} {kind}. Delete some first.", 409)


def remove(rows: QuerySet[SavedAnswer]) -> None:
    """Delete answers, and their copies among the passages that Turns were given."""
    _change_copies(rows, text=_REMOVED, headings=[])
    rows.delete()


def remove_questions(rows: QuerySet[SavedAnswer]) -> None:
    """Remove only the askers' words. Such an answer is still found by its own."""
    _change_copies(rows, headings=[])
    rows.update(question="", changed_at=timezone.now())


def note_copies(turn: Turn, searches: Iterable[Search]) -> None:
    """Record which saved answers are among the passages that are to be stored on the Turn.

    A search runs outside the lock, so this raises a RuntimeFailure if one has been removed since.
    """
    passages = (passage for search in searches for passage in search.passages)
    given = {pk: each for each in passages if (pk := SavedAnswer.id_in(each.document, each.knowledge_base))}
    questions = dict(SavedAnswer.objects.filter(pk__in=given).values_list("pk", "question")) if given else {}
    if any(pk not in questions or (each.headings and not questions[pk]) for pk, each in given.items()):
        raise RuntimeFailure(REMOVED_MEANWHILE)
    AnswerUse.objects.bulk_create([AnswerUse(turn=turn, answer_id=pk) for pk in given], ignore_conflicts=True)


def count_uses(turn: Turn, reply: Reply) -> None:
    """Count the saved answers that a reply rests on, and note whose words they are."""
    if not (turn.searches and reply.text) or reply.no_answer:
        return
    used = {pk for passage in _relied_on(turn, reply) if (pk := _id_of(passage))}
    for pk, author in SavedAnswer.objects.filter(pk__in=used).values_list("pk", "author") if used else ():
        SavedAnswer.objects.filter(pk=pk).update(uses=F("uses") + 1)
        turn.answer_uses.filter(answer_id=pk).update(author=author)


def _relied_on(turn: Turn, reply: Reply) -> Iterator[dict[str, Any]]:
    """The passages that the reply cites or, if it cites none, the best of each search that had an answer."""
    cited = {citation.document for citation in reply.citations}
    for search in turn.searches:
        if cited:
            yield from (passage for passage in search["passages"] if passage["document"] in cited)
        elif search["answerable"]:
            yield from search["passages"][:1]


def _change_copies(rows: QuerySet[SavedAnswer], **changes: Any) -> None:
    ids = set(rows.values_list("pk", flat=True))
    given = AnswerUse.objects.filter(answer_id__in=ids).values("turn")
    for turn in Turn.objects.filter(pk__in=given, searches__isnull=False).only("searches").iterator():
        for search in turn.searches:
            search["passages"] = [
                each | changes if _id_of(each) in ids else each for each in search["passages"]
            ]
        Turn.objects.filter(pk=turn.pk).update(searches=turn.searches)
    ToolCall.objects.filter(turn__in=given, name=_SEARCH_TOOL).exclude(result="").update(result=_REMOVED)
    answers_removed.send(SavedAnswer, turns=Turn.objects.filter(pk__in=given))


def _id_of(passage: dict[str, Any]) -> int | None:
    return SavedAnswer.id_in(passage["document"], passage["knowledge_base"])
