import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import connection, transaction
from django.utils import timezone
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from astrabox.common.commands import ReportingCommand, require_database
from astrabox.common.payloads import storable
from astrabox.db.locks import serialised
from astrabox.server import startup
from astrabox.work.leases import LeaseLost
from deployments import actions
from deployments.knowledge import folders, learning, search
from deployments.knowledge.embedding import EmbeddingError
from deployments.knowledge.sources import SourceError
from deployments.management.lookup import agent_named, starter_agent
from deployments.models import Agent, KnowledgeBase

_LOG_SECONDS = 5
_STOPPED = "Stopped. A running server carries on from here, and so does this command if you run it again."


class Command(ReportingCommand):
    help = "Learn a folder, a file or a site, and give it to an Agent. Run it again to take in changes."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("source", metavar="PATH_OR_URL")
        parser.add_argument("--agent", help="The Agent's name or ID. By default, the starter.")
        parser.add_argument("--name", help="The knowledge base to make or update.")
        parser.add_argument("--base-url", help="Where the files are published, for links to them.")

    def report(self, **options: Any) -> dict[str, Any]:
        self._ensure_database()
        agent = agent_named(options["agent"]) if options["agent"] else starter_agent()
        source, files = _source(options["source"])
        with transaction.atomic():
            base = _save_base(source, options["name"], options["base_url"])
            agent = Agent.objects.select_for_update().get(pk=agent.pk)
            agent = actions.save_agent(agent, {"knowledge": [*agent.knowledge, base.pk]}, actor=None)
            base = _take_over(base.pk)
        with self._progress() as progress:
            try:
                base, embedded = _learn(base, files, progress)
            except KeyboardInterrupt:
                raise CommandError(_STOPPED, returncode=130) from None
        if base.state == KnowledgeBase.State.FAILED:
            raise CommandError(f"{base.name} was not learnt, and keeps what it had. {base.error}")
        with suppress(EmbeddingError):  # The base's own `error` says so.
            search.prepare(agent)
        failed = base.documents.filter(current=True).exclude(error="").order_by("name")
        failures = [{"document": name, "error": error} for name, error in failed.values_list("name", "error")]
        if not base.document_count:
            causes = "".join(f"\n{failure['document']}: {failure['error']}" for failure in failures)
            raise CommandError(f"No document could be read.{causes}")
        return {
            "id": base.pk,
            "name": base.name,
            "agent": agent.name,
            "document_count": base.document_count,
            "passage_count": base.passage_count,
            "embedded": embedded,
            "failures": failures,
            "error": base.error,
        }

    def show(self, report: dict[str, Any], console: Console) -> None:
        for failure in report["failures"]:
            console.print(f"Not read: {failure['document']}: {failure['error']}", soft_wrap=True)
        if report["error"]:
            console.print(report["error"], soft_wrap=True)
        console.print(
            "{agent} can now search {name}. Documents: {document_count:,}. Passages: {passage_count:,}, "
            "of which {embedded:,} were embedded now.".format(**report),
            soft_wrap=True,
        )

    def _ensure_database(self) -> None:
        """Set a new install up if need be. Learning may be the first thing that somebody does."""
        with suppress(CommandError):
            require_database()
            if KnowledgeBase._meta.db_table not in connection.introspection.table_names():
                raise SystemExit("The database is from an older version. Restart `astrabox serve` first.")
            return
        for line in startup.prepare():
            self.stderr.write(line, style_func=str)

    @contextmanager
    def _progress(self) -> Iterator[learning.Progress]:
        """A bar on a terminal. Elsewhere, a line every few seconds."""
        console = Console(stderr=True)
        columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task, logged_at = bar.add_task("Starting", total=None), 0.0

            def update(doing: str, done: int, total: int) -> None:
                nonlocal logged_at
                bar.update(task, description=doing, completed=done, total=total)
                if bar.disable and (done == total or time.monotonic() > logged_at + _LOG_SECONDS):
                    logged_at = time.monotonic()
                    self.stderr.write(f"{doing}: {done:,} of {total:,}", style_func=str)

            yield update


def _source(given: str) -> tuple[dict[str, str], Mapping[str, Path] | None]:
    """The fields that say where the documents are, and the files if they are on this machine."""
    if not given:  # As from an unset variable. It would otherwise mean the current folder.
        raise CommandError("Name a folder, a file or a site's address. For the current folder, give a dot.")
    if re.match(r"\w+://", given):
        return {"kind": KnowledgeBase.Kind.SITE, "url": given}, None
    path = Path(given).expanduser().resolve()
    try:
        return {"kind": KnowledgeBase.Kind.FILES, "folder": storable(str(path))}, folders.list_files(path)
    except (SourceError, OSError) as error:
        raise CommandError(str(error)) from None


def _save_base(source: dict[str, str], name: str | None, base_url: str | None) -> KnowledgeBase:
    """The base of that name, else the one learnt from the same place before, else a new one."""
    bases = KnowledgeBase.objects.order_by("pk")
    base = (bases.filter(name=storable(name)) if name else bases.filter(**source)).first()
    changes = {**source, "name": name or (base.name if base else _free_name(source))}
    if base_url is not None:
        changes["base_url"] = base_url
    return actions.save_knowledge_base(base, changes, actor=None)


def _free_name(source: dict[str, str]) -> str:
    place = Path(source["folder"]).name if "folder" in source else source["url"].partition("://")[2]
    stem = place.partition("?")[0].strip("/")[:90] or "documents"
    names = (f"{stem} ({n})" if n > 1 else stem for n in count(1))
    return next(name for name in names if not KnowledgeBase.objects.filter(name=name).exists())


def _take_over(pk: int) -> KnowledgeBase:
    """Claim the base, whoever holds it. Their lease ends, and what they had stored is used."""
    with serialised(KnowledgeBase(pk=pk).lock_key):
        base = _reloaded(pk)
        base.release(timezone.now(), state=KnowledgeBase.State.PENDING, attempts=0)
        base.claim()
    return base


def _learn(
    base: KnowledgeBase, files: Mapping[str, Path] | None, progress: learning.Progress
) -> tuple[KnowledgeBase, int]:
    """Learn the base here. Returns it as it ended, and how many passages this command embedded."""
    embedded = 0
    while True:
        run = learning.Learning(base, progress)
        with suppress(LeaseLost):
            run.run(files)
            return base, embedded + run.embedded
        embedded += run.embedded
        # A server that started meanwhile has taken it. Let that finish, then make sure of the result.
        while (base := _reloaded(base.pk)).leased and not base.is_due:
            time.sleep(0.5)
        base = _take_over(base.pk)


def _reloaded(pk: int) -> KnowledgeBase:
    if (base := KnowledgeBase.objects.filter(pk=pk).first()) is None:
        raise CommandError("The knowledge base was deleted while it was being learnt.")
    return base
