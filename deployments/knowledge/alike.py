"""Telling whether two questions ask the same. docs/learning.md gives the method and its figures."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from astrabox.common.redaction import describe_error
from deployments.knowledge import embedding
from deployments.knowledge.embedding import Embedder, EmbeddingError
from deployments.knowledge.index import Vectors
from deployments.knowledge.wording import Spelling, Wording

logger = logging.getLogger(__name__)

_SHARED_WORDS = 0.6
_SAME_MEANING = 0.64
# Shared words raise a cosine whether or not the rest differs: "ship to Canada" and "ship to Australia".
_MORE_FOR_SHARED_WORDS = 0.2
_VECTORS_KEPT = 5000

_recent: dict[int, Vectors] = {}


def likeness(one: Wording, other: Wording, cosine: float | None) -> float | None:
    """How alike two questions are, up to 1, or None unless they ask the same.

    `cosine` is that of their `centred` vectors, if they have any.
    """
    shared = one.shared(other)
    if cosine is None:
        is_same = shared >= _SHARED_WORDS
    else:
        only_adds_words = one.words <= other.words or other.words <= one.words
        is_same = cosine >= _SAME_MEANING + _MORE_FOR_SHARED_WORDS * shared or (
            only_adds_words and shared >= _SHARED_WORDS
        )
    return min(max(cosine or 0, shared), 1) if is_same and not one.contradicts(other) else None


def centred(vectors: Vectors, unrelated: Vectors) -> Vectors:
    """Unit vectors without what the model gives to every text, so that one threshold suits most models."""
    own = vectors - unrelated
    return np.asarray(own / np.maximum(np.linalg.norm(own, axis=-1, keepdims=True), 1e-9), np.float32)


def grouped(questions: Sequence[str]) -> list[list[int]]:
    """Group the questions' positions. Each joins the group whose first question is most like it."""
    spelling = Spelling(questions)
    asked = [Wording.of(each, spelling) for each in questions]
    cosines = _cosines(asked)
    groups: dict[int, list[int]] = {}
    firsts_with: defaultdict[str, list[int]] = defaultdict(list)
    for n, own in enumerate(asked):
        sharing = Counter(first for word in own.words for first in firsts_with[word])
        candidates = {first for first, count in sharing.items() if count >= _SHARED_WORDS * len(own.words)}
        candidates |= groups.keys() & np.flatnonzero(cosines[n] >= _SAME_MEANING).tolist()
        alike = {
            first: found
            for first in sorted(candidates)
            if (found := likeness(own, asked[first], None if np.isnan(c := cosines[n, first]) else c))
        }
        first = max(alike, key=alike.__getitem__, default=n)
        groups.setdefault(first, []).append(n)
        for word in own.words if first == n else ():
            firsts_with[word].append(n)
    return list(groups.values())


def _cosines(asked: Sequence[Wording]) -> Vectors:
    """The cosine of each pair, or NaN where there is no model that understands both."""
    cosines = np.full((len(asked), len(asked)), np.nan, np.float32)
    embedder = embedding.present()
    try:
        known = [n for n, each in enumerate(asked) if embedder and embedder.understands(each.text)]
        if embedder and known:
            vectors = centred(_embedded(embedder, [asked[n].text for n in known]), embedder.unrelated)
            cosines[np.ix_(known, known)] = np.einsum("ik,jk->ij", vectors, vectors)
    except EmbeddingError as error:
        logger.warning("Questions were grouped by words alone. %s", describe_error(error))
    return cosines


def _embedded(embedder: Embedder, questions: list[str]) -> Vectors:
    digests = [embedding.digest(embedder, each) for each in questions]
    known = _recent.copy()
    new = {digest: each for digest, each in zip(digests, questions, strict=True) if digest not in known}
    known.update(zip(new, embedder.embed(list(new.values())), strict=True))
    if len(_recent) > _VECTORS_KEPT:
        _recent.clear()
    _recent.update((digest, known[digest]) for digest in digests)
    return np.array([known[digest] for digest in digests])
