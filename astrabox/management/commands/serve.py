import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
from argparse import ArgumentTypeError
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from astrabox import plugins
from astrabox.db.locks import release_connection
from astrabox.server import address, startup
from astrabox.server.worker import start_worker, wait_for_running_work
from astrabox.signals import sources_starting, worker_started
from astrabox.work.runner import stopping

logger = logging.getLogger(__name__)

PARTS = ("web", "worker", "sources")

# Connections and recovered work get the processor first.
_SETTLING_SECONDS = 1


def _parts(text: str) -> set[str]:
    chosen = {part.strip() for part in text.split(",")}
    if not chosen <= set(PARTS):
        raise ArgumentTypeError(f"choose from {', '.join(PARTS)}, separated by commas")
    return chosen


class Command(BaseCommand):
    help = "Set up whatever is missing, then run the web server, the worker and the source connections."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--only", type=_parts, default=set(PARTS), help="Some of: web,worker,sources.")

    def handle(self, *args: Any, host: str, port: int, only: set[str], **options: Any) -> None:
        plugins.load_all()
        self._folder_lock = startup.lock_data_folder() if settings.EMBEDDED else None
        listener = _listen(host, port) if "web" in only else None
        lines = startup.prepare()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())

        if "worker" in only:
            start_worker()
        threads: list[Any] = (
            [thread for _, thread in sources_starting.send(None)] if "sources" in only else []
        )
        if listener:
            threads.append(_start_web(listener))
            lines.insert(0, f"AstraBox is ready. Console: {address.public_url()}/admin/")
        else:
            lines = [f"AstraBox is ready: {', '.join(sorted(only))}.", *lines]
        release_connection()
        self.stdout.write("\n".join([*lines, f"Data folder: {settings.HOME}"]))
        self.stdout.flush()

        if not stopping.wait(_SETTLING_SECONDS):
            _load_ahead(only)
        gc.freeze()  # What start-up made lives as long as the process, so collections can skip it.
        stopping.wait()
        _shut_down(threads)


def _load_ahead(parts: set[str]) -> None:
    """Load what the first request and the first Turn would otherwise wait for."""
    if "web" in parts:
        import_module(settings.ROOT_URLCONF)
    if "worker" in parts:
        worker_started.send_robust(None)
        release_connection()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port} ({error}). Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    address.record_local_url(f"http://{reachable}:{listener.getsockname()[1]}")
    return listener


def _start_web(listener: socket.socket) -> threading.Thread:
    import uvicorn

    from astrabox.asgi import application

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            """Wait for shutdown, waking twice a second where Uvicorn's own loop wakes ten times.

            A tick of 0 renews the Date header.
            """
            while not (await self.on_tick(0) or stopping.is_set()):
                await asyncio.sleep(0.5)

    # No access log: a deferred Turn's address holds its token.
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=int(settings.SHUTDOWN_SECONDS),
    )
    config.load()
    thread = threading.Thread(target=Server(config).run, args=([listener],), name="web", daemon=True)
    thread.start()
    return thread


def _shut_down(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + settings.SHUTDOWN_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if unfinished := wait_for_running_work(deadline):
        logger.warning("Stopping with %d tasks unfinished. The next worker takes them over.", unfinished)
    logger.info("Stopped.")
    logging.shutdown()
    # The interpreter would wait for the unfinished tasks, which the next worker takes over from their rows.
    os._exit(0)
