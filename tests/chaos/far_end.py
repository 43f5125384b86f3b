"""One server for all that AstraBox calls: the model, the platform, a site and what a tool changes."""

from collections import Counter

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.chaos.chat import Platform
from tests.chaos.library import Library
from tests.chaos.model import Model
from tests.fakes.server import LoopbackServer


class FarEnd(LoopbackServer):
    def __init__(self):
        self.model, self.platform, self.library = Model(), Platform(), Library()
        self.actions = Counter()
        """How often the tool ran for each message."""
        routes = [*self.model.routes, *self.platform.routes, *self.library.routes]
        super().__init__(Starlette(routes=[*routes, Route("/actions", self._act, methods=["POST"])]))

    async def _act(self, request):
        self.actions.update((await request.json())["keys"])
        return JSONResponse({})
