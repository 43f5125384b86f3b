"""Finding out whether the database can be written to."""

import secrets
import shutil

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import DatabaseError
from django.utils import timezone

from astrabox.db.locks import serialised, write_failed

# More than storing a message writes, so that the last few free pages do not pass for room.
_TRIAL_BYTES = 256 * 1024
_TRIAL_KEY = "trial-write"


def can_write() -> bool:
    """Whether a message could be stored. It writes nothing unless one of this process's writes has failed."""
    if settings.EMBEDDED and shutil.disk_usage(settings.HOME).free < _TRIAL_BYTES:
        return False
    if write_failed.is_set():
        try:
            _try_writing()
        except DatabaseError:
            return False
        write_failed.clear()
    return True


def _try_writing() -> None:
    """Commit a large row, and delete it. It is an expired login, so one that is left behind does no harm."""
    trial = Session.objects.filter(pk=_TRIAL_KEY)
    with serialised(_TRIAL_KEY):
        trial.delete()
        filler = secrets.token_hex(_TRIAL_BYTES // 2)
        Session.objects.create(pk=_TRIAL_KEY, session_data=filler, expire_date=timezone.now())
    with serialised(_TRIAL_KEY):
        trial.delete()
