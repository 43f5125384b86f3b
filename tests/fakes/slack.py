"""A strict Slack: the Web API, Socket Mode, the Events API and file hosting, for one workspace."""

import functools
import hashlib
import hmac
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute

from tests.fakes.strict_platform import DATA, FakePlatform, Peer, Refused, units

BOT_TOKEN = "xoxb-fake-bot-token"
APP_TOKEN = "xapp-fake-app-token"
USER_TOKEN = "xoxp-fake-user-token"
SIGNING_SECRET = "8f742231b10e8888abcd99yyyzzz85a5"
BOT, BOT_ID = "UBOT", "BBOT"
MEMBER, OTHER = "UMEMBER", "UOTHER"
GENERAL, RANDOM, DM = "CGENERAL", "CRANDOM", "DMEMBER"
MENTION = f"<@{BOT}>"

SCOPES = {
    *("app_mentions:read", "chat:write", "files:read", "files:write", "im:history", "im:read", "users:read"),
    "reactions:read",
    *(f"{kind}:{right}" for kind in ("channels", "groups", "mpim") for right in ("history", "read")),
}
_CONTENT = {"channel", "text", "markdown_text", "blocks", "parse", "link_names", "metadata"}
_HISTORY = {"channel", "oldest", "include_all_metadata"}
# Each method's scope and arguments.
_METHODS = {
    "apps.connections.open": (None, set()),
    "assistant.threads.setStatus": ("chat:write", {"channel_id", "thread_ts", "status"}),
    "auth.test": (None, set()),
    "chat.postEphemeral": ("chat:write", _CONTENT | {"user", "thread_ts"}),
    "chat.postMessage": ("chat:write", _CONTENT | {"thread_ts", "mrkdwn", "unfurl_links", "unfurl_media"}),
    "chat.update": ("chat:write", _CONTENT | {"ts"}),
    "conversations.history": ("channels:history", _HISTORY | {"limit", "cursor"}),
    "conversations.info": ("channels:read", {"channel"}),
    "conversations.replies": ("channels:history", _HISTORY | {"ts", "latest", "limit", "cursor"}),
    "files.completeUploadExternal": ("files:write", {"files", "channel_id", "thread_ts"}),
    "files.getUploadURLExternal": ("files:write", {"filename", "length"}),
    "files.info": ("files:read", {"file"}),
    "users.conversations": (None, {"types", "exclude_archived", "limit", "cursor"}),
    "users.info": ("users:read", {"user"}),
}
_FORM_ONLY = ("conversations.", "files.info", "users.")
_NOTIFIES = re.compile(r"<!(?:channel|here|everyone|group|subteam)|<@|(?<![\w/`])@(?:channel|here|everyone)")
_numbers = itertools.count(1)


def error(code, status=200, **headers):
    return JSONResponse({"ok": False, "error": code}, status, headers)


def rate_limited(seconds):
    return error("ratelimited", 429, **{"retry-after": str(seconds)})


def signed(payload, secret=SIGNING_SECRET, at=None):
    """The headers and body with which Slack would post `payload`."""
    if payload.get("type") == "block_actions":
        body, media_type = urlencode({"payload": json.dumps(payload)}), "application/x-www-form-urlencoded"
    else:
        body, media_type = json.dumps(payload), "application/json"
    return sign(body.encode(), media_type, secret, at), body.encode()


def sign(body, media_type="application/json", secret=SIGNING_SECRET, at=None):
    timestamp = str(int(at or time.time()))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {
        "content-type": media_type,
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": f"v0={digest}",
    }


def next_ts():
    return f"{int(time.time())}.{next(_numbers):06}"


def callback(event):
    return {"type": "event_callback", "event_id": f"Ev{next(_numbers)}", "event": event}


def message(text, *, channel=GENERAL, user=MEMBER, **fields):
    kind = "im" if channel.startswith("D") else "channel"
    event = {"type": "message", "channel": channel, "channel_type": kind, "user": user, "text": text}
    return {**event, "ts": next_ts(), **fields}


def as_app_mention(event):
    return {key: value for key, value in event.items() if key != "channel_type"} | {"type": "app_mention"}


def deletion(event):
    fields = {"subtype": "message_deleted", "channel": event["channel"], "deleted_ts": event["ts"]}
    return {"type": "message", "ts": next_ts(), **fields}


def edit(event, **changes):
    fields = {"subtype": "message_changed", "channel": event["channel"], "message": event | changes}
    return {"type": "message", "ts": next_ts(), "previous_message": event, **fields}


def press(post, button, user=MEMBER):
    return {
        "type": "block_actions",
        "user": {"id": user, "name": user.lower()},
        "channel": {"id": post.channel},
        "message": {"ts": post.ts, "thread_ts": post.thread_ts},
        "actions": [{**button, "action_ts": next_ts()}],
    }


@dataclass
class Post:
    channel: str
    ts: str
    thread_ts: str | None
    arguments: dict
    only_for: str | None = None
    earlier_texts: list = field(default_factory=list)

    @property
    def text(self):
        markdown = [block["text"] for block in self._blocks("markdown")]
        return "".join(markdown) or self.arguments.get("markdown_text") or self.arguments["text"]

    @property
    def buttons(self):
        return [button for block in self._blocks("actions") for button in block["elements"]]

    def _blocks(self, kind):
        return [block for block in self.arguments.get("blocks", []) if block["type"] == kind]


class FakeSlack(FakePlatform):
    def __init__(self):
        super().__init__(
            [
                Route("/api/{method}", self._api, methods=["POST"]),
                Route("/upload/{id}", self._receive_upload, methods=["POST"]),
                Route("/files/{id}", self._file),
                WebSocketRoute("/link/{ticket}", self._link),
            ]
        )
        self.team = f"T{time.time_ns()}"
        self.scopes = set(SCOPES)
        self.users = {
            MEMBER: {"name": "member", "profile": {"display_name": "Member"}},
            OTHER: {"name": "other", "profile": {"display_name": "", "real_name": "Other"}},
        }
        self.channels = {GENERAL: "general", RANDOM: "random", DM: None}
        self.posts = []
        self.history = []
        """The messages of people and other apps that `conversations.history` and `.replies` find."""
        self.deleted = set()
        self.refuses_markup = False
        self.peers = []
        self.most_peers = 0
        self.unacknowledged = {}
        self._files = {}
        self._offers = {}
        self.shared = []
        """The bot's files: each has `name`, `data`, `channel_id`, `thread_ts` and `ts`."""
        self._tickets = set()
        self._edits = []
        self._awake = threading.Event()
        self._awake.set()

    def __exit__(self, *exc_info):
        self._awake.set()
        super().__exit__(*exc_info)

    @property
    def config(self):
        return {"api_base_url": f"{self.url}/api"}

    @property
    def credentials(self):
        return {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN}

    def say(self, text, **fields):
        """Someone posts. A mention in a channel arrives twice, as it does from Slack."""
        event = message(text, **fields)
        self.push(callback(event))
        if MENTION in text and event["channel_type"] != "im":
            self.push(callback(as_app_mention(event)))
        return event

    def react(self, post, name, *, removed=False, user=MEMBER):
        if "reactions:read" in self.scopes:
            item = {"type": "message", "channel": post.channel, "ts": post.ts}
            kind = "reaction_removed" if removed else "reaction_added"
            event = {"type": kind, "user": user, "reaction": name, "item": item, "item_user": BOT}
            self.push(callback(event | {"event_ts": post.ts}))

    def push(self, payload, **fields):
        """Send an envelope now or on the next connection, and on each one until it is acknowledged."""
        kind = "interactive" if payload.get("type") == "block_actions" else "events_api"
        envelope = {"envelope_id": f"envelope-{next(_numbers)}", "type": kind, "payload": payload, **fields}
        with self.lock:
            self.unacknowledged[envelope["envelope_id"]] = envelope
            if self.peers:
                self.peers[-1].send(envelope)

    def upload(self, name, data, mimetype="text/plain", redirect=None):
        file_id = f"F{next(_numbers)}"
        file = {
            "id": file_id,
            "name": name,
            "mimetype": mimetype,
            "url_private": f"{self.url}/files/{file_id}",
        }
        self._files[file_id] = (file, data, redirect)
        return file

    def freeze(self):
        """Stop reading and writing, without closing anything."""
        self._awake.clear()
        self.peers[-1]._loop.call_soon_threadsafe(self._awake.wait, 60)

    async def _link(self, socket):
        if socket.path_params["ticket"] not in self._tickets:
            return await socket.close()
        self._tickets.remove(socket.path_params["ticket"])
        await socket.accept()
        peer = Peer(socket)
        with self.lock:
            self.peers.append(peer)
            self.most_peers = max(self.most_peers, len(self.peers))
            peer.send({"type": "hello", "num_connections": len(self.peers)})
            for envelope in self.unacknowledged.values():
                peer.send({**envelope, "retry_attempt": 1, "retry_reason": "timeout"})
        try:
            return await peer.run(self._acknowledge)
        finally:
            with self.lock:
                self.peers.remove(peer)

    def _acknowledge(self, frame):
        with self.lock:
            self.unacknowledged.pop(frame["envelope_id"], None)

    async def _file(self, request):
        file, data, redirect = self._files[request.path_params["id"]]
        if request.headers.get("authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return HTMLResponse("<title>Sign in</title>")
        return RedirectResponse(redirect) if redirect else Response(data, media_type=file["mimetype"])

    async def _api(self, request):
        method, body = request.path_params["method"], (await request.body()).decode()
        is_json = request.headers.get("content-type", "").startswith("application/json")
        arguments = json.loads(body) if is_json else dict(parse_qsl(body))
        token = request.headers.get("authorization", "").removeprefix("Bearer ")

        def handle():
            self._check_call(method, arguments, is_json)
            self._check_token(method, token)
            answer = getattr(self, "_" + method.replace(".", "_").lower())(arguments)
            if token == USER_TOKEN:
                del answer["bot_id"]
            return JSONResponse({"ok": True, **answer}, headers={"x-oauth-scopes": ",".join(self.scopes)})

        return self._serve(method, arguments, handle)

    def _require(self, holds, code, rule):
        if not holds:
            self.violations.append(rule)
            raise Refused(error(code))

    def _check_call(self, method, arguments, is_json):
        known = method in _METHODS and method in (_published_methods() or _METHODS)
        self._require(known, "unknown_method", f"{method} is no method")
        self._require(
            set(arguments) <= _METHODS[method][1], "invalid_arguments", f"{method}: {set(arguments)}"
        )
        self._require(not (is_json and method.startswith(_FORM_ONLY)), "invalid_arguments", f"{method}: JSON")

    def _check_token(self, method, token):
        if token not in (BOT_TOKEN, APP_TOKEN, USER_TOKEN):
            raise Refused(error("invalid_auth"))
        if (token == APP_TOKEN) != (method == "apps.connections.open"):
            raise Refused(error("not_allowed_token_type"))
        if _METHODS[method][0] not in {None, *self.scopes}:
            raise Refused(error("missing_scope"))

    def _check_content(self, arguments, text_limit):
        markdown, text, blocks = (arguments.get(key) for key in ("markdown_text", "text", "blocks"))
        self._require(markdown or text or blocks, "no_text", "an empty message")
        self._require(
            not (markdown and (text or blocks)), "markdown_text_conflict", "markdown_text not alone"
        )
        self._require(units(text or "") <= text_limit, "msg_too_long", "text is too long")
        markdown = markdown or "".join(block.get("text", "") for block in blocks or [])
        self._require(units(markdown) <= 12_000, "msg_too_long", "Markdown is too long")
        if _NOTIFIES.search(markdown) or re.search("<[!@]", text or "") or arguments.get("link_names"):
            self.violations.append(f"a message that notifies: {markdown or text}")
        for block in blocks or []:
            self._check_block(block)
        if self.refuses_markup and markdown:
            raise Refused(error("invalid_blocks"))

    def _check_block(self, block):
        buttons = block.get("elements", [])
        fits = (
            block["type"] in ("markdown", "actions")
            and (block["type"] == "markdown" or 0 < len(buttons) <= 25)
            and len({button["action_id"] for button in buttons}) == len(buttons)
            and all(
                0 < units(button["text"]["text"]) <= 75 and len(button["value"]) <= 2000 for button in buttons
            )
            and all(_has_shape(button, _published_button() or button) for button in buttons)
        )
        self._require(fits, "invalid_blocks", f"an invalid block: {block}")

    def _channel(self, arguments):
        if arguments["channel"] not in self.channels:
            raise Refused(error("channel_not_found"))
        return arguments["channel"]

    def _auth_test(self, arguments):
        return {"team_id": self.team, "user_id": BOT, "bot_id": BOT_ID, "user": "astra"}

    def _apps_connections_open(self, arguments):
        self._tickets.add(ticket := f"ticket-{next(_numbers)}")
        return {"url": f"{self.socket_url}/link/{ticket}"}

    def _chat_postmessage(self, arguments):
        post = self._store(arguments)
        if self.peers:
            echo = message(post.text, channel=post.channel, user=BOT, bot_id=BOT_ID, ts=post.ts)
            self.push(callback({**echo, "thread_ts": post.thread_ts}))
        return {"channel": post.channel, "ts": post.ts}

    def _chat_postephemeral(self, arguments):
        return {"message_ts": self._store(arguments).ts}

    def _store(self, arguments):
        channel, thread_ts = self._channel(arguments), arguments.get("thread_ts")
        if seconds := self._seconds_to_wait(channel):
            raise Refused(rate_limited(round(seconds)))
        self._check_content(arguments, text_limit=40_000)
        if thread_ts in self.deleted:
            raise Refused(error("thread_not_found"))
        self.posts.append(Post(channel, next_ts(), thread_ts, arguments, arguments.get("user")))
        return self.posts[-1]

    def _chat_update(self, arguments):
        self._check_content(arguments, text_limit=4000)
        self._edits = [*(at for at in self._edits if at > time.monotonic() - 60), time.monotonic()]
        self._require(len(self._edits) <= 50, "ratelimited", "more than 50 edits in a minute")
        for post in self.posts:
            if (post.channel, post.ts) == (
                arguments["channel"],
                arguments["ts"],
            ) and post.ts not in self.deleted:
                post.earlier_texts.append(post.text)
                post.arguments = arguments
                return {"ts": post.ts}
        raise Refused(error("message_not_found"))

    def _assistant_threads_setstatus(self, arguments):
        return {}

    def _users_conversations(self, arguments):
        kind = arguments.get("types", "public_channel")
        scope = {"public_channel": "channels", "private_channel": "groups"}.get(kind, kind)
        if f"{scope}:read" not in self.scopes:
            raise Refused(error("missing_scope"))
        prefix = {"public_channel": "C", "private_channel": "G", "im": "D"}.get(kind)
        return {"channels": [{"id": id_} for id_ in self.channels if id_[0] == prefix]}

    def _conversations_history(self, arguments):
        """Newest first, and without the replies in threads."""
        said = [each for each in self.history if each["channel"] == arguments["channel"]]
        latest = {each["thread_ts"]: {"latest_reply": each["ts"]} for each in said if "thread_ts" in each}
        roots = [
            {k: v for k, v in each.items() if not k.startswith("channel")} | latest.get(each["ts"], {})
            for each in reversed(said)
            if each.get("thread_ts", each["ts"]) == each["ts"] and each["ts"] > arguments.get("oldest", "0")
        ]
        start = int(arguments.get("cursor", 0))
        end = start + int(arguments.get("limit", 100))
        return {
            "messages": self._own_posts(arguments) + roots[start:end],
            "response_metadata": {"next_cursor": str(end) if end < len(roots) else ""},
        }

    def _own_posts(self, arguments):
        shown = arguments.get("include_all_metadata") == "true"
        posts = [
            p for p in self.posts if (p.channel, p.thread_ts) == (arguments["channel"], arguments.get("ts"))
        ]
        return [{"ts": p.ts, "metadata": shown and p.arguments.get("metadata")} for p in posts]

    def _conversations_replies(self, arguments):
        """Oldest first, and every page starts with the root."""
        ts, start = arguments["ts"], int(arguments.get("cursor", 0))
        said = [{k: v for k, v in each.items() if not k.startswith("channel")} for each in self.history]
        replies = [each for each in said if each.get("thread_ts") == ts]
        replies = [each for each in replies if each["ts"] < arguments.get("latest", "9")]
        end = start + int(arguments.get("limit", 1000))
        page = [*(each for each in said if each["ts"] == ts), *replies[start:end]]
        return {
            "messages": page + self._own_posts(arguments),
            "response_metadata": {"next_cursor": str(end) if end < len(replies) else ""},
        }

    def _conversations_info(self, arguments):
        return {"channel": {"id": self._channel(arguments), "name": self.channels[arguments["channel"]]}}

    def _users_info(self, arguments):
        if arguments["user"] not in self.users:
            raise Refused(error("user_not_found"))
        return {"user": {"id": arguments["user"], **self.users[arguments["user"]]}}

    def _files_getuploadurlexternal(self, arguments):
        self._require(int(arguments["length"]) > 0, "missing_argument", "an empty file")
        file_id = f"F{next(_numbers)}"
        self._offers[file_id] = {"name": arguments["filename"], "length": int(arguments["length"])}
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    async def _receive_upload(self, request):
        offer, data = self._offers[request.path_params["id"]], await request.body()
        if len(data) != offer["length"]:
            self.violations.append("an upload of another length than was announced")
        offer["data"] = data
        return Response(f"OK - {len(data)}")

    def _files_completeuploadexternal(self, arguments):
        channel = self._channel({"channel": arguments["channel_id"]})
        for file in arguments["files"]:
            offer = self._offers.pop(file["id"], {})  # It can be completed only once.
            self._require("data" in offer, "file_not_found", "completing a file that was not uploaded")
            share = {"ts": next_ts(), "thread_ts": arguments.get("thread_ts")}
            self.shared.append({**offer, **share, "channel_id": channel})
            described = {"id": file["id"], "shares": {"public": {channel: [share]}}}
            self._files[file["id"]] = (described, offer["data"], None)
        return {"files": arguments["files"]}

    def _files_info(self, arguments):
        if arguments["file"] not in self._files:
            raise Refused(error("file_not_found"))
        return {"file": self._files[arguments["file"]][0]}


def _published(name):
    path = DATA / "java-slack-sdk" / name
    return json.loads(path.read_text()) if path.exists() else None


@functools.cache
def _published_methods():
    return _published("rate_limit_tiers.json")


@functools.cache
def _published_button():
    sample = _published("events/MessagePayload.json")
    return sample and sample["event"]["blocks"][0]["elements"][0]


def _has_shape(value, shape):
    if not isinstance(value, dict):
        return type(value) is type(shape)
    return all(key in shape and _has_shape(item, shape[key]) for key, item in value.items())
