"""The satori-python server with a scripted platform behind it. It runs in that package's environment.

Tests play the platform through the routes under /control. See satori_server.py.
"""

import itertools
import sys

from satori import Api, Event, Login, MessageObject, User
from satori.element import transform
from satori.parser import parse
from satori.server import JSONResponse, Response, Server

PROXY_PREFIX = "https://cdn.chat.invalid"
LOGINS = [
    Login(sn=1, platform="qq", user=User("10000", name="Astra Box"), features=["message.update"]),
    Login(sn=2, platform="dingtalk", user=User("ding-bot", name="Astra")),
]

server = Server(host="127.0.0.1", port=int(sys.argv[1]), path="/satori", token=sys.argv[2])
calls, faults, said = [], {}, {}
message_numbers = itertools.count(1)


class Platform:
    async def get_logins(self):
        return LOGINS

    @staticmethod
    def proxy_urls():
        return [PROXY_PREFIX]

    def ensure(self, platform, self_id):
        return any((login.platform, login.id) == (platform, self_id) for login in LOGINS)

    async def handle_internal(self, request, path):
        if path.endswith(".jpg"):
            return Response(b"\xff\xd8\xff\xe0" + path.encode(), media_type="image/jpeg")
        return Response(f"contents of {path}", media_type="text/plain")

    async def handle_proxied(self, prefix, url):
        return Response(f"contents of {url}", media_type="text/plain")


def outline(elements):
    return [
        {"type": element.type, "attrs": element.attrs, "children": outline(element.children)}
        for element in elements
    ]


@server.route(Api.MESSAGE_CREATE)
@server.route(Api.MESSAGE_UPDATE)
async def post_message(request):
    elements = parse(request.params["content"])
    transform(elements)  # as a real platform adapter would; it refuses what is not well formed
    script = faults.get(request.params["channel_id"])
    status = script.pop(0) if script else 200
    call = {"method": request.action, "login": f"{request.platform}:{request.self_id}", "status": status}
    calls.append(
        call | request.params | {"elements": outline(elements), "id": f"sent-{next(message_numbers)}"}
    )
    if status != 200:
        return Response("the platform said no", status_code=status)
    return [MessageObject(calls[-1]["id"])] if request.action == Api.MESSAGE_CREATE else None


@server.route(Api.MESSAGE_GET)
async def get_message(request):
    found = said.get((request.params["channel_id"], request.params["message_id"]))
    return found or Response("no such message", status_code=404)


@server.asgi_route("/control/events", methods=["POST"])
async def emit(request):
    event = Event.parse(await request.json())
    if event.type == "message-created":
        said[event.channel.id, event.message.id] = MessageObject(
            event.message.id, event.message.content, user=event.user
        )
    await server.post(event)
    return JSONResponse({})


@server.asgi_route("/control/faults", methods=["POST"])
async def script_faults(request):
    faults.update(await request.json())
    return JSONResponse({})


@server.asgi_route("/control/calls")
async def list_calls(request):
    return JSONResponse(calls)


server.apply(Platform())
server.run()
