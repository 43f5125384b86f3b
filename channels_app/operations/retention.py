"""Removing the text that is older than the retention period."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from astrabox.db.locks import release_connection, unhurried
from deployments.actions import audit
from deployments.models import Installation
from inbox.privacy import stores

logger = logging.getLogger(__name__)


def prune(days: int, *, dry_run: bool = False) -> dict[str, int]:
    """Remove the text and files of finished work that is older than `days`. Counts the rows by kind."""
    wiped = stores.prune(timezone.now() - timedelta(days=days), dry_run=dry_run)
    if any(wiped.values()) and not dry_run:
        audit(None, "pruned", Installation.load(), days=days, **wiped)
    return wiped


def prune_by_setting() -> None:
    if not settings.RETENTION_DAYS:
        return
    try:
        with unhurried():
            count = sum(prune(settings.RETENTION_DAYS).values())
        if count:
            logger.info("Removed the text of %d rows older than %d days.", count, settings.RETENTION_DAYS)
    finally:
        release_connection()
