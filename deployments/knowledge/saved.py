"""An Agent's saved answers: finding the one that was saved for a question, however that is worded."""

import logging
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from uuid import UUID

import numpy as np
from django.conf import settings

from astrabox.common.redaction import describe_error
from deployments.knowledge import alike, embedding, words
from deployments.knowledge.embedding import EmbeddingError
from deployments.knowledge.index import Vectors
from deployments.knowledge.results import Found, Hit
from deployments.knowledge.shelves import SmallShelf
from deployments.knowledge.wording import Spelling, Wording
from deployments.models import Agent, SavedAnswer

logger = logging.getLogger(__name__)

# From this cosine, or this share of words, a model is shown an answer that may be for another question.
_RELATED_MEANING = 0.4
_RELATED_WORDS = 0.25

_vectors: defaultdict[UUID, dict[int, Vectors]] = defaultdict(dict)


class _AnswerShelf(SmallShelf):
    """Saved answers to search. Their vectors are kept in no file, so an erased one leaves nothing on disk."""

    def __init__(self, name: str, agent_id: UUID, hits: list[Hit], texts: list[str]) -> None:
        super().__init__(f"{name} of {agent_id}", hits, [("", text) for text in texts], priority=1)
        self._vectors = _vectors[agent_id]

    def _known_vectors(self) -> dict[int, Vectors]:
        return self._vectors.copy()

    def _keep_vectors(self, digests: list[int], vectors: Vectors) -> None:
        # Copies, as one row would keep its whole array in memory.
        self._vectors.update(zip(digests, (row.copy() for row in vectors), strict=True))

    def _drop_vectors(self) -> None:
        self._vectors.clear()


class Answers:
    """The answers that may be given in one Channel, newest first."""

    def __init__(self, agent_id: UUID, answers: list[SavedAnswer]) -> None:
        asked = [each for each in answers if each.question]
        self._hits = list(map(_hit, asked))
        self._wordings = [Wording.of(each.question) for each in asked]
        self._spelling = Spelling(each.text for each in self._wordings)
        self._questions = _AnswerShelf("questions", agent_id, self._hits, [w.text for w in self._wordings])
        bare = [_hit(each) for each in answers if not each.question]
        self.shelves = [_AnswerShelf("answers", agent_id, bare, [hit.text for hit in bare])] if bare else []
        """Those whose question has been removed, which are searched like documents."""

    def added_to(self, found: Found, question: str) -> Found:
        """Put first the answer that was saved for this question.

        Failing that, put second one for a related question: a model can judge it, and `faq` never posts it.
        """
        if not self._hits:
            return found
        asked = Wording.of(question, self._spelling)
        cosines = self._cosines(asked)
        if cosines:
            same = [alike.likeness(asked, *each) or 0 for each in zip(self._wordings, cosines, strict=True)]
        else:
            same = _same_by_words(asked, self._wordings, found)
        if any(same):
            hits = (replace(self._hits[int(np.argmax(same))], score=1), *found.hits)
            return Found(hits, (1 + max(same)) / 2, by_meaning=found.by_meaning or bool(cosines))
        nearness = cosines or list(map(asked.shared, self._wordings))
        if max(nearness) < (_RELATED_MEANING if cosines else _RELATED_WORDS) or not found.hits:
            return found
        first, *rest = found.hits
        hit = replace(self._hits[int(np.argmax(nearness))], score=rest[0].score if rest else 0)
        return replace(found, hits=(first, hit, *rest))

    def _cosines(self, asked: Wording) -> list[float]:
        """Its cosine with each saved question, or none if it must go by words."""
        embedder = embedding.present()
        try:
            if embedder and self._questions.has_vectors(embedder) and embedder.understands(asked.text):
                (own,) = embedder.embed([asked.text], timeout=settings.EMBEDDING_TIMEOUT_SECONDS)
                saved, unrelated = self._questions.index().vectors, embedder.unrelated
                if saved is not None and saved.shape[1] == len(own) == len(unrelated):
                    centred = alike.centred(saved, unrelated), alike.centred(own, unrelated)
                    return list(map(float, np.einsum("ij,j->i", *centred)))
        except EmbeddingError as error:
            logger.warning("Saved answers were matched by words alone. %s", describe_error(error))
        return []


def _same_by_words(asked: Wording, saved: list[Wording], found: Found) -> list[float]:
    """The likeness of each saved question, or 0.

    Words alone cannot tell a synonym from another subject, but the documents often can: "printer password"
    is not "Wi-Fi password" if the best passage speaks of printers and not of Wi-Fi.
    """
    best = {word for hit in found.hits[:1] for word in words.indexed(" ".join([*hit.headings, hit.text]))}

    def is_told_apart(other: Wording) -> bool:
        return bool(other.words - asked.words) and (asked.words & best) > (other.words & best)

    return [0 if is_told_apart(each) else alike.likeness(asked, each, None) or 0 for each in saved]


def answers_of(agent: Agent, channel_id: int | None) -> Answers:
    searched = SavedAnswer.objects.filter(agent=agent).searched_in(channel_id)
    return _answers(agent.pk, frozenset(searched.values_list("pk", "changed_at")))


@lru_cache(maxsize=16)
def _answers(agent_id: UUID, versions: frozenset[tuple[int, datetime]]) -> Answers:
    """Load the saved answers to search. Of several to one question, only the latest counts."""
    rows = SavedAnswer.objects.filter(pk__in=[pk for pk, _ in versions]).order_by("-changed_at", "-pk")
    latest: dict[object, SavedAnswer] = {}
    for each in rows:
        latest.setdefault(Wording.of(each.question) if each.question else each.pk, each)
    return Answers(agent_id, list(latest.values()))


def _hit(saved: SavedAnswer) -> Hit:
    headings = (saved.question,) if saved.question else ()
    return Hit(f"{SavedAnswer.DOCUMENT_PREFIX}{saved.pk}", "Saved answer", "", saved.answer, headings)
