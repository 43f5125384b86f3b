"""An agent on the `a2a-sdk`'s own server. The first word of a message chooses what it does."""

import asyncio

from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette
from starlette.responses import Response

from tests.fakes.server import LoopbackServer

HEADERS = {"X-Api-Key": "gateway-key-0123"}
CHART = b"\x89PNG\x00\xff chart"


class A2aAgent(LoopbackServer, AgentExecutor):
    """It stands behind a gateway that wants `HEADERS`, and that answers with `statuses` first."""

    def __init__(self, *, streaming=True, binding="JSONRPC", version="1.0", points_at=None):

        async def app(scope, receive, send):
            await self._gateway(scope, receive, send)

        super().__init__(app)
        self.messages, self.cancelled, self.statuses, self.requests = [], [], [], 0
        interface = AgentInterface(
            url=points_at or self.url, protocol_binding=binding, protocol_version=version
        )
        card = AgentCard(
            name="Painter",
            supported_interfaces=[interface],
            capabilities=AgentCapabilities(streaming=streaming),
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        routes = [
            *create_agent_card_routes(card),
            *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
        ]
        self._app = Starlette(routes=[*routes, *create_rest_routes(handler)])

    @property
    def agent(self):
        return {"runtime": "a2a", "runtime_config": {"url": self.url}, "headers": HEADERS}

    async def _gateway(self, scope, receive, send):
        app = self._app
        if scope["type"] == "http":
            self.requests += 1
            if (b"x-api-key", HEADERS["X-Api-Key"].encode()) not in scope["headers"]:
                app = Response(status_code=401)
            elif self.statuses:
                app = Response(status_code=self.statuses.pop(0))
        await app(scope, receive, send)

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        text = context.get_user_input()
        if text.startswith("hello"):
            return await event_queue.enqueue_event(new_text_message("Hello."))
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def say(words):
            return task.new_agent_message([Part(text=words)])

        await task.start_work(say("Mixing paint"))
        match text.split()[0]:
            case "paint":
                await task.add_artifact([Part(text="I have a brush.")])
                await task.add_artifact([Part(raw=CHART, media_type="image/png")], name="chart.png")
                return await task.requires_input(say("Which colour?"))
            case "unsure":
                return await task.requires_input(say("Red or green?"))
            case "sketch":
                await task.add_artifact([Part(text="Size: 10")], "size")
                sketch = Part(raw=CHART, filename="sketch.png")
                return await task.requires_input(task.new_agent_message([Part(text="Like this?"), sketch]))
            case "larger":
                await task.add_artifact([Part(text="Size: 100")], "size")
                return await task.complete()
            case "slow":
                await asyncio.sleep(60)
            case "fail":
                return await task.failed(say("Out of paint."))
        await task.add_artifact([Part(text="It is ")], "text")
        await task.add_artifact([Part(text=f"{text}.")], "text", append=True)
        return await task.complete(say("Done"))

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
