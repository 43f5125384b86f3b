"""Grouping questions that mean the same. docs/learning.md gives the method."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from astrabox.common.redaction import describe_error
from deployments.knowledge import embedding, words
from deployments.knowledge.embedding import Embedder, EmbeddingError
from deployments.knowledge.index import Vectors

logger = logging.getLogger(__name__)

_SHARED_WORDS = 0.65
_SAME_MEANING = 0.8
_VECTORS_KEPT = 5000

_recent: dict[int, Vectors] = {}


def grouped(questions: Sequence[str]) -> list[list[int]]:
    """Group the questions' positions. Each joins the first group whose first question is like it."""
    asked = [frozenset(words.asked(each)) or frozenset([each.casefold()]) for each in questions]
    close = _close_in_meaning(questions)
    groups: dict[int, list[int]] = {}
    for n, own in enumerate(asked):
        alike = (first for first in groups if close[n, first] or _share(own, asked[first]) >= _SHARED_WORDS)
        groups.setdefault(next(alike, n), []).append(n)
    return list(groups.values())


def _share(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)


def _close_in_meaning(questions: Sequence[str]) -> NDArray[np.bool_]:
    """Which pairs the embedding model finds alike. Without a model, no pair is."""
    close = np.zeros((len(questions), len(questions)), bool)
    embedder = embedding.present()
    try:
        known = [n for n, each in enumerate(questions) if embedder and embedder.understands(each)]
        if embedder and known:
            vectors = _centred(embedder, [questions[n] for n in known])
            close[np.ix_(known, known)] = np.einsum("ik,jk->ij", vectors, vectors) >= _SAME_MEANING
    except EmbeddingError as error:
        logger.warning("Questions were grouped by words alone. %s", describe_error(error))
    return close


def _centred(embedder: Embedder, questions: list[str]) -> Vectors:
    """Unit vectors without what this model gives to every text, so that one threshold suits most models."""
    digests = [embedding.digest(embedder, each) for each in questions]
    known = _recent.copy()
    new = {digest: each for digest, each in zip(digests, questions, strict=True) if digest not in known}
    known.update(zip(new, embedder.embed(list(new.values())), strict=True))
    if len(_recent) > _VECTORS_KEPT:
        _recent.clear()
    _recent.update((digest, known[digest]) for digest in digests)
    vectors = np.array([known[digest] for digest in digests]) - embedder.unrelated
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), np.float32)
