"""Removing the text and the rows that are older than their retention periods."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from astrabox.db.locks import release_connection, unhurried
from channels_app.operations.old_rows import delete_old_rows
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


def prune_rows(days: int, *, dry_run: bool = False) -> dict[str, int]:
    """Delete the rows of finished work that is older than `days`. Prune its text and files first."""
    deleted = delete_old_rows(timezone.now() - timedelta(days=days), dry_run=dry_run)
    if any(deleted.values()) and not dry_run:
        audit(None, "rows_pruned", Installation.load(), days=days, **deleted)
    return deleted


def days_of_text(text_days: int, rows_days: int) -> int:
    """How long text is kept, which is never longer than its row. 0 is for ever."""
    return min(filter(None, (text_days, rows_days)), default=0)


def prune_by_setting() -> None:
    rows_days = settings.RETENTION_ROWS_DAYS
    days = days_of_text(settings.RETENTION_DAYS, rows_days)
    try:
        with unhurried():
            if days and (count := sum(prune(days).values())):
                logger.info("Removed the text of %d rows older than %d days.", count, days)
            if rows_days and (count := prune_rows(rows_days)["messages"]):
                logger.info("Deleted %d messages older than %d days.", count, rows_days)
    finally:
        release_connection()
