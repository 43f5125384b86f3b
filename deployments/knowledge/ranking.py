"""Ranking passages for a question, and judging whether the best ones answer it.

It reads no database and loads no model. docs/knowledge.md explains the method and gives its figures.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deployments.knowledge import words
from deployments.knowledge.index import Index, Vectors

Scores = NDArray[np.floating]

# BM25's usual constants.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75

_EARLIER_WEIGHT = 0.5
_JUDGED_PASSAGES = 3
_MOST_DENIALS = 4
_CANDIDATES = 200
_REPEAT_WEIGHT = 0.7
# A collection counts as having this many more passages, all unrelated, which steadies a tiny one's figures.
_UNRELATED_PASSAGES = 20

# The evidence at which confidence is one half, and how much a collection's small vocabulary lowers that.
_ENOUGH_BY_WORDS = 0.56
_ENOUGH_BY_BOTH = 0.78
_NEW_WORD_ALLOWANCE = 0.35
_STEEPNESS = 8
# BM25 gives a word less than this share of its weight unless it is repeated or in a heading.
_IN_PASSING = 0.6
_SMALL_SHARE = 0.35


@dataclass(frozen=True)
class Meaning:
    """The vectors of a question, and of the question before it."""

    question: Vectors
    earlier: Vectors | None
    unrelated: Vectors
    """The mean vector of texts about nothing relevant. Models differ widely in how alike they find those."""


@dataclass(frozen=True)
class Match:
    index: int
    """Which of the indexes holds it."""
    key: int
    score: float
    """From 0 to 1, relative to this question's other matches."""


@dataclass(frozen=True)
class Ranking:
    matches: list[Match]
    confidence: float
    """From 0 to 1. Above one half, the best passages more likely answer the question than not."""


def rank(
    indexes: Sequence[Index],
    question: str,
    earlier: str = "",
    meaning: Meaning | None = None,
    limit: int = 10,
) -> Ranking:
    """Search the indexes as one collection. With a `meaning`, all of them must have vectors."""
    if not any(index.size for index in indexes):
        return Ranking([], 0)
    collection = _Collection(indexes)
    asked = words.asked(question) or list(filter(collection.has, words.common_phrases(question)))
    own = collection.match(asked)
    # A denial tells "does not reply" from "replies too much". Few documents repeat one, so none need to.
    denied = collection.match(words.denials(question)[:_MOST_DENIALS])
    before = collection.match([word for word in words.asked(earlier) if word not in asked])
    # However long the earlier question was, it must not outvote this one, which may change the subject.
    weight = _EARLIER_WEIGHT * (min(1, own.possible / before.possible) if asked and before.possible else 1)
    scores = (
        _scaled(own.passages + denied.passages + weight * before.passages)
        + _scaled(own.documents + denied.documents + weight * before.documents)[collection.documents]
    ) / 2
    if meaning:
        scores = (scores + collection.nearness(meaning, scores)) / 2
    scores *= collection.priorities
    best = _best(scores, max(limit, _CANDIDATES), above=-math.inf if meaning else 0)
    varied = _varied(best, scores, collection.documents)[:limit]
    matches = [Match(*collection.identify(passage), score) for passage, score in varied]
    if not (asked and matches):
        return Ranking(matches, 0)
    return Ranking(matches, _confidence(collection, own, denied, meaning, best[:_JUDGED_PASSAGES]))


@dataclass(frozen=True)
class _WordMatch:
    passages: Scores
    documents: Scores
    possible: float
    """The weight of all the words."""
    having: list[tuple[float, NDArray[np.intp]]]
    """Each word's weight, and the passages that have it, in order."""

    def covered(self, passage: int) -> float:
        """The weight of the words that this passage has at all."""
        places = ((weight, having[having.searchsorted(passage) :][:1]) for weight, having in self.having)
        return sum(weight for weight, nearest in places if passage in nearest)


class _Collection:
    """Several indexes, with their passages and documents numbered through."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self._indexes = indexes
        self._starts = np.cumsum([0, *(index.size for index in indexes)])
        self.size = int(self._starts[-1])
        firsts = np.cumsum([0, *(index.documents.max(initial=-1) + 1 for index in indexes)])
        self.documents = np.concatenate([index.documents + firsts[n] for n, index in enumerate(indexes)])
        lengths = np.concatenate([index.lengths for index in indexes])
        self.priorities = np.repeat([index.priority for index in indexes], np.diff(self._starts))
        self._damping = _damping(lengths)
        self._document_damping = _damping(np.bincount(self.documents, lengths))

    def new_word_chance(self, passage: int) -> float:
        """How likely a word on its subject is to be missing from this passage's index (Good-Turing)."""
        index = self._indexes[self._locate(passage)[0]]
        return index.words_used_once / max(index.word_uses, 1)

    def has(self, word: str) -> bool:
        return len(self._having(word)[0]) > 0

    def identify(self, passage: int) -> tuple[int, int]:
        which, place = self._locate(passage)
        return which, int(self._indexes[which].keys[place])

    def match(self, asked: list[str]) -> _WordMatch:
        """BM25 for each passage, and for each document as a whole."""
        passages, found = np.zeros(self.size), []
        documents, possible = np.zeros(len(self._document_damping)), 0.0
        for word in asked:
            having, counts = self._having(word)
            weight = _rarity(max(len(having), 1), self.size + _UNRELATED_PASSAGES)
            possible += weight / 2 if words.is_pair(word) and not len(having) else weight
            np.add.at(passages, having, weight * counts / (counts + self._damping.take(having)))
            found.append((weight, having))
            totals = np.bincount(self.documents.take(having), counts, len(documents))
            rarity = _rarity(int(np.count_nonzero(totals)), len(documents))
            documents += rarity * totals / (totals + self._document_damping)
        return _WordMatch(passages, documents, possible, found)

    def nearness(self, meaning: Meaning, by_words: Scores) -> Scores:
        """Cosines without what all the passages share, scaled so that the mean is 0 and the best is 1."""
        wanted = meaning.question
        if meaning.earlier is not None:
            wanted = wanted + _EARLIER_WEIGHT * meaning.earlier
        wanted = (wanted / np.linalg.norm(wanted) - self.centre(meaning)).astype(np.float32)
        parts = zip(self._indexes, np.split(by_words, self._starts[1:-1]), strict=True)
        cosines = np.concatenate([index.products(wanted, part) for index, part in parts if index.size])
        return _scaled(cosines - self._vector_sum() @ wanted / self.size) if self.size > 1 else np.ones(1)

    def centre(self, meaning: Meaning) -> Vectors:
        steadied = self._vector_sum() + _UNRELATED_PASSAGES * meaning.unrelated
        return np.asarray(steadied / (self.size + _UNRELATED_PASSAGES), np.float32)

    def vector(self, passage: int) -> Vectors:
        which, place = self._locate(passage)
        vectors = self._indexes[which].vectors
        assert vectors is not None
        return vectors[place]

    def _vector_sum(self) -> Vectors:
        return np.asarray(sum(index.vector_sum for index in self._indexes if index.size))

    def _locate(self, passage: int) -> tuple[int, int]:
        which = int(self._starts.searchsorted(passage, "right")) - 1
        return which, passage - self._starts[which]

    def _having(self, word: str) -> tuple[NDArray[np.intp], Scores]:
        found = [index.having(word) for index in self._indexes]
        passages = [having + start for (having, _), start in zip(found, self._starts, strict=False)]
        return np.concatenate(passages), np.concatenate([counts for _, counts in found], dtype=float)


def _confidence(
    collection: _Collection, own: _WordMatch, denied: _WordMatch, meaning: Meaning | None, best: list[int]
) -> float:
    """Estimate how sure it is that the best passages answer the question.

    The conversation does not count, or any remark after a good question would seem to be answered.
    """
    covered, score, possible = max(map(own.covered, best)), own.passages[best].max(), own.possible
    in_passing = score < _IN_PASSING * covered and not denied.passages[best].any()
    if in_passing:
        # Words that are only mentioned in passing count in full if, together, they are rare.
        possible = max(possible, _rarity(2, collection.size + _UNRELATED_PASSAGES))
    by_words = float(covered + score) / (2 * possible)
    allowance = _NEW_WORD_ALLOWANCE * collection.new_word_chance(best[0])
    if meaning:
        margin = _closeness(collection, meaning, best) + by_words / 2 + allowance - _ENOUGH_BY_BOTH
    elif in_passing and covered < _SMALL_SHARE * own.possible:
        margin = (
            by_words - _ENOUGH_BY_WORDS
        )  # One word of several is too little, however small the collection.
    else:
        margin = by_words + allowance - _ENOUGH_BY_WORDS
    return 1 / (1 + math.exp(-_STEEPNESS * max(margin, -1)))


def _closeness(collection: _Collection, meaning: Meaning, best: list[int]) -> float:
    """How far the best cosine stands above those of the collection in general and of unrelated texts."""
    nearest = max(float(collection.vector(passage) @ meaning.question) for passage in best)
    usual = float(collection.centre(meaning) @ meaning.question)
    unrelated = float(meaning.unrelated @ meaning.question)
    return (nearest - (usual + unrelated) / 2) / max(1 - unrelated, 1e-3)


def _rarity(having: int, among: int) -> float:
    return math.log(1 + (among - having + 0.5) / (having + 0.5))


def _damping(lengths: NDArray[np.number]) -> Scores:
    relative = np.asarray(lengths, float) / max(float(lengths.mean()), 1)
    return _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative)


def _scaled(scores: Scores) -> Scores:
    return scores / max(scores.max(), 1e-9)


def _best(scores: Scores, count: int, above: float) -> list[int]:
    """The passages with the highest scores. Of equals, the earlier comes first."""
    lowest = np.partition(scores, -count)[-count] if len(scores) > count else above
    candidates = np.flatnonzero((scores >= lowest) & (scores > above))
    return candidates[np.argsort(-scores[candidates], kind="stable")][:count].tolist()


def _varied(best: list[int], scores: Scores, documents: NDArray[np.integer]) -> list[tuple[int, float]]:
    """Lower the score of each further passage of a document, so that one page cannot fill the list."""
    repeats: Counter[int] = Counter()
    rescored = []
    for passage in best:
        document = int(documents[passage])
        rescored.append((passage, max(float(scores[passage]), 0) * _REPEAT_WEIGHT ** repeats[document]))
        repeats[document] += 1
    return sorted(rescored, key=lambda pair: -pair[1])
