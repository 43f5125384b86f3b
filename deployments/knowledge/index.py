"""The words and vectors of some passages: as they are stored, and as arrays in memory."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deployments.knowledge import words

Vectors = NDArray[np.float32]

_HEADING_WEIGHT = 2
_COUNTED_WORD = np.dtype([("word", "<u4"), ("count", "u1")])
_STORED_NUMBER = np.dtype("<f2")
# Past this many passages, reading every vector would be most of a search's time.
_READ_WHOLE = 20_000
_SHORTLIST = 2500


class Entry(NamedTuple):
    """One passage. Those of a document follow one another."""

    key: int
    document: int
    words: bytes
    vector: bytes


def pack_words(headings: str, text: str) -> bytes:
    """How often each word occurs. A word is stored as its checksum."""
    above = words.indexed(headings) + words.denials(headings) + words.common_phrases(headings)
    counts = Counter(map(_checksum, above * _HEADING_WEIGHT + words.indexed(text) + words.denials(text)))
    return np.array([(word, min(count, 255)) for word, count in counts.items()], _COUNTED_WORD).tobytes()


def pack_vector(vector: Vectors) -> bytes:
    return vector.astype(_STORED_NUMBER).tobytes()


def _checksum(word: str) -> int:
    return zlib.crc32(word.encode())


def _packed(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row's bits, 64 to a number."""
    packed = np.packbits(bits, axis=1)
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64)


class Index:
    """Passages' words and vectors, numbered from 0.

    It never changes once it is built, so threads share it.
    """

    def __init__(self, entries: Iterable[Entry], priority: float = 1) -> None:
        """Index the entries.

        When several indexes are searched together, `priority` multiplies this one's scores.
        """
        self.priority = priority
        keys, documents, sizes, counted, vectors = [], [], [], bytearray(), bytearray()
        widths = set()
        for entry in entries:
            widths.add(len(entry.vector))
            keys.append(entry.key)
            documents.append(entry.document)
            sizes.append(len(entry.words) // _COUNTED_WORD.itemsize)
            counted += entry.words
            vectors += entry.vector
        self.size = len(keys)
        self.keys = np.array(keys, np.int64)
        self.documents = np.cumsum(np.diff(documents, prepend=documents[:1]) != 0)
        self._invert(np.frombuffer(counted, _COUNTED_WORD), sizes)
        self.vectors: Vectors | None = None
        self._signs: NDArray[np.uint64] | None = None
        if vectors and len(widths) == 1:
            self.vectors = np.frombuffer(vectors, _STORED_NUMBER).astype(np.float32).reshape(self.size, -1)
            self.vector_sum: Vectors = self.vectors.sum(axis=0)
            if self.size > _READ_WHOLE:
                self._signs = _packed(self.vectors > self.vector_sum / self.size).T.copy()

    @property
    def dimensions(self) -> int:
        return 0 if self.vectors is None else self.vectors.shape[1]

    @classmethod
    def of_texts(
        cls, texts: Sequence[tuple[str, str]], vectors: Vectors | None = None, priority: float = 1
    ) -> "Index":
        """Index passages from their headings and text. Each is a document of its own, keyed by position."""
        entries = (
            Entry(n, n, pack_words(*text), b"" if vectors is None else pack_vector(vectors[n]))
            for n, text in enumerate(texts)
        )
        return cls(entries, priority)

    def _invert(self, counted: NDArray[np.void], sizes: list[int]) -> None:
        passages = np.repeat(np.arange(self.size, dtype=np.int32), sizes)
        self.lengths = np.bincount(passages, counted["count"], self.size)
        order = np.argsort(counted["word"], kind="stable")
        self._passages, self._counts = passages[order], counted["count"][order]
        self._words, spread = np.unique(counted["word"], return_counts=True)
        self._starts = np.concatenate([[0], np.cumsum(spread)])
        self.word_uses = len(counted)
        self.words_used_once = int((spread == 1).sum())

    def products(self, wanted: Vectors, by_words: NDArray[np.floating]) -> Vectors:
        """The dot product of each passage's vector with `wanted`.

        A large index reads only the vectors that could rank high, judging by the signs of their numbers and
        by their scores `by_words`, from 0 to 1. The other passages get the mean product.
        """
        assert self.vectors is not None
        # Unlike `@`, einsum starts no threads, which would spin beside the server's own.
        if self._signs is None:
            return np.asarray(np.einsum("ij,j->i", self.vectors, wanted))
        differing = np.zeros(self.size, np.uint16)
        for ours, theirs in zip(self._signs, _packed(wanted[np.newaxis] > 0)[0], strict=True):
            differing += np.bitwise_count(ours ^ theirs)
        guess = (differing.mean() - differing).astype(np.float32)
        guess /= max(guess.max(), 1)
        likely = np.zeros(self.size, bool)
        for scores in (guess, guess + by_words):
            likely[scores.argpartition(-_SHORTLIST)[-_SHORTLIST:]] = True
        products = np.full(self.size, self.vector_sum @ wanted / self.size, np.float32)
        products[likely] = np.einsum("ij,j->i", self.vectors[likely], wanted)
        return products

    def having(self, word: str) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """The passages that have this word, and how often each has it."""
        checksum = np.uint32(_checksum(word))
        first, last = (self._starts[self._words.searchsorted(checksum, side)] for side in ("left", "right"))
        return self._passages[first:last], self._counts[first:last]
