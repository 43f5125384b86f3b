"""Learning a knowledge base: read its source, index what changed, then switch searches over at once.

Each step stores its results as it goes, so whoever takes over after a crash repeats little.
"""

import asyncio
import logging
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from django.db import InterfaceError, OperationalError
from django.db.models import Count, F, Min, QuerySet, Sum
from django.utils import timezone

from astrabox.common.redaction import describe_error
from astrabox.db.locks import serialised
from astrabox.work import runner
from astrabox.work.leases import LeaseLost, after, backoff
from deployments.knowledge import documents, embedding, folders, index, passages
from deployments.knowledge.embedding import Embedder, EmbeddingError
from deployments.knowledge.sources import Read, SourceError
from deployments.models import Document, KnowledgeBase, Passage

logger = logging.getLogger(__name__)

T = TypeVar("T")
State = KnowledgeBase.State
Progress = Callable[[str, int, int], None]
"""Is told what is being done, to how many so far, and of how many."""

PASSAGES = 200_000

_ATTEMPTS = 8
_LONGEST_RETRY_SECONDS = 60
_STORED_AT_ONCE = 500
_FOLDER_UNREADABLE = (
    "The server cannot read the folder, or finds no documents in it, so the earlier ones are kept. "
    "Run `astrabox learn` on it again."
)


def advance(pk: int) -> None:
    """Learn a base on a worker, if it is due."""
    with serialised(KnowledgeBase(pk=pk).lock_key):
        base = KnowledgeBase.objects.filter(pk=pk).first()
        if base is None or not base.is_due:
            return
        if base.leased and base.attempts >= _ATTEMPTS:
            error = "Learning stopped the process several times. A document may be too large for its memory."
            base.release(base.next_refresh(), state=State.FAILED, error=error, attempts=0)
            return
        base.claim()
    Learning(base).run()


class Learning:
    """One run on a base that the caller has claimed. It ends with the base ready or failed."""

    def __init__(self, base: KnowledgeBase, progress: Progress = lambda *_: None) -> None:
        self._base = base
        self._progress = progress
        self._current = base.documents.filter(current=True)
        self.embedded = 0
        """How many passages were new to the model."""

    def run(self, files: Mapping[str, Path] | None = None) -> None:
        """Read and index the base. `files` are those of its folder, if the caller has listed them."""
        try:
            self._read(files)
            self._learn()
        except (LeaseLost, OperationalError, InterfaceError):
            raise
        except Exception as error:
            if not isinstance(error, SourceError | EmbeddingError):
                logger.exception("Learning the knowledge base %s raised.", self._base.pk)
            self._fail(describe_error(error))

    # Reading

    def _read(self, files: Mapping[str, Path] | None) -> None:
        base = self._base
        if files is not None:
            self._store(self._read_folder(files))
        elif base.state == State.LEARNING:
            return
        elif base.kind == base.Kind.SITE:
            self._store(self._read_site())
        elif base.folder:
            self._read_folder_again()
        else:
            self._keep_documents()

    def _read_folder_again(self) -> None:
        """Read the base's folder, or keep the stored documents if that fails.

        A server may not see the folder that the command did.
        """
        try:
            files = self._in_thread(partial(folders.list_again, Path(self._base.folder)))
        except SourceError:
            self._keep_documents(_FOLDER_UNREADABLE)
        else:
            self._store(self._read_folder(files))

    def _keep_documents(self, warning: str = "") -> None:
        with self._locked():
            self._base.write(state=State.LEARNING, error=warning)

    def _read_folder(self, files: Mapping[str, Path]) -> Iterator[Read]:
        for done, (name, file) in enumerate(files.items(), 1):
            yield self._in_thread(partial(folders.read, name, file, Path(self._base.folder)))
            self._progress("Reading", done, len(files))

    def _read_site(self) -> Iterator[Read]:
        from deployments.knowledge.crawl import Crawl

        crawl = Crawl(self._base.url, known=self._current.values_list("name", flat=True))
        has_text = False
        while read := self._base.wait_for(crawl.next(), timeout=None, tick=self._keep_lease):
            has_text = has_text or bool(read.text)
            yield read
            self._progress("Reading", crawl.visited, crawl.size)
        if not has_text:
            raise SourceError("No page under this address has text. Pages that need JavaScript are not read.")
        with self._locked():
            self._base.write(error=crawl.warning)

    def _store(self, reads: Iterable[Read]) -> None:
        """Store each changed document, and make the new set the current one once it is complete."""
        with self._locked():
            self._base.write(state=State.READING, error="")
        stored = dict(self._base.documents.order_by("current").values_list("digest", "pk"))
        earlier = dict(self._current.filter(error="").values_list("name", "pk"))
        ids, kept = set(), 0
        for read in reads:
            self._keep_lease()
            if read.is_temporary and read.name in earlier:
                ids.add(earlier[read.name])
                kept += 1
            elif pk := stored.get(documents.digest(read)):
                ids.add(pk)
            else:
                with self._locked():
                    ids.add(documents.create(self._base, read).pk)
        warning = f"{kept:,} of the documents could not be read this time, so the earlier text is kept."
        with self._locked():
            documents.make_current(self._base, ids)
            self._base.write(state=State.LEARNING, error=self._error_with(warning if kept else ""))

    # Indexing

    def _learn(self) -> None:
        embedder = embedding.configured()
        try:
            if embedder and self._current.filter(error="").exists():
                self._in_thread(embedder.fetch)
            self._learn_with(embedder)
        except EmbeddingError as error:
            if self._base.passage_count and embedding.has_vectors(self._base.recipe):
                raise  # The version that has vectors is worth more than a newer one without.
            self._learn_with(
                None, f"{describe_error(error)} Until it is synced, it is searched by words alone."
            )

    def _learn_with(self, embedder: Embedder | None, warning: str = "") -> None:
        """Go round again for as long as documents are uploaded or deleted meanwhile."""
        recipe = embedding.recipe(embedder)
        while True:
            self._index(embedder, recipe)
            if self._publish(recipe):
                self._delete_unused()
                if self._finish(warning):
                    return

    def _unindexed(self, recipe: str) -> QuerySet[Document]:
        return self._current.filter(error="").exclude(recipe=recipe)

    def _index(self, embedder: Embedder | None, recipe: str) -> None:
        waiting = list(self._unindexed(recipe).order_by("name").values_list("pk", flat=True))
        count = self._current.filter(recipe=recipe).aggregate(n=Sum("passage_count"))["n"] or 0
        batch: list[tuple[Document, list[_Draft]]] = []
        for done, pk in enumerate(waiting, 1):
            document = Document.objects.get(pk=pk)
            batch.append((document, self._in_thread(partial(_drafts, document, embedder))))
            if (count := count + len(batch[-1][1])) > PASSAGES:
                raise SourceError(f"The documents have more than {PASSAGES:,} passages. Use several bases.")
            drafts = [draft for _, drafts in batch for draft in drafts]
            if len(drafts) >= embedding.BATCH or done == len(waiting):
                if embedder:
                    self._embed(embedder, drafts)
                self._store_passages(batch, recipe)
                self._progress("Learning", done, len(waiting))
                batch = []

    def _embed(self, embedder: Embedder, drafts: list["_Draft"]) -> None:
        """Give each passage its vector: a stored one where the same text has been embedded before."""
        for start in range(0, len(drafts), _STORED_AT_ONCE):
            some = drafts[start : start + _STORED_AT_ONCE]
            texts = {passage.digest: text for passage, text in some}
            alike = Passage.objects.filter(digest__in=texts).values("digest").annotate(one=Min("pk"))
            vectors = dict(Passage.objects.filter(pk__in=alike.values("one")).values_list("digest", "vector"))
            new = {digest: text for digest, text in texts.items() if digest not in vectors}
            made = self._in_thread(partial(embedder.embed, list(new.values())))
            vectors.update(zip(new, map(index.pack_vector, made), strict=True))
            self.embedded += len(new)
            for passage, _ in some:
                passage.vector = vectors[passage.digest]

    def _store_passages(self, batch: list[tuple[Document, list["_Draft"]]], recipe: str) -> None:
        with self._locked():
            for document, drafts in batch:
                if target := self._row_for_passages(document):
                    Document.objects.filter(pk=target).update(recipe=recipe, passage_count=len(drafts))
                    for passage, _ in drafts:
                        passage.document_id = target
                    Passage.objects.bulk_create([passage for passage, _ in drafts], _STORED_AT_ONCE)
            self._base.write(attempts=1)

    def _row_for_passages(self, document: Document) -> int | None:
        """The document's own row, or a copy if searches still use the passages that it has."""
        row = self._current.filter(pk=document.pk)
        if not row.exists():
            return None
        if not document.live:
            document.passages.all().delete()
            return document.pk
        row.update(current=False)
        read = Read(document.name, document.title, document.text)
        return documents.create(self._base, read, current=True, uploaded=document.uploaded).pk

    # Switching over

    def _publish(self, recipe: str) -> bool:
        with self._locked():
            if self._unindexed(recipe).exists():
                return False
            switched = self._base.documents.exclude(live=F("current")).update(live=F("current"))
            counts = self._current.filter(error="").aggregate(
                document_count=Count("pk"), passage_count=Sum("passage_count", default=0)
            )
            version = uuid.uuid4().hex if switched else self._base.version
            self._base.write(version=version, recipe=recipe, learned_at=timezone.now(), **counts)
            return True

    def _delete_unused(self) -> None:
        unused = self._base.documents.filter(current=False, live=False)
        for batch in documents.in_batches(list(unused.values_list("pk", flat=True)), size=50):
            with self._locked():
                batch.only("pk").delete()

    def _finish(self, warning: str) -> bool:
        with self._locked():
            if self._base.documents.exclude(live=F("current")).exists():
                return False
            self._base.refresh_from_db(fields=["refresh_hours"])
            error = self._error_with(warning)
            self._base.release(self._base.next_refresh(), state=State.READY, error=error, attempts=0)
            return True

    def _fail(self, error: str) -> None:
        """Try again a few times, and after that at the next refresh. Searches keep the old version."""
        base = self._base
        logger.warning("The knowledge base %s could not be learnt. %s", base.pk, error)
        with serialised(base.lock_key):
            if base.attempts < _ATTEMPTS:
                retry_at = after(backoff(base.attempts + 2, _LONGEST_RETRY_SECONDS))
                base.release(retry_at, state=State.FAILED, error=error)
            else:
                base.release(base.next_refresh(), state=State.FAILED, error=error, attempts=0)

    def _error_with(self, warning: str) -> str:
        return f"{self._base.error} {warning}".strip()

    # The lease

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._keep_lease()
        with serialised(self._base.lock_key):
            self._base.check_held()
            yield

    def _in_thread(self, slow: Callable[[], T]) -> T:
        return self._base.wait_for(asyncio.to_thread(slow), timeout=None, tick=self._keep_lease)

    def _keep_lease(self) -> None:
        if runner.stopping.is_set():
            with serialised(self._base.lock_key):
                self._base.release(timezone.now())
            raise LeaseLost
        self._base.renew()


_Draft = tuple[Passage, str]
"""A passage that is not stored yet, and the text to embed for it."""


def _drafts(document: Document, embedder: Embedder | None) -> list[_Draft]:
    drafts = []
    for passage in passages.split(document.text):
        searched = passage.searched(document.title)
        text = embedding.passage_text(*searched)
        row = Passage(
            digest=embedding.digest(embedder, text),
            words=index.pack_words(*searched),
            vector=b"",
            headings=passage.headings,
            text=passage.text,
        )
        drafts.append((row, text))
    return drafts
