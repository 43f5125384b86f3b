"""An Agent's saved answers, as a shelf that is ranked together with its documents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from deployments.knowledge import words
from deployments.knowledge.index import Vectors
from deployments.knowledge.ranking import Match, rank
from deployments.knowledge.results import Hit
from deployments.knowledge.shelves import Shelf, SmallShelf
from deployments.models import Agent, SavedAnswer

# Enough to lead a document that matches about as well, and too little to lead one that matches far better.
_PRIORITY = 1.3
_SHARED_WORDS = 0.5

_vectors: defaultdict[UUID, dict[int, Vectors]] = defaultdict(dict)


class AnswerShelf(SmallShelf):
    """Its vectors are kept in no file, so an erased answer leaves nothing on disk."""

    def __init__(self, agent_id: UUID, answers: list[SavedAnswer]) -> None:
        texts = [(each.question, each.answer) for each in answers]
        super().__init__(f"answers of {agent_id}", list(map(_hit, answers)), texts, _PRIORITY)
        self._vectors = _vectors[agent_id]
        self.questions = [each.question for each in answers]

    def _known_vectors(self) -> dict[int, Vectors]:
        return self._vectors.copy()

    def _keep_vectors(self, digests: list[int], vectors: Vectors) -> None:
        # Copies, as one row would keep its whole array in memory.
        self._vectors.update(zip(digests, (row.copy() for row in vectors), strict=True))

    def _drop_vectors(self) -> None:
        self._vectors.clear()


def shelves_of(agent: Agent, channel_id: int | None) -> list[Shelf]:
    """The shelf of the answers that may be given in this Channel, if there are any."""
    searched = SavedAnswer.objects.filter(agent=agent).searched_in(channel_id)
    versions = frozenset(searched.values_list("pk", "changed_at"))
    return [_shelf(agent.pk, versions)] if versions else []


def corrections_first(shelves: Sequence[Shelf], matches: list[Match], question: str) -> list[Match]:
    """Put the best saved answer ahead of the best passage, if that is the passage which it corrects.

    The passage is longer, so it has more of the words in which the same question may be asked.
    """
    answers = shelves[0]
    best = next((match for match in matches if match.index == 0), None)
    if not isinstance(answers, AnswerShelf) or best is None or best is matches[0]:
        return matches
    saved_question, leader = answers.questions[best.key], matches[0]
    if not _is_reworded(saved_question, question):
        return matches
    corrected = rank([shelf.index() for shelf in shelves[1:]], saved_question, limit=1).matches
    if [(match.index + 1, match.key) for match in corrected] != [(leader.index, leader.key)]:
        return matches
    return [replace(best, score=leader.score), *(match for match in matches if match is not best)]


def _is_reworded(one: str, other: str) -> bool:
    """Whether the shorter question has enough of its words in the longer. One of two is only a subject."""
    shorter, longer = sorted((set(words.asked(one)), set(words.asked(other))), key=len)
    needed = min(len(shorter), max(2, _SHARED_WORDS * len(shorter)))
    return 0 < needed <= len(shorter & longer)


@lru_cache(maxsize=16)
def _shelf(agent_id: UUID, versions: frozenset[tuple[int, datetime]]) -> AnswerShelf:
    """Of several answers to one question, only the latest is searched."""
    rows = SavedAnswer.objects.filter(pk__in=[pk for pk, _ in versions]).order_by("-changed_at", "-pk")
    latest: dict[object, SavedAnswer] = {}
    for each in rows:
        latest.setdefault((*words.asked(each.question), *words.denials(each.question)) or each.pk, each)
    return AnswerShelf(agent_id, list(latest.values()))


def _hit(saved: SavedAnswer) -> Hit:
    headings = (saved.question,) if saved.question else ()
    return Hit(f"{SavedAnswer.DOCUMENT_PREFIX}{saved.pk}", "Saved answer", "", saved.answer, headings)
