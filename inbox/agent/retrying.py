"""Trying a fetch from a platform again, after a failure that may pass."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from astrabox.seams.channel import TransientDeliveryError, UnknownDeliveryOutcomeError
from astrabox.work.leases import Leased, backoff

TRANSIENT = (TransientDeliveryError, UnknownDeliveryOutcomeError)

_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 10

T = TypeVar("T")


def with_retries(fetch: Callable[[], T], lease: Leased) -> T:
    """Call `fetch` until it works, up to three times. It gives up if the platform asks for a long wait."""
    for failures in range(1, _ATTEMPTS):
        try:
            return fetch()
        except TRANSIENT as error:
            wait = max(getattr(error, "retry_after", None) or 0, backoff(failures, _LONGEST_WAIT_SECONDS))
            if wait > _LONGEST_WAIT_SECONDS:
                raise
        lease.wait_for(asyncio.sleep(wait), timeout=None)
    return fetch()
