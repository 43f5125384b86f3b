"""Counting against hourly limits. The Team's lock makes checking and spending one step."""

import hashlib
import json
from datetime import datetime

from django.utils import timezone

from deployments.models import Deployment
from judges.models import Allowance


def key_for(chat: str, participant: str | None = None) -> str:
    """Return the key that counts a sender's Turns in a chat or, with no sender, its unprompted replies."""
    return hashlib.sha256(json.dumps([chat, participant]).encode()).hexdigest()


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def this_hour(deployment: Deployment, key: str) -> Allowance:
    """Return this hour's Allowance, which is unsaved if nothing has been counted yet."""
    hour = hour_of(timezone.now())
    row = Allowance.objects.filter(deployment=deployment, key=key).first()
    if row and row.hour == hour:
        return row
    return Allowance(pk=row.pk if row else None, deployment=deployment, key=key, hour=hour)


def spend(deployment: Deployment, key: str) -> None:
    allowance = this_hour(deployment, key)
    allowance.used += 1
    allowance.save()


def claim_notice(deployment: Deployment, key: str) -> bool:
    """Record that the sender is told of the limit. Returns True only the first time in an hour."""
    allowance = this_hour(deployment, key)
    first, allowance.notified = not allowance.notified, True
    allowance.save()
    return first
