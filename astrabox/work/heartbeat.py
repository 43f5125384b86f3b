"""The workers' heartbeat: a cache entry that expires unless sweeps keep renewing it."""

import logging
import time

from django.conf import settings
from django.core.cache import caches

from astrabox.common.redaction import describe_error

logger = logging.getLogger(__name__)

_KEY = "worker"
_RENEW_SECONDS = 5
_MISSED_BEATS = 4

_next_beat = 0.0


def beat() -> None:
    global _next_beat
    if time.monotonic() < _next_beat:
        return
    _next_beat = time.monotonic() + _RENEW_SECONDS
    try:
        caches["heartbeat"].set(_KEY, 1, _MISSED_BEATS * max(_RENEW_SECONDS, settings.SWEEP_SECONDS))
    except Exception as error:
        logger.warning("The worker's heartbeat could not be written: %s", describe_error(error))


def worker_alive() -> bool:
    """Whether a worker has swept lately.

    False without Redis too, since a cluster's workers then get no tasks.
    """
    from redis import RedisError

    try:
        return bool(caches["heartbeat"].get(_KEY))
    except RedisError:
        return False
