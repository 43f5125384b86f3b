"""Changes to knowledge bases. Each asks for the learning that it makes necessary."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from astrabox.db.locks import serialised
from deployments import tasks
from deployments.actions.records import Draft, audit, check_url, delete_configured, refuse
from deployments.models import Agent, Document, KnowledgeBase, Role

Kind, State = KnowledgeBase.Kind, KnowledgeBase.State


def save_knowledge_base(
    base: KnowledgeBase | None, changes: Mapping[str, Any], *, actor: User | None
) -> KnowledgeBase:
    """Create or change a knowledge base.

    A new base with a `url` is a site, unless `kind` says otherwise. A new address is learnt at once.
    """
    draft = Draft(base or KnowledgeBase(kind=Kind.SITE if changes.get("url") else Kind.FILES), changes)
    _check(draft, actor)
    with serialised(draft.row.lock_key):
        saved = draft.commit(actor)
        if saved.kind == Kind.SITE and draft.touches("url"):
            _restart(saved)
        elif (
            "refresh_hours" in draft.changed
            and saved.state in (State.READY, State.FAILED)
            and not saved.leased
        ):
            saved.release(saved.next_refresh())
    return saved


def _check(draft: Draft[KnowledgeBase], actor: User | None) -> None:
    row = draft.row
    draft.check_fields()
    if "kind" in draft.changed and not draft.is_new:
        raise refuse("kind", "This cannot be changed. Make another knowledge base.")
    if row.kind == Kind.FILES and row.url:
        raise refuse("url", "Only a site has an address. To link to files, set base_url.")
    if row.kind == Kind.SITE and row.base_url:
        raise refuse("base_url", "A site's pages have addresses of their own.")
    if row.kind == Kind.SITE and draft.touches("url"):
        if actor and not actor.has_perm("deployments.crawl_site"):
            raise APIError("PERMISSION_DENIED", "Only an administrator may give a site's address.", 403)
        _check_address("url", row.url)
    if row.base_url:
        _check_address("base_url", row.base_url)


def _check_address(field: str, address: str) -> None:
    check_url(field, address)
    if "@" in urlsplit(address).netloc:
        raise refuse(field, "Leave out the user name and password, which every link would show.")


def sync_knowledge_base(base: KnowledgeBase, *, actor: User | None) -> KnowledgeBase:
    """Read its site or folder again, or index the stored files again where that is needed."""
    with _locked(base) as base:
        audit(actor, "synced", base)
        if base.has_source and base.state != State.READING:
            _restart(base)
        else:
            _wake(base)
    return base


def delete_knowledge_base(base: KnowledgeBase, *, actor: User | None) -> None:
    """Delete a base, and take it from the Agents and roles that name it.

    A role that named only this one is left with none, rather than with all.
    """
    with _locked(base) as base:
        for model in (Agent, Role):
            for pk, ids in model.objects.values_list("pk", "knowledge"):
                if ids and base.pk in ids:
                    model.objects.filter(pk=pk).update(knowledge=[each for each in ids if each != base.pk])
        delete_configured(base, actor=actor)


def upload_documents(
    base: KnowledgeBase, files: Iterable[tuple[str, IO[bytes], str]], *, actor: User | None
) -> list[Document]:
    """Add or replace files, each given with its name and media type. An unreadable one gets an `error`."""
    from deployments.knowledge import documents, sources

    if base.kind != Kind.FILES:
        raise APIError("NOT_FILES", "A site's documents come from the site. Upload to a base of files.", 409)
    reads = [
        sources.read_file(name, file.read(limits.FILE_BYTES + 1), media_type)
        for name, file, media_type in files
    ]
    with _locked(base) as base:
        stored = [documents.upload(base, read) for read in reads]
        if base.documents.filter(current=True).count() > sources.DOCUMENTS:
            raise APIError(
                "TOO_MANY", f"A knowledge base holds {sources.DOCUMENTS:,} documents at most.", 409
            )
        audit(actor, "uploaded to", base, documents=storable([read.name for read in reads]))
        _wake(base)
    return stored


def delete_document(document: Document, *, actor: User | None) -> None:
    """Delete a document. One from a folder or a site comes back at the next read, if it is still there."""
    with _locked(document.base) as base:
        audit(actor, "deleted from", base, document=document.name)
        # Indexing may have moved it to a new row meanwhile.
        base.documents.filter(digest=document.digest).update(current=False)
        _wake(base)


def checked_base_ids(ids: object) -> list[int]:
    """The value of an Agent's or a role's `knowledge`, without repeats."""
    if not isinstance(ids, list) or not all(type(each) is int for each in ids):
        raise refuse("knowledge", "Give a list of knowledge bases' IDs, such as [1, 2].")
    known = set(KnowledgeBase.objects.values_list("pk", flat=True)) if ids else set()
    if unknown := [str(each) for each in ids if each not in known]:
        raise refuse("knowledge", f"There is no knowledge base with the ID {', '.join(unknown)}.")
    return list(dict.fromkeys(ids))


@contextmanager
def _locked(base: KnowledgeBase) -> Iterator[KnowledgeBase]:
    """The base as it stands, under its lock."""
    with serialised(base.lock_key):
        if (fresh := KnowledgeBase.objects.filter(pk=base.pk).first()) is None:
            raise APIError("NOT_FOUND", "The knowledge base has been deleted.", 404)
        yield fresh


def _wake(base: KnowledgeBase) -> None:
    """Have the stored documents indexed. Whoever is learning them looks for changes before they finish."""
    if not base.leased:
        waits_to_be_read = base.state in (State.PENDING, State.READING)
        _restart(base, State.PENDING if waits_to_be_read or not base.has_source else State.LEARNING)


def _restart(base: KnowledgeBase, state: str = State.PENDING) -> None:
    base.release(timezone.now(), state=state, error="", attempts=0)
    tasks.learning.nudge(base.pk)
