"""The console's WebSockets, which say that a page is out of date and run backtests."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlsplit

from asgiref.sync import async_to_sync
from channels.auth import AuthMiddlewareStack
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.contrib.auth.models import User
from django.template.loader import render_to_string
from django.urls import path, re_path
from redis import RedisError

from astrabox.common.payloads import parse_json_object
from astrabox.common.utils.errors import APIError
from channels_app.console.watch import live
from channels_app.console.watch.pages import READ, cleaned
from channels_app.console.watch.simulator_views import BACKTEST, BacktestForm, backtest
from channels_app.console.watch.uploads import Upload
from judges.backtest.samples import Plan

logger = logging.getLogger(__name__)

# The page reconnects, which checks its login again and renews its place in the group.
_LIFETIME_SECONDS = 3600
_PROGRESS_STEPS = 500


class _StaffSocket(AsyncJsonWebsocketConsumer):
    permissions: Sequence[str]

    async def websocket_connect(self, message: dict[str, Any]) -> None:
        if self._from_our_page() and await database_sync_to_async(self._permitted)():
            await super().websocket_connect(message)
        else:
            await self.close()

    def _from_our_page(self) -> bool:
        """Whether one of our pages opened the socket.

        A browser sends our cookies with any site's WebSocket, but names that site as the origin.
        """
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        origin = headers.get("origin", "")
        with suppress(ValueError):
            return bool(origin) and (
                origin == settings.PUBLIC_URL or urlsplit(origin).netloc == headers.get("host")
            )
        return False

    def _permitted(self) -> bool:
        """Whether the user has the permissions now. The scope has only those from when the socket opened."""
        user = User.objects.filter(pk=self.scope["user"].pk, is_active=True, is_staff=True).first()
        return user is not None and user.has_perms(self.permissions)


class LiveSocket(_StaffSocket):
    """Tells a page that something changed, and sends no content.

    The page fetches what it shows, under the user's current permissions.
    """

    permissions = (READ,)
    groups = [live.GROUP]
    _expiry: asyncio.Task[None] | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        except RedisError:
            logger.debug("A live socket closed, as Redis is away. Its page will try again.")
            with suppress(RuntimeError):  # It had closed already.
                await send({"type": "websocket.close"})
        finally:
            if self._expiry:
                self._expiry.cancel()

    async def connect(self) -> None:
        live.announcer.socket_loop = asyncio.get_running_loop()
        self._teams = set(parse_qs(self.scope["query_string"].decode("latin-1")).get("team", ()))
        self._expiry = asyncio.create_task(self._expire())
        await self.accept()

    async def receive(self, **_: Any) -> None:
        """Ignore what a page sends, as pages only listen."""

    async def teams_changed(self, event: dict[str, Any]) -> None:
        if self._expiry and self._teams.intersection(event["teams"]):
            await self.send_json({"type": "changed"})

    async def _expire(self) -> None:
        await asyncio.sleep(_LIFETIME_SECONDS)
        await self.close()


class _Abandoned(Exception):
    pass


class BacktestSocket(_StaffSocket):
    """Runs one backtest in the process that holds the socket, and stops it when the socket closes.

    The page may first send an export: `{"upload": NAME, "folder": BOOL}`, then its bytes, with
    `{"file": PATH}` before each file of a folder. Then it sends the draft. If the report offers
    to write replies, the socket stays open, and the page's next message accepts.
    """

    permissions = BACKTEST
    channel_layer_alias = None

    def __init__(self) -> None:
        super().__init__()
        self._running: asyncio.Task[None] | None = None
        self._upload: Upload | None = None
        self._accepted = asyncio.Event()
        self._closed = False

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **_: Any) -> None:
        if self._running:
            self._accepted.set()
        elif not self._closed:
            async with self._reporting():
                await self._take(bytes_data if text_data is None else parse_json_object(text_data))

    async def _take(self, sent: dict[str, Any] | bytes | None) -> None:
        match sent:
            case bytes() if self._upload:
                await asyncio.to_thread(self._upload.write, sent)
            case {"file": str(path)} if self._upload:
                self._upload.begin(path)
            case {"upload": str(name), **options} if not self._upload:
                self._upload = Upload(name, is_folder=bool(options.get("folder")))
            case dict():
                self._running = asyncio.create_task(self._run(sent))

    async def disconnect(self, code: int) -> None:
        self._closed = True
        self._accepted.set()
        if self._upload and not self._running:
            self._upload.discard()

    async def _run(self, asked: dict[str, Any]) -> None:
        async with self._reporting():
            html, plan = await database_sync_to_async(self._report, thread_sensitive=False)(asked)
            self._accepted.clear()
            await self._tell({"type": "report", "html": html, "offers": bool(plan)}, close=not plan)
            if plan:
                await self._accepted.wait()
                html = await database_sync_to_async(self._answers, thread_sensitive=False)(plan)
                await self._tell({"type": "answers", "html": html}, close=True)

    @asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        """Tell the page why its backtest failed, and close."""
        with suppress(_Abandoned):
            try:
                yield
            except _Abandoned:
                raise
            except APIError as error:
                await self._refuse(error.message)
            except Exception:
                logger.exception("A backtest failed.")
                await self._refuse("The backtest failed. The server's log says why.")

    async def _refuse(self, message: str) -> None:
        await self._tell({"type": "refused", "message": message}, close=True)
        self._closed = True

    def _report(self, asked: dict[str, Any]) -> tuple[str, Plan | None]:
        lines = self._upload.read() if self._upload else None
        self._check_permitted()
        context, plan = backtest(cleaned(BacktestForm(asked)), lines, self._progress)
        context["may_apply"] = self.scope["user"].has_perm("deployments.change_deployment")
        return render_to_string("console/watch/backtest_report.html", context), plan

    def _answers(self, plan: Plan) -> str:
        self._check_permitted()
        written = plan.write(partial(self._progress, "Writing"))
        return render_to_string("console/watch/backtest_answers.html", {"written": written})

    def _check_permitted(self) -> None:
        if not self._permitted():
            raise APIError("PERMISSION_DENIED", "You may no longer run a backtest.", 403)

    def _progress(self, doing: str, done: int, total: int) -> None:
        if self._closed or done == total or done % (total // _PROGRESS_STEPS + 1) == 0:
            async_to_sync(self._tell)({"type": "progress", "doing": doing, "done": done, "total": total})

    async def _tell(self, event: dict[str, Any], *, close: bool = False) -> None:
        if self._closed:
            raise _Abandoned
        try:
            await self.send_json(event, close=close)
        except OSError:  # How an ASGI server says that the browser has just gone.
            raise _Abandoned from None


class _NoSuchSocket(WebsocketDenier):
    channel_layer_alias = None


application = AuthMiddlewareStack(
    URLRouter(
        [
            path("admin/sockets/live/", LiveSocket.as_asgi()),
            path("admin/sockets/backtest/", BacktestSocket.as_asgi()),
            re_path("", _NoSuchSocket.as_asgi()),
        ]
    )
)
