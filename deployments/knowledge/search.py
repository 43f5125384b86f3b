"""The one search over an Agent's saved answers, knowledge bases, notes and manual.

It blocks, reads the database and may call an embedding endpoint. Call it from a thread, outside any lock.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from django.conf import settings

from astrabox.common.redaction import describe_error
from deployments.knowledge import embedding
from deployments.knowledge.embedding import Embedder, EmbeddingError
from deployments.knowledge.results import Found, Hit
from deployments.models import Agent, KnowledgeBase, Role

if TYPE_CHECKING:
    from deployments.knowledge.ranking import Meaning
    from deployments.knowledge.shelves import Shelf, TextShelf

__all__ = ["Found", "Hit", "base_ids", "has_knowledge", "meaning_of", "prepare", "search", "search_base"]

logger = logging.getLogger(__name__)

RESULTS = 10

_QUESTION_CHARS = 4000
_TRIES = 3


def base_ids(agent: Agent, role: Role | None = None) -> list[int]:
    """The Agent's knowledge bases, as narrowed by the role."""
    return [pk for pk in agent.knowledge if role is None or role.knowledge is None or pk in role.knowledge]


def has_knowledge(agent: Agent, role: Role | None = None) -> bool:
    """Whether there are documents, notes or the manual to search. It costs no statement."""
    return bool(agent.notes.strip() or agent.knows_manual or base_ids(agent, role))


def search(
    agent: Agent,
    question: str,
    history: Sequence[str] = (),
    *,
    role: Role | None = None,
    channel_id: int | None = None,
    limit: int = RESULTS,
) -> Found:
    """Find the passages of the Agent's knowledge that best answer a question.

    `history` is the conversation so far, oldest first, with the asker and the Agent taking turns. Only the
    asker's previous message is used: the last text but one, or the only one. With the `channel_id` of a DM,
    the answers that were saved there are searched too.
    """
    if not (has_knowledge(agent, role) or agent.has_answers):
        return Found()
    from deployments.knowledge import saved

    question, earlier = question[:_QUESTION_CHARS], history[-2:][0][:_QUESTION_CHARS] if history else ""
    answers = saved.answers_of(agent, channel_id) if agent.has_answers else None
    each = _search_each(
        agent, base_ids(agent, role), answers.shelves if answers else [], question, earlier, limit
    )
    each.sort(key=lambda found: found.confidence < agent.min_confidence)  # The first that answers leads.
    found = replace(each[0], hits=tuple(hit for found in each for hit in found.hits)) if each else Found()
    if answers:
        found = answers.added_to(found, question)
    answerable = bool(found.hits) and found.confidence >= agent.min_confidence
    return replace(found, hits=found.hits[:limit], answerable=answerable)


def search_base(base: KnowledgeBase, question: str, *, limit: int = RESULTS) -> Found:
    """Search one base as an Agent with the default settings and no other knowledge would."""
    return search(Agent(knowledge=[base.pk]), question, limit=limit)


def prepare(agent: Agent) -> None:
    """Embed the Agent's notes and manual now, if a model is present. A search leaves that to a thread."""
    if embedder := embedding.present():
        for shelf in _notes(agent) + _manual(agent):
            shelf.embed(embedder)


def meaning_of(embedder: Embedder, question: str, earlier: str = "") -> "Meaning":
    """A question's vectors, for `ranking.rank`. Raises `EmbeddingError`."""
    from deployments.knowledge.ranking import Meaning

    texts = [question, earlier] if earlier.strip() else [question]
    vectors = embedder.embed(texts, timeout=settings.EMBEDDING_TIMEOUT_SECONDS)
    return Meaning(vectors[0], vectors[1] if len(texts) > 1 else None, embedder.unrelated)


def _notes(agent: Agent) -> list["TextShelf"]:
    from deployments.knowledge import shelves

    notes = [shelves.notes(agent.pk, agent.notes)] if agent.notes.strip() else []
    return [shelf for shelf in notes if shelf.index().size]


def _manual(agent: Agent) -> list["TextShelf"]:
    from deployments.knowledge import shelves

    return list(shelves.manual()) if agent.knows_manual else []


def _search_each(
    agent: Agent, ids: list[int], answers: Sequence["Shelf"], question: str, earlier: str, limit: int
) -> list[Found]:
    """Search the team's own answers and documents, then the manual.

    They are ranked apart, so that the manual does not skew which words count as rare. So are shelves with
    and without vectors, whose scores cannot be mixed.
    """
    from deployments.knowledge.shelves import BaseShelf

    for _ in range(_TRIES):  # A base may switch to a new version between the ranking and reading the hits.
        bases = KnowledgeBase.objects.filter(pk__in=ids, passage_count__gt=0).order_by("pk") if ids else ()
        own: list[Shelf] = [*answers, *map(BaseShelf, bases), *_notes(agent)]
        manual: list[Shelf] = [*_manual(agent)]
        embedded, meaning = _embedded(own + manual, question, earlier)
        ranked = [
            _ranked(group, meaning if has_vectors else None, question, earlier, limit)
            for shelves in (own, manual)
            for has_vectors in (True, False)
            if (group := [shelf for shelf in shelves if (shelf in embedded) == has_vectors])
        ]
        if all(is_whole for _, is_whole in ranked):
            break
    return [found for found, _ in ranked if found.hits]


def _embedded(shelves: list["Shelf"], question: str, earlier: str) -> tuple[list["Shelf"], "Meaning | None"]:
    """The shelves that can be searched by meaning, and the question's vectors if there are any such."""
    embedder = embedding.configured()
    try:
        ready = [shelf for shelf in shelves if embedder and shelf.has_vectors(embedder)]
        if embedder and ready and question.strip() and embedder.understands(question):
            meaning = meaning_of(embedder, question, earlier)
            sizes = {len(meaning.question), len(meaning.unrelated)}
            return [shelf for shelf in ready if {shelf.index().dimensions} == sizes], meaning
    except EmbeddingError as error:
        logger.warning("A search went by words alone. %s", describe_error(error))
    return [], None


def _ranked(
    shelves: list["Shelf"], meaning: "Meaning | None", question: str, earlier: str, limit: int
) -> tuple[Found, bool]:
    """What these shelves hold, and whether every match could still be read."""
    from deployments.knowledge.ranking import rank

    ranking = rank([shelf.index() for shelf in shelves], question, earlier, meaning, limit)
    matches = ranking.matches
    stored = [
        shelf.hits([match.key for match in matches if match.index == n]) for n, shelf in enumerate(shelves)
    ]
    hits = tuple(
        replace(hit, score=match.score) for match in matches if (hit := stored[match.index].get(match.key))
    )
    return Found(hits, ranking.confidence, by_meaning=meaning is not None), len(hits) == len(matches)
