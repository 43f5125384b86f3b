"""Telling open pages which Teams have changed, at next to no cost to whoever changed them."""

import asyncio
import logging
import threading
import time
from typing import Any

from channels.layers import get_channel_layer
from django.conf import settings
from django.dispatch import receiver

from astrabox.common.redaction import describe_error
from astrabox.work import aio
from inbox.signals import team_changed

logger = logging.getLogger(__name__)

GROUP = "console"

_PAUSE_SECONDS = 0.2
_PAUSE_AFTER_FAILURE_SECONDS = 2
_SEND_SECONDS = 2


class Announcer:
    """Collects changes, and sends them from a thread of its own that sleeps while there are none."""

    def __init__(self) -> None:
        self.socket_loop: asyncio.AbstractEventLoop | None = None
        """Where this process serves WebSockets, once it has had one."""
        self._teams: set[str] = set()
        self._noted = threading.Event()
        self._thread = threading.Thread(target=self._run, name="announcer", daemon=True)
        self._start_once = threading.Lock()
        self._failing = False

    def note(self, team_key: str) -> None:
        if settings.EMBEDDED and self.socket_loop is None:
            return
        self._teams.add(team_key)
        if not self._noted.is_set():
            self._noted.set()
            if self._start_once.acquire(blocking=False):
                self._thread.start()

    def _run(self) -> None:
        while self._noted.wait():
            self._noted.clear()
            # Popping, unlike swapping the set, cannot lose a key that another thread is adding.
            teams = [self._teams.pop() for _ in range(len(self._teams))]
            self._announce(teams)
            time.sleep(_PAUSE_AFTER_FAILURE_SECONDS if self._failing else _PAUSE_SECONDS)

    def _announce(self, teams: list[str]) -> None:
        try:
            self._send({"type": "teams.changed", "teams": teams})
        except Exception as error:
            if not self._failing:
                logger.warning("Live updates in the console are paused: %s", describe_error(error))
            self._failing = True
            self._teams.update(teams)
            self._noted.set()
        else:
            self._failing = False

    def _send(self, event: dict[str, Any]) -> None:
        layer = get_channel_layer()
        if not settings.EMBEDDED:
            aio.run(layer.group_send(GROUP, event), timeout=_SEND_SECONDS)
        elif self.socket_loop and self.socket_loop.is_running():
            # The in-memory layer may only be touched from the loop that its readers wait on.
            asyncio.run_coroutine_threadsafe(layer.group_send(GROUP, event), self.socket_loop)


announcer = Announcer()


@receiver(team_changed)
def _note(team_key: str, **_: Any) -> None:
    announcer.note(team_key)
