"""A strict Discord: the HTTP API, the Gateway with resumable sessions, and file hosting, for one server."""

import functools
import itertools
import json
import re
import time
from dataclasses import dataclass, field

from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute

from tests.fakes.strict_platform import DATA, FakePlatform, Peer, Refused, units

BOT_TOKEN = "fake.discord.bot-token"
APPLICATION, BOT, BOT_ROLE = "800", "801", "802"
MEMBER, OTHER, OWNER = "901", "902", "903"
CATEGORY, GENERAL, RANDOM, FORUM, DM = "700", "701", "702", "703", "704"
MENTION = f"<@{BOT}>"
POST_MESSAGE = "POST /channels/{channel_id}/messages"
LIST_MESSAGES = "GET /channels/{channel_id}/messages"

_NAMES = {BOT: "Astra Bot", MEMBER: "member", OTHER: "other", OWNER: "owner"}
_MESSAGE_CONTENT = 1 << 15
_numbers = itertools.count(1)


def error(status, code, text="Refused"):
    return JSONResponse({"code": code, "message": text}, status)


def rate_limited(seconds):
    body = {"message": "You are being rate limited.", "retry_after": seconds, "global": False}
    return JSONResponse(body, 429, {"retry-after": str(int(seconds) + 1)})


def snowflake(seconds_ago=0):
    return str((int((time.time() - seconds_ago) * 1000) - 1_420_070_400_000 << 22) + next(_numbers))


def user(user_id, **fields):
    return {"id": user_id, "username": _NAMES.get(user_id, "someone"), "bot": user_id == BOT, **fields}


@dataclass
class Post:
    id: str
    channel: str
    body: dict
    earlier_texts: list = field(default_factory=list)

    @property
    def text(self):
        return self.body["content"]

    @property
    def quote(self):
        return self.body.get("message_reference", {}).get("message_id")

    @property
    def buttons(self):
        return [button for row in self.body.get("components", []) for button in row["components"]]


@dataclass
class Session:
    intents: int
    id: str = field(default_factory=snowflake)
    events: list = field(default_factory=list)
    peer: Peer | None = None

    def dispatch(self, kind, data):
        self.events.append({"op": 0, "t": kind, "d": data, "s": len(self.events) + 1})
        if self.peer:
            self.peer.send(self.events[-1])


class FakeDiscord(FakePlatform):
    def __init__(self):
        operations = {
            "GET /applications/@me": self._application,
            "GET /channels/{channel_id}": self._channel,
            "GET /channels/{channel_id}/messages/{message_id}": self._message,
            "GET /gateway/bot": self._gateway_offer,
            "GET /guilds/{guild_id}": lambda guild_id: self._guild(),
            "GET /guilds/{guild_id}/channels": lambda guild_id: self._guild()["channels"],
            "GET /guilds/{guild_id}/members/{user_id}": self._member,
            "GET /guilds/{guild_id}/roles": lambda guild_id: self.roles,
            "GET /guilds/{guild_id}/threads/active": lambda guild_id: {"threads": self._guild()["threads"]},
            "GET /users/@me": lambda: user(BOT),
            "GET /users/@me/guilds": lambda limit, after="0": [{"id": self.guild}] if self.invited else [],
            "PATCH /channels/{channel_id}/messages/{message_id}": self._edit,
            "POST /channels/{channel_id}/typing": lambda channel_id: None,
            "POST /interactions/{interaction_id}/{interaction_token}/callback": self._callback,
            "POST /users/@me/channels": lambda body: self.channels[DM],
            LIST_MESSAGES: self._history,
            POST_MESSAGE: self._post,
        }
        super().__init__(
            [
                *(self._route(operation, handler) for operation, handler in operations.items()),
                Route(
                    "/api/v10/{path:path}", self._unknown, methods=["GET", "POST", "PATCH", "PUT", "DELETE"]
                ),
                Route("/attachments/{id}", self._file),
                WebSocketRoute("/{door}", self._gateway),
            ]
        )
        self.guild = snowflake()
        in_guild = {"guild_id": self.guild, "parent_id": CATEGORY}
        self.channels = {
            GENERAL: {"id": GENERAL, "type": 0, "name": "general", **in_guild},
            RANDOM: {"id": RANDOM, "type": 0, "name": "random", **in_guild},
            FORUM: {"id": FORUM, "type": 15, "name": "help", **in_guild},
            DM: {"id": DM, "type": 1},
        }
        self.roles = [
            {"id": self.guild, "name": "@everyone", "permissions": "1024"},
            {"id": BOT_ROLE, "name": "Astra Bot", "permissions": "0", "tags": {"bot_id": BOT}},
        ]
        self.members = {MEMBER: [], OTHER: [], OWNER: []}
        self.application = {"id": APPLICATION, "flags": 1 << 19}
        self.invited = True
        self.may_read_history = True
        self.may_attach_files = True
        self.upload_limit = 10 * 1024 * 1024
        self.heartbeat_interval = 41_250
        self.answers_heartbeats = True
        self.heartbeats = 0
        self.sessions_left = 1000
        self.resume_url = f"{self.socket_url}/resume"
        self.identifies = 0
        self.resumes = 0
        self.session = None
        self.posts = []
        self.messages = {}
        self.unanswered_presses = set()
        self._files = {}
        self._nonces = {}

    @property
    def config(self):
        return {"api_base_url": f"{self.url}/api/v10"}

    @property
    def credentials(self):
        return {"bot_token": BOT_TOKEN}

    @property
    def peer(self):
        return self.session and self.session.peer

    # What people do

    def say(self, text, *, channel=GENERAL, author=MEMBER, reply_to=None, **fields):
        message = {
            "id": snowflake(),
            "type": 0,
            "channel_id": channel,
            "author": user(author),
            "content": text,
            "mentions": [user(user_id) for user_id in re.findall(r"<@!?(\d+)>", text)],
            "mention_roles": re.findall(r"<@&(\d+)>", text),
            "mention_everyone": "@everyone" in text,
        }
        if reply_to:
            quoted = self.messages.get(reply_to)
            message |= {
                "type": 19,
                "message_reference": {"message_id": reply_to},
                "referenced_message": quoted,
            }
        return self._publish(message | fields)

    def start_thread(self, parent=GENERAL, thread_id=None):
        thread = {"id": thread_id or snowflake(), "type": 11, "guild_id": self.guild, "parent_id": parent}
        self.channels[thread["id"]] = thread
        self.dispatch("THREAD_CREATE", thread)
        return thread["id"]

    def delete(self, message_id):
        message = self.messages.pop(message_id)
        self.dispatch("MESSAGE_DELETE", {"id": message_id, **self._where(message["channel_id"])})

    def react(self, post, name, *, removed=False, author=MEMBER):
        """Only a session with the intent for reactions hears of it."""
        where = self._where(post.channel)
        event = {"user_id": author, "message_id": post.id, "emoji": {"id": None, "name": name}, "type": 0}
        if "guild_id" in where and not removed:
            event["member"] = {"user": user(author)}
        if self.session.intents & (1 << 10 if "guild_id" in where else 1 << 13):
            self.dispatch("MESSAGE_REACTION_REMOVE" if removed else "MESSAGE_REACTION_ADD", event | where)

    def press(self, post, button, author=MEMBER):
        where = self._where(post.channel)
        who = {"member": {"user": user(author)}} if "guild_id" in where else {"user": user(author)}
        press = {"id": snowflake(), "type": 3, "token": f"press-{next(_numbers)}", "message": {"id": post.id}}
        self.unanswered_presses.add((press["id"], press["token"]))
        details = {"data": {"custom_id": button["custom_id"]}, "channel": self.channels[post.channel]}
        self.dispatch("INTERACTION_CREATE", press | where | who | details)

    def upload(self, name, data, content_type="text/plain", redirect=None):
        file = {"id": snowflake(), "filename": name, "content_type": content_type}
        self._files[file["id"]] = (data, content_type, redirect)
        return {**file, "url": self.signed_url(file["id"])}

    def signed_url(self, file_id, lasts=24 * 3600):
        return f"{self.url}/attachments/{file_id}?ex={int(time.time()) + lasts:x}&hm=0"

    def dispatch(self, kind, data):
        with self.lock:
            if self.session:
                self.session.dispatch(kind, data)

    def expire_session(self):
        """Forget the session, as Discord does some time after a disconnection."""
        with self.lock:
            self.session = None

    def _where(self, channel_id):
        guild_id = self.channels[channel_id].get("guild_id")
        return {"channel_id": channel_id} | ({"guild_id": guild_id} if guild_id else {})

    def _publish(self, message):
        with self.lock:
            self.messages[message["id"]] = message
            self.channels[message["channel_id"]]["last_message_id"] = message["id"]
            event = message | self._where(message["channel_id"])
            private = "guild_id" in event and MENTION not in message["content"]
            withheld = private and self.session and not self.session.intents & _MESSAGE_CONTENT
            self.dispatch("MESSAGE_CREATE", event | ({"content": "", "attachments": []} if withheld else {}))
        return message

    # The Gateway

    async def _gateway(self, socket):
        if dict(socket.query_params) != {"v": "10", "encoding": "json"}:
            self.violations.append(f"connected with {socket.query_params}")
        await socket.accept()
        peer = Peer(socket)
        peer.send({"op": 10, "d": {"heartbeat_interval": self.heartbeat_interval}, "s": None, "t": None})
        await peer.run(functools.partial(self._on_frame, peer))
        with self.lock:
            if self.peer is peer:
                self.session.peer = None
                if peer.close_code in (1000, 1001):
                    self.session = None

    def _on_frame(self, peer, frame):
        with self.lock:
            if frame["op"] == 1:
                self.heartbeats += 1
                if self.answers_heartbeats:
                    peer.send({"op": 11})
            elif frame["d"]["token"] != BOT_TOKEN:
                peer.close(4004)
            else:
                {2: self._identify, 6: self._resume}[frame["op"]](peer, **frame["d"])

    def _identify(self, peer, token, intents, properties):
        self.identifies += 1
        self.sessions_left -= 1
        if self.sessions_left < 0:
            self.violations.append("identified past the daily limit, which resets the token")
        if intents & _MESSAGE_CONTENT and not self.application["flags"]:
            peer.close(4014)
            return
        self.session = Session(intents, peer=peer)
        ready = {"session_id": self.session.id, "resume_gateway_url": self.resume_url, "user": user(BOT)}
        self.session.dispatch("READY", ready)
        self.session.dispatch("GUILD_CREATE", json.loads(json.dumps(self._guild())))

    def _resume(self, peer, token, session_id, seq):
        if self.session is None or self.session.id != session_id:
            peer.send({"op": 9, "d": False})
        elif seq > len(self.session.events):
            peer.close(4007)
        else:
            self.resumes += 1
            self.session.peer = peer
            for event in self.session.events[seq:]:
                peer.send(event)
            self.session.dispatch("RESUMED", {})

    # HTTP

    def _route(self, operation, handler):
        method, path = operation.split()

        async def endpoint(request):
            raw, uploads = await _read(request)
            arguments = {
                **request.path_params,
                **request.query_params,
                **({"body": json.loads(raw)} if raw else {}),
            }

            def handle():
                self._check(operation, request, arguments.get("body"))
                answer = handler(**arguments, **({"uploads": uploads} if uploads else {}))
                return Response(status_code=204) if answer is None else JSONResponse(answer)

            return self._serve(operation, arguments, handle)

        return Route(f"/api/v10{path}", endpoint, methods=[method])

    def _unknown(self, request):
        self.violations.append(f"{request.method} {request.url.path} is no operation")
        return error(404, 0)

    def _require(self, holds, rule):
        if not holds:
            self.violations.append(rule)
            raise Refused(error(400, 50035, "Invalid Form Body"))

    def _check(self, operation, request, body):
        self._require(re.fullmatch(r"DiscordBot \(.+, .+\)", request.headers["user-agent"]), "the User-Agent")
        if request.headers.get("authorization") != f"Bot {BOT_TOKEN}":
            raise Refused(error(401, 0, "401: Unauthorized"))
        problems = list(_against_specification(operation, request.query_params, body))
        self._require(not problems, f"{operation}: {problems}")

    def _check_message(self, body):
        rows = [row["components"] for row in body.get("components", [])]
        buttons = [button for row in rows for button in row]
        self._require(body["content"].strip() and units(body["content"]) <= 2000, "the content's length")
        notifying = {key: value for key, value in body.get("allowed_mentions", {}).items() if key != "users"}
        self._require(notifying == {"parse": []}, "a message that may notify whomever it names")
        self._require(len(body.get("nonce", "")) <= 25, "the nonce's length")
        self._require(len(rows) <= 5 and all(0 < len(row) <= 5 for row in rows), "the rows of buttons")
        self._require(
            all(0 < units(b["label"]) <= 80 and len(b["custom_id"]) <= 100 for b in buttons), "a button"
        )

    def _application(self):
        return self.application

    def _gateway_offer(self):
        limit = {
            "total": 1000,
            "remaining": self.sessions_left,
            "reset_after": 7_200_000,
            "max_concurrency": 1,
        }
        return {"url": f"{self.socket_url}/gateway", "shards": 1, "session_start_limit": limit}

    def _guild(self):
        channels = [channel for channel in self.channels.values() if channel["type"] in (0, 15)]
        threads = [channel for channel in self.channels.values() if channel["type"] == 11]
        return {
            "id": self.guild,
            "owner_id": OWNER,
            "roles": self.roles,
            "channels": channels,
            "threads": threads,
        }

    def _member(self, guild_id, user_id):
        if user_id not in self.members:
            raise Refused(error(404, 10007, "Unknown Member"))
        return {"user": user(user_id), "roles": self.members[user_id]}

    def _channel(self, channel_id):
        if channel_id not in self.channels:
            raise Refused(error(404, 10003, "Unknown Channel"))
        return self.channels[channel_id]

    def _message(self, channel_id, message_id):
        if self.messages.get(message_id, {}).get("channel_id") != channel_id:
            raise Refused(error(404, 10008, "Unknown Message"))
        return self.messages[message_id]

    def _history(self, channel_id, limit, after=None, before=None):
        self._require(int(limit) <= 100 and self._channel(channel_id)["type"] != 15, "a request for history")
        said = sorted(
            (m for m in self.messages.values() if m["channel_id"] == channel_id), key=lambda m: int(m["id"])
        )
        if before:
            return [m for m in said if int(m["id"]) < int(before)][-int(limit) :][::-1]
        return [m for m in said if int(m["id"]) > int(after)][: int(limit)][::-1]

    def _check_uploads(self, body, uploads):
        self._require(body.get("allowed_mentions") == {"parse": []}, "a message that may notify")
        named = {f"files[{each['id']}]" for each in body["attachments"]}
        self._require(named == set(uploads), "attachments that do not match the files")
        if any(len(data) > self.upload_limit for data in uploads.values()):
            raise Refused(error(413, 40005, "Request entity too large"))
        if not self.may_attach_files:
            raise Refused(error(403, 50013, "Missing Permissions"))

    def _post(self, channel_id, body, uploads=None):
        self._channel(channel_id)
        if seconds := self._seconds_to_wait(channel_id):
            raise Refused(rate_limited(seconds))
        if uploads:
            self._check_uploads(body, uploads)
            files = [(each["filename"], uploads[f"files[{each['id']}]"]) for each in body["attachments"]]
            body = {"content": "", **body, "files": files}
        else:
            self._check_message(body)
        if body.get("enforce_nonce") and body["nonce"] in self._nonces:
            return self._nonces[body["nonce"]]
        post = Post(snowflake(), channel_id, self._with_valid_reference(body))
        self.posts.append(post)
        message = {"id": post.id, "channel_id": channel_id, "author": user(BOT), "content": post.text.strip()}
        self._nonces[body.get("nonce")] = self._publish({**message, "components": body.get("components", [])})
        return self.messages[post.id]

    def _with_valid_reference(self, body):
        reference = body.get("message_reference")
        if reference and not self.may_read_history:
            raise Refused(error(403, 160002, "Cannot reply without permission to read message history"))
        if not reference or reference["message_id"] in self.messages:
            return body
        if reference.get("fail_if_not_exists", True):
            raise Refused(error(400, 50035, "Invalid Form Body"))
        return {key: value for key, value in body.items() if key != "message_reference"}

    def _edit(self, channel_id, message_id, body):
        message = self._message(channel_id, message_id)
        self._check_message(body)
        post = next(post for post in self.posts if post.id == message_id)
        post.earlier_texts.append(post.text)
        post.body = post.body | body
        message |= {"content": post.text.strip(), "components": body.get("components", [])}
        self.dispatch("MESSAGE_UPDATE", message | self._where(channel_id))
        return message

    def _callback(self, interaction_id, interaction_token, body):
        if (interaction_id, interaction_token) not in self.unanswered_presses:
            raise Refused(error(404, 10062, "Unknown interaction"))
        self._require(body["type"] in (6, 7), "the answer to a press")
        self.unanswered_presses.remove((interaction_id, interaction_token))

    async def _file(self, request):
        if "authorization" in request.headers:
            self.violations.append("sent the bot token to the file host")
        if int(request.query_params["ex"], 16) < time.time():
            return Response("This content is no longer available.", 404)
        data, content_type, redirect = self._files[request.path_params["id"]]
        return RedirectResponse(redirect) if redirect else Response(data, media_type=content_type)


@functools.cache
def _specification():
    path = DATA / "discord-api-spec" / "openapi.json"
    return json.loads(path.read_text()) if path.exists() else None


async def _read(request):
    """The request's JSON, and its files by the name of their field."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.body(), {}
    async with request.form() as form:
        return form["payload_json"], {
            name: await form[name].read() for name in form if name != "payload_json"
        }


def _against_specification(operation, query, body):
    """How a request departs from Discord's OpenAPI document, where that is at hand."""
    if (specification := _specification()) is None:
        return
    from jsonschema import Draft202012Validator

    method, path = operation.split()
    described = specification["paths"][path][method.lower()]
    yield from set(query) - {parameter["name"] for parameter in described.get("parameters", [])}
    if body is not None:
        schema = described["requestBody"]["content"]["application/json"]["schema"]
        closed = {**schema, "unevaluatedProperties": False, "components": specification["components"]}
        yield from (problem.message for problem in Draft202012Validator(closed).iter_errors(body))
