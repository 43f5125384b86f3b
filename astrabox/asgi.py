"""The ASGI application: WebSockets go to Channels, and HTTP to Django's WSGI handler.

The WSGI handler in a thread pool takes half the CPU of Django's ASGI handler for our views.
"""

import asyncio
import os
from typing import Any

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "astrabox.settings")

import django
from channels.routing import ProtocolTypeRouter
from django.utils.module_loading import import_string

from astrabox.server.http import HttpApplication

django.setup(set_prefix=False)


async def _websocket(*arguments: Any) -> None:
    """Hand a WebSocket to the console.

    Its code is imported when first needed, in a thread, so that the event loop keeps answering triggers.
    """
    sockets = await asyncio.to_thread(import_string, "channels_app.console.watch.sockets.application")
    await sockets(*arguments)


application = ProtocolTypeRouter({"http": HttpApplication(), "websocket": _websocket})
