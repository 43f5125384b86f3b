"""The one search over an Agent's knowledge bases, notes and manual.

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
    """Whether there is anything to search. It costs no statement."""
    return bool(agent.notes.strip() or agent.knows_manual or base_ids(agent, role))


def search(
    agent: Agent,
    question: str,
    history: Sequence[str] = (),
    *,
    role: Role | None = None,
    limit: int = RESULTS,
) -> Found:
    """`history` is the conversation so far, oldest first, with the asker and the Agent taking turns.

    Only the asker's previous message is used: the last text but one, or the only one.
    """
    if not has_knowledge(agent, role):
        return Found()
    earlier = history[-2:][0] if history else ""
    found = _search(base_ids(agent, role), _text_shelves(agent), question, earlier, limit)
    return replace(found, answerable=bool(found.hits) and found.confidence >= agent.min_confidence)


def search_base(base: KnowledgeBase, question: str, *, limit: int = RESULTS) -> Found:
    """Search one base as an Agent with the default settings and no other knowledge would."""
    return search(Agent(knowledge=[base.pk]), question, limit=limit)


def prepare(agent: Agent) -> None:
    """Embed the Agent's notes and manual now, if a model is present. A search leaves that to a thread."""
    if embedder := embedding.present():
        for shelf in _text_shelves(agent):
            shelf.embed(embedder)


def meaning_of(embedder: Embedder, question: str, earlier: str = "") -> "Meaning":
    """A question's vectors, for `ranking.rank`. Raises `EmbeddingError`."""
    from deployments.knowledge.ranking import Meaning

    texts = [question, earlier] if earlier.strip() else [question]
    vectors = embedder.embed(texts, timeout=settings.EMBEDDING_TIMEOUT_SECONDS)
    return Meaning(vectors[0], vectors[1] if len(texts) > 1 else None, embedder.unrelated)


def _text_shelves(agent: Agent) -> list["TextShelf"]:
    from deployments.knowledge import shelves

    notes = [shelves.notes(agent.pk, agent.notes)] if agent.notes.strip() else []
    return [
        shelf for shelf in (*notes, *(shelves.manual() if agent.knows_manual else ())) if shelf.index().size
    ]


def _search(ids: list[int], texts: Sequence["Shelf"], question: str, earlier: str, limit: int) -> Found:
    from deployments.knowledge.shelves import BaseShelf

    question, earlier = question[:_QUESTION_CHARS], earlier[:_QUESTION_CHARS]
    for _ in range(_TRIES):  # A base may switch to a new version between the ranking and reading the hits.
        bases = KnowledgeBase.objects.filter(pk__in=ids, passage_count__gt=0).order_by("pk") if ids else ()
        groups = _groups([*map(BaseShelf, bases), *texts], question, earlier)
        ranked = [_ranked(shelves, meaning, question, earlier, limit) for shelves, meaning in groups]
        if all(is_whole for _, is_whole in ranked):
            break
    surest_first = sorted((found for found, _ in ranked), key=lambda found: -found.confidence)
    hits = tuple(hit for found in surest_first for hit in found.hits)[:limit]
    return replace(surest_first[0], hits=hits) if hits else Found()


def _groups(
    shelves: list["Shelf"], question: str, earlier: str
) -> list[tuple[list["Shelf"], "Meaning | None"]]:
    """The shelves that can be searched by meaning, and the rest. Their scores cannot be mixed."""
    embedder, meaning = embedding.configured(), None
    embedded: list[Shelf] = []
    try:
        ready = [shelf for shelf in shelves if embedder and shelf.has_vectors(embedder)]
        if embedder and ready and question.strip() and embedder.understands(question):
            meaning = meaning_of(embedder, question, earlier)
            sizes = {len(meaning.question), len(meaning.unrelated)}
            embedded = [shelf for shelf in ready if {shelf.index().dimensions} == sizes]
    except EmbeddingError as error:
        logger.warning("A search went by words alone. %s", describe_error(error))
    others = [shelf for shelf in shelves if shelf not in embedded]
    return [(group, vectors) for group, vectors in ((embedded, meaning), (others, None)) if group]


def _ranked(
    shelves: list["Shelf"], meaning: "Meaning | None", question: str, earlier: str, limit: int
) -> tuple[Found, bool]:
    """What these shelves hold, and whether every match could still be read."""
    from deployments.knowledge.ranking import rank

    ranking = rank([shelf.index() for shelf in shelves], question, earlier, meaning, limit)
    stored = [
        shelf.hits([match.key for match in ranking.matches if match.index == n])
        for n, shelf in enumerate(shelves)
    ]
    hits = tuple(
        replace(hit, score=match.score)
        for match in ranking.matches
        if (hit := stored[match.index].get(match.key))
    )
    return Found(hits, ranking.confidence, by_meaning=meaning is not None), len(hits) == len(ranking.matches)
