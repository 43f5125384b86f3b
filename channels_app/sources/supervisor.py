"""Giving each Deployment that needs a source connection one holder, across all processes."""

import logging
import threading
from typing import Any
from uuid import UUID

from django.dispatch import receiver
from django.utils import timezone

from astrabox.common.redaction import describe_error
from astrabox.db.locks import release_connection, serialised
from astrabox.signals import sources_starting
from astrabox.work.leases import LeaseLost
from astrabox.work.runner import stopping
from channels_app.models import SourceConnection
from channels_app.sources.health import needs_source
from channels_app.sources.holder import Holder
from deployments import cache
from deployments.actions.platform import addresses
from deployments.models import Deployment
from deployments.signals import deployment_changed

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5


class Supervisor:
    def __init__(self) -> None:
        self._stamp: str | None = None
        self._wanted: set[UUID] = set()
        self._holders: dict[UUID, threading.Thread] = {}

    def run(self) -> None:
        while not stopping.is_set():
            try:
                self.claim_due()
            except Exception as error:
                logger.warning("Source connections could not be checked: %s", describe_error(error))
            release_connection()
            stopping.wait(_LOOK_SECONDS)
        for thread in self._holders.values():
            thread.join()

    def claim_due(self) -> None:
        self._refresh_wanted()
        self._holders = {pk: thread for pk, thread in self._holders.items() if thread.is_alive()}
        unheld = self._wanted - set(self._holders)
        for row in (
            SourceConnection.objects.filter(deployment__in=unheld, due_at__lte=timezone.now())
            if unheld
            else ()
        ):
            try:
                with serialised("sources"):
                    row.claim()
            except LeaseLost:
                continue
            thread = threading.Thread(target=Holder(row).run, name=f"source-{row.pk}", daemon=True)
            thread.start()
            self._holders[row.deployment_id] = thread

    def _refresh_wanted(self) -> None:
        stamp = cache.current().stamp
        if stamp == self._stamp:
            return
        enabled = Deployment.objects.filter(enabled=True).only("scene", "channel_config", "enabled")
        wanted = {deployment.pk for deployment in enabled if needs_source(deployment)}
        if new := [SourceConnection(deployment_id=pk, due_at=timezone.now()) for pk in wanted - self._wanted]:
            with serialised("sources"):
                SourceConnection.objects.bulk_create(new, ignore_conflicts=True)
        self._wanted, self._stamp = wanted, stamp


@receiver(sources_starting)
def start(**_: Any) -> threading.Thread:
    thread = threading.Thread(target=Supervisor().run, name="sources", daemon=True)
    thread.start()
    return thread


@receiver(deployment_changed)
def _follow_edit(deployment: Deployment, previous: Deployment, fields: list[str], **_: Any) -> None:
    """Retry the connection now, as an edit may fix it.

    If the account may have changed, mark the saved cursor as old.
    """
    row = SourceConnection.objects.filter(deployment=deployment)
    row.filter(leased=False).update(due_at=timezone.now(), attempts=0)
    if "credentials" in fields or addresses(deployment.channel_config) != addresses(previous.channel_config):
        row.update(account_revision=deployment.revision)
