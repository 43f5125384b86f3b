"""What a search looks through: a knowledge base, an Agent's notes or the manual, each with its index.

A process builds an index when it is first searched, and again when its contents have changed.
"""

import logging
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol
from uuid import UUID
from zipfile import BadZipFile

import numpy as np
from django.conf import settings

from astrabox.common.redaction import describe_error
from deployments.knowledge import embedding, passages
from deployments.knowledge.embedding import Embedder, EmbeddingError
from deployments.knowledge.index import Entry, Index, Vectors
from deployments.knowledge.results import Hit
from deployments.models import KnowledgeBase, Passage

logger = logging.getLogger(__name__)

# A section of the notes is an answer that somebody wrote as a whole, so only a very long one is cut.
_NOTE_CHARS = 4000
_HELP_PAGE = "help.md"
_REFERENCE_PRIORITY = 0.78
_EMBEDDED_AT_ONCE = 32
_RETRY_SECONDS = 300


class Shelf(Protocol):
    def index(self) -> Index: ...

    def has_vectors(self, embedder: Embedder) -> bool:
        """Whether the index has this model's vectors. If that is slow to arrange, it is only begun."""

    def hits(self, keys: Sequence[int]) -> dict[int, Hit]:
        """The passages with these keys, leaving out any that a newer version has replaced."""


_indexes: dict[str, Index] = {}
_loading: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


class BaseShelf:
    def __init__(self, base: KnowledgeBase) -> None:
        self._base = base

    def index(self) -> Index:
        if (index := _indexes.get(self._base.version)) is None:
            with _loading[self._base.pk]:
                index = _indexes.get(self._base.version) or self._load()
        return index

    def _load(self) -> Index:
        for outdated in set(_indexes) - set(KnowledgeBase.objects.values_list("version", flat=True)):
            _indexes.pop(outdated, None)
        # One statement, so that it sees one version. The order settles ties alike in every database.
        live = Passage.objects.filter(document__base=self._base, document__live=True).order_by(
            "document", "pk"
        )
        rows = live.values_list("pk", "document", "words", "vector").iterator(2000)
        index = _indexes[self._base.version] = Index(map(Entry._make, rows))
        return index

    def has_vectors(self, embedder: Embedder) -> bool:
        if self._base.recipe != embedding.recipe(embedder):
            return False
        if not embedder.is_present:  # After a restore, or on another machine of a cluster.
            in_background(embedder.identity, embedder.fetch)
        return embedder.is_present

    def hits(self, keys: Sequence[int]) -> dict[int, Hit]:
        base = self._base
        rows = Passage.objects.filter(pk__in=keys).values_list(
            "pk", "document__name", "document__title", "headings", "text"
        )
        return {
            pk: Hit(name, title or name, base.link_to(name), text, tuple(headings), base.pk)
            for pk, name, title, headings, text in rows
        }


class SmallShelf:
    """Passages that are held in memory, and embedded when they are first searched."""

    def __init__(self, name: str, hits: list[Hit], texts: list[tuple[str, str]], priority: float) -> None:
        """Index the hits. `texts` has the headings and text by which each is found."""
        self._name, self._hits, self._texts = name, hits, texts
        self._index = Index.of_texts(texts, priority=priority)
        self._embedded_with = ""

    def _known_vectors(self) -> dict[int, Vectors]:
        raise NotImplementedError

    def _keep_vectors(self, digests: list[int], vectors: Vectors) -> None:
        raise NotImplementedError

    def _drop_vectors(self) -> None:
        raise NotImplementedError

    def index(self) -> Index:
        return self._index

    def has_vectors(self, embedder: Embedder) -> bool:
        name = f"{embedder.identity} {self._name}"
        can_begin = (
            self._embedded_with != embedder.identity and embedder.is_present and not _is_under_way(name)
        )
        if can_begin and not self.embed(embedder, most=_EMBEDDED_AT_ONCE):
            in_background(name, lambda: self.embed(embedder))
        return self._embedded_with == embedder.identity

    def embed(self, embedder: Embedder, most: int | None = None) -> bool:
        """Give the index its vectors, unless more than `most` passages would have to be embedded."""
        texts = [embedding.passage_text(*text) for text in self._texts]
        digests = [embedding.digest(embedder, text) for text in texts]
        known = self._known_vectors()
        new = {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}
        if most is not None and len(new) > most:
            return False
        timeout = 60 if most is None else settings.EMBEDDING_TIMEOUT_SECONDS
        known.update(zip(new, embedder.embed(list(new.values()), timeout=timeout), strict=True))
        if len({len(known[digest]) for digest in digests}) > 1:
            self._drop_vectors()
            raise EmbeddingError(f"The model {embedder.name} has changed the length of its vectors.")
        vectors = np.array([known[digest] for digest in digests], np.float32)
        if new:
            self._keep_vectors(digests, vectors)
        self._index = Index.of_texts(self._texts, vectors, self._index.priority)
        self._embedded_with = embedder.identity
        return True

    def hits(self, keys: Sequence[int]) -> dict[int, Hit]:
        return {key: self._hits[key] for key in keys}


class TextShelf(SmallShelf):
    """Markdown that is not stored as documents. Its vectors are kept in a file, which may be deleted."""

    def __init__(self, name: str, pages: dict[str, str], size: int, priority: float = 1) -> None:
        self._file = settings.HOME / "vectors" / f"{name}.npz"
        hits, texts = [], []
        for page, markdown in pages.items():
            for passage in passages.split(markdown, size):
                title = passage.headings[0] if passage.headings else page
                hits.append(Hit(page, title, "", passage.text, passage.headings))
                texts.append(passage.searched(""))
        super().__init__(str(self._file), hits, texts, priority)

    def _known_vectors(self) -> dict[int, Vectors]:
        return _read_vectors(self._file)

    def _keep_vectors(self, digests: list[int], vectors: Vectors) -> None:
        _write_vectors(self._file, digests, vectors)

    def _drop_vectors(self) -> None:
        self._file.unlink(missing_ok=True)


@lru_cache(maxsize=32)
def notes(agent_id: UUID, markdown: str) -> TextShelf:
    return TextShelf(f"notes-{agent_id}", {"notes": markdown}, _NOTE_CHARS)


@cache
def manual() -> tuple[TextShelf, TextShelf]:
    """The page of common questions, and the rest, which ranks lower."""
    root = settings.MANUAL_DIR
    pages = {
        page.relative_to(root).as_posix(): page.read_text("utf-8") for page in sorted(root.rglob("*.md"))
    }
    common = {_HELP_PAGE: pages.pop(_HELP_PAGE)}
    return TextShelf("help", common, _NOTE_CHARS), TextShelf(
        "manual", pages, passages.PASSAGE_CHARS, _REFERENCE_PRIORITY
    )


def _read_vectors(file: Path) -> dict[int, Vectors]:
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as stored:
        return dict(zip(stored["digests"].tolist(), stored["vectors"], strict=True))
    return {}


def _write_vectors(file: Path, digests: list[int], vectors: Vectors) -> None:
    with suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            np.savez(draft, digests=np.array(digests, np.int64), vectors=vectors)
        Path(draft.name).replace(file)


_busy_until: dict[str, float] = {}
_busy_lock = threading.Lock()


def _is_under_way(name: str) -> bool:
    return time.monotonic() < _busy_until.get(name, 0)


def in_background(name: str, fill: Callable[[], object]) -> None:
    """Fill a cache while searches go on without it. After a failure, it is left alone for some minutes."""

    def run() -> None:
        try:
            fill()
            del _busy_until[name]
        except Exception as error:
            logger.warning("Some searches go by words alone for now. %s", describe_error(error))
            _busy_until[name] = time.monotonic() + _RETRY_SECONDS

    with _busy_lock:
        if not _is_under_way(name):
            _busy_until[name] = float("inf")
            threading.Thread(target=run, name="embedding", daemon=True).start()
