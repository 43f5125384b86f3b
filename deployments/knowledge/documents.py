"""Storing what was read as a knowledge base's documents. Call these under the base's lock."""

import hashlib
from collections.abc import Collection, Iterator

from django.db.models import QuerySet

from deployments.knowledge.sources import Read
from deployments.models import Document, KnowledgeBase

_BATCH = 500


def digest(read: Read) -> str:
    return hashlib.sha256("\0".join((read.name, read.title, read.error, read.text)).encode()).hexdigest()


def create(base: KnowledgeBase, read: Read, **flags: bool) -> Document:
    return base.documents.create(
        name=read.name, title=read.title, text=read.text, error=read.error, digest=digest(read), **flags
    )


def upload(base: KnowledgeBase, read: Read) -> Document:
    """Replace the document of that name, unless it is the same. One that cannot be read replaces nothing."""
    namesakes = base.documents.filter(current=True, name=read.name).defer("text")
    if same := namesakes.filter(digest=digest(read)).first():
        return same
    (namesakes.exclude(error="") if read.error else namesakes).update(current=False)
    return create(base, read, current=True, uploaded=True)


def make_current(base: KnowledgeBase, ids: Collection[int]) -> None:
    """Make these the only documents from the base's folder or site. Uploads under other names stay."""
    rows = list(base.documents.values_list("pk", "name", "current", "uploaded"))
    names = {name for pk, name, _, _ in rows if pk in ids}
    added = [pk for pk, _, current, _ in rows if pk in ids and not current]
    gone = [
        pk
        for pk, name, current, uploaded in rows
        if current and pk not in ids and (not uploaded or name in names)
    ]
    for batch in in_batches(added):
        batch.update(current=True)
    for batch in in_batches(gone):
        batch.update(current=False)


def in_batches(ids: list[int], size: int = _BATCH) -> Iterator[QuerySet[Document]]:
    return (Document.objects.filter(pk__in=ids[n : n + size]) for n in range(0, len(ids), size))
