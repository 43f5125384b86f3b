"""Scoring the search on questions whose answers are known."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from pydantic import BaseModel, ValidationError

from astrabox.common.files import read_bytes
from astrabox.common.payloads import problems_by_path, storable, summarise
from astrabox.common.utils.errors import APIError
from deployments.knowledge import convert, search
from deployments.models import Agent


class Question(BaseModel):
    question: str
    documents: list[str]
    """The documents that answer it. Empty if none does."""
    history: list[str] = []


def read_questions(path: Path) -> list[Question]:
    lines = convert.decode(read_bytes(path)).split("\n")
    questions = []
    for number, line in enumerate(lines, 1):
        try:
            questions += [Question.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            problems = summarise(problems_by_path(error))
            raise APIError("INVALID_REQUEST", f"Line {number} of {path}: {problems}") from None
    if not questions:
        raise APIError("INVALID_REQUEST", f"{path} holds no questions.")
    return questions


def evaluate(agent: Agent, questions: Sequence[Question]) -> dict[str, Any]:
    """Search for each question, and score the results.

    A score is a share from 0 to 1, or None where the file has no question of that kind.
    """
    search.prepare(agent)
    asked = [
        (each, search.search(agent, storable(each.question), storable(each.history))) for each in questions
    ]
    answerable = [(_place(each, found), found.answerable) for each, found in asked if each.documents]
    answers = _share([answered for _, answered in answerable])
    declines = _share([not found.answerable for each, found in asked if not each.documents])
    return {
        "questions": len(questions),
        "unanswerable": len(questions) - len(answerable),
        "by_meaning": any(found.by_meaning for _, found in asked),
        "hit@1": _share([place == 1 for place, _ in answerable]),
        "hit@5": _share([place is not None and place <= 5 for place, _ in answerable]),
        "answers_answerable": answers,
        "declines_unanswerable": declines,
        "balanced_accuracy": None
        if answers is None or declines is None
        else round((answers + declines) / 2, 3),
        "misses": [_miss(each, found) for each, found in asked if _is_miss(each, found)],
    }


def _place(question: Question, found: search.Found) -> int | None:
    """Where the first passage of a right document stands among the results."""
    return next(
        (place for place, hit in enumerate(found.hits, 1) if hit.document in question.documents), None
    )


def _is_miss(question: Question, found: search.Found) -> bool:
    return not (found.answerable and _place(question, found) == 1) if question.documents else found.answerable


def _miss(question: Question, found: search.Found) -> dict[str, Any]:
    return {
        "question": question.question,
        "expected": question.documents,
        "found": found.hits[0].document if found.hits else None,
        "place": _place(question, found),
        "confidence": round(found.confidence, 3),
        "answerable": found.answerable,
    }


def _share(outcomes: list[bool]) -> float | None:
    return round(float(mean(outcomes)), 3) if outcomes else None
