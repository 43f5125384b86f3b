"""A strict stand-in for the Telegram Bot API, on loopback.

    with FakeTelegram() as telegram:
        bot = telegram.add_bot()        # give AstraBox bot.config and bot.credentials
        group = bot.add_chat("supergroup")
        bot.say(group, f"{bot.handle} hello")
        [reply] = bot.wait_for_sent(group)

A call that breaks the Bot API's description fails the test when the block ends. For a benchmark, pass
`validate=False, rate_limits=False` and set `bot.on_sent`.
"""

import asyncio
import itertools
import json
import math
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.fakes import telegram_spec
from tests.fakes.server import LoopbackServer, wait_for

ALICE = {"id": 1001, "is_bot": False, "first_name": "Alice", "username": "alice"}
BOB = {"id": 1002, "is_bot": False, "first_name": "Bob"}
OTHER_BOT = {"id": 1003, "is_bot": True, "first_name": "Other", "username": "other_bot"}
PLACEHOLDER = {"id": 1087968824, "is_bot": True, "first_name": "Group"}
"""The `from` of a message that is sent as a chat."""

_DOWNLOAD_LIMIT = 20 * 1024 * 1024
_UPLOAD_LIMIT = 50_000_000
_TYPED_ENTITY = re.compile(r"(?<!\S)(?:(?P<bot_command>/\w+(?:@\w+)?)|(?P<mention>@\w+))")
_numbers = itertools.count(7_000_001)


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status, self.description, self.parameters = status, description, parameters

    def response(self):
        body = {"ok": False, "error_code": self.status, "description": self.description}
        headers = {"retry-after": str(wait)} if (wait := self.parameters.get("retry_after")) else {}
        extra = {"parameters": self.parameters} if self.parameters else {}
        return JSONResponse(body | extra, self.status, headers)


def bad_request(description, **parameters):
    return Refusal(400, f"Bad Request: {description}", **parameters)


def too_many_requests(seconds):
    return Refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


@dataclass
class Fault:
    """`outcome` is a Refusal, `drop` (act, then cut the connection) or `hang` (never answer)."""

    method: str
    outcome: Refusal | str
    times: float
    when: Callable[[dict], bool]
    hits: int = 0

    def clear(self):
        self.times = 0


@dataclass
class Chat:
    json: dict
    messages: dict = field(default_factory=dict)
    topics: set = field(default_factory=set)
    members: dict = field(default_factory=dict)
    """`ChatMember` fields by user ID."""
    sent: list = field(default_factory=list)
    """The bot's messages as they now read, oldest first."""
    message_ids: itertools.count = field(default_factory=lambda: itertools.count(41))
    migrated_to: int | None = None

    @property
    def id(self):
        return self.json["id"]

    @property
    def subject(self):
        return f"tg:chat:{self.id}"

    @property
    def texts(self):
        return [message["text"] for message in self.sent if "text" in message]


class Bot:
    """One bot account: what tests do as its users, and what it has been asked."""

    def __init__(self, telegram):
        self._telegram = telegram
        self.id = next(_numbers)
        self.token = f"{self.id}:AAfake-token_{self.id}"
        self.user = {"id": self.id, "is_bot": True, "first_name": "Astra", "username": f"astra{self.id}_bot"}
        self.handle = f"@{self.user['username']}"
        self.config = {"api_base_url": telegram.url}
        self.credentials = {"bot_token": self.token}
        self.privacy_mode = False
        self.webhook = {}
        self.webhook_error = None
        self.chats, self.files = {}, {}
        self.pending = deque()
        """Updates that have not been confirmed."""
        self.update_ids = itertools.count(500)
        self.calls = defaultdict(list)
        """Each method's parameters, call by call."""
        self.faults = []
        self.on_sent = None
        """Called on the server's thread with the chat and the message, for each one posted."""
        self.open_presses = set()
        self.wake_poller = None
        self.recent_sends = defaultdict(deque)

    def add_chat(self, kind="supergroup", *, user=ALICE, **fields):
        number = next(_numbers)
        if kind == "private":
            chat = {"id": user["id"], "first_name": user["first_name"]}
        else:
            chat = {"id": -number if kind == "group" else -(10**12) - number, "title": f"Room {number}"}
        self.chats[chat["id"]] = Chat({**chat, "type": kind, **fields})
        return self.chats[chat["id"]]

    def add_topic(self, chat, creator=ALICE):
        root = self.compose(chat, creator, forum_topic_created={"name": "Topic", "icon_color": 7322096})
        root.update(message_thread_id=root["message_id"], is_topic_message=True)
        chat.topics.add(root["message_id"])
        return root

    def add_file(self, data, **fields):
        file_id = f"file-{next(_numbers)}"
        self.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, **fields}

    def add_photo(self, data):
        return [self.add_file(b"thumbnail", width=90, height=90), self.add_file(data, width=800, height=800)]

    def compose(self, chat, sender, *, reply_to=None, topic=None, **fields):
        """Put a message in the chat without telling the bot."""
        message = {"message_id": next(chat.message_ids), "from": sender, "chat": chat.json}
        message["date"] = int(time.time())
        if parent := reply_to or topic:
            message["reply_to_message"] = {key: parent[key] for key in parent if key != "reply_to_message"}
            if topic or parent.get("is_topic_message"):
                message.update(
                    message_thread_id=(topic or parent)["message_thread_id"], is_topic_message=True
                )
            elif chat.json["type"] == "supergroup":
                message["message_thread_id"] = parent.get("message_thread_id", parent["message_id"])
        message.update(fields)
        chat.messages[message["message_id"]] = message
        return message

    def say(self, chat, text="", *, sender=ALICE, kind="message", **fields):
        """Send a message as a person would. With a file among `fields`, `text` is its caption."""
        has_file = fields.keys() & {"photo", "document", "voice", "audio", "video", "animation"}
        body, entities = ("caption", "caption_entities") if has_file else ("text", "entities")
        typed = {body: text, entities: _typed_entities(text)}
        message = self.compose(chat, sender, **{key: typed[key] for key in typed if typed[key]} | fields)
        self.push(**{kind: message})
        return message

    def press(self, message, label, *, sender=ALICE):
        """Press the button of `message` whose text holds `label`."""
        buttons = [button for row in message["reply_markup"]["inline_keyboard"] for button in row]
        [data] = [button["callback_data"] for button in buttons if label in button["text"]]
        query = {"id": str(next(_numbers)), "from": sender, "message": message, "chat_instance": "1"}
        self.open_presses.add(query["id"])
        return self.push(callback_query={**query, "data": data})

    def react(self, message, old, new, *, sender=ALICE):
        """Somebody's emojis on a message change from `old` to `new`."""
        old, new = ([{"type": "emoji", "emoji": emoji} for emoji in each] for each in (old, new))
        where = {name: message[name] for name in ("chat", "message_id", "date")}
        return self.push(message_reaction={**where, "user": sender, "old_reaction": old, "new_reaction": new})

    def migrate(self, group, *, announce=False):
        """Turn a group into a supergroup, which is returned."""
        supergroup = self.add_chat("supergroup")
        group.migrated_to = supergroup.id
        if announce:
            self.say(group, migrate_to_chat_id=supergroup.id)
            self.say(supergroup, migrate_from_chat_id=group.id)
        return supergroup

    def push(self, **content):
        update = {"update_id": next(self.update_ids), **content}
        if self._telegram.validate:
            assert not (problems := telegram_spec.update_problems(update)), problems
        self.pending.append(update)
        if self.webhook:
            self.deliver_webhooks()
        elif wake := self.wake_poller:
            wake()
        return update

    def deliver_webhooks(self):
        """Post each pending update once, in order, and stop at the first that is not accepted."""
        assert httpx2.URL(self.webhook["url"]).host == "127.0.0.1", "the fake calls loopback only"
        headers = {"X-Telegram-Bot-Api-Secret-Token": self.webhook.get("secret_token", "")}
        while self.pending:
            try:
                response = httpx2.post(
                    self.webhook["url"], json=self.pending[0], headers=headers, timeout=60, trust_env=False
                ).raise_for_status()
            except httpx2.HTTPError as error:
                self.webhook_error = type(error).__name__
                return
            self.pending.popleft()
            if response.json().get("method") == "answerCallbackQuery":
                self.open_presses.discard(response.json()["callback_query_id"])

    def fail(self, method, outcome, *, times=1, when=lambda parameters: True):
        self.faults.append(Fault(method, outcome, times, when))
        return self.faults[-1]

    def wait_for_sent(self, chat, count=1):
        wait_for(lambda: len(chat.sent) >= count, f"{count} message(s) from the bot, after {chat.texts}")
        return list(chat.sent)

    def wait_until_confirmed(self):
        wait_for(lambda: not self.pending, "the bot to confirm its updates")


def _typed_entities(text):
    return [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found[0])}
        for found in _TYPED_ENTITY.finditer(text)
    ]


class FakeTelegram(LoopbackServer):
    def __init__(self, *, validate=True, rate_limits=True, port=0):
        routes = [
            Route("/bot{token}/{method}", self._call, methods=["POST"]),
            Route("/file/bot{token}/files/{file_id}", self._download),
        ]
        super().__init__(Starlette(routes=routes), port)
        self.validate = validate and telegram_spec.SPEC_PATH.exists()
        self.rate_limits = rate_limits
        self.bots = {}
        self.violations = []

    def __exit__(self, *exc_info):
        super().__exit__(*exc_info)
        assert not self.violations, self.violations

    def add_bot(self):
        bot = Bot(self)
        self.bots[bot.token] = bot
        return bot

    async def _call(self, request):
        bot, method = self.bots.get(request.path_params["token"]), request.path_params["method"]
        if bot is None:
            return Refusal(401, "Unauthorized").response()
        parameters = await _parameters(request)
        bot.calls[method].append(parameters)
        outcome = _planned_outcome(bot, method, parameters)
        if outcome == "hang":
            await _disconnection(request)
            return Response()
        try:
            result = await self._run(bot, method, parameters, outcome)
        except Refusal as refusal:
            return refusal.response()
        if outcome == "drop":
            return StreamingResponse(iter(()), headers={"content-length": "100"})
        return JSONResponse({"ok": True, "result": result})

    async def _run(self, bot, method, parameters, outcome):
        if self.validate and (problems := telegram_spec.call_problems(method, parameters)):
            self.violations += problems
            raise bad_request("; ".join(problems))
        if isinstance(outcome, Refusal):
            raise outcome
        if self.rate_limits and method in ("sendMessage", "sendDocument", "editMessageText"):
            _count_send(bot, _chat(bot, parameters))
        if method not in _METHODS:
            raise Refusal(404, "Not Found")
        return await _METHODS[method](bot, parameters)

    async def _download(self, request):
        bot = self.bots.get(request.path_params["token"])
        data = bot and bot.files.get(request.path_params["file_id"])
        if isinstance(data, Response):
            return data
        return Response(data, media_type="application/octet-stream") if data else Response(status_code=404)


async def _parameters(request):
    """In a form, a file stands as `(name, data)`, and whatever is not a text is written as JSON."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.json()
    parameters = {}
    async with request.form() as form:
        for name, value in form.items():
            if not isinstance(value, str):
                parameters[name] = (value.filename, await value.read())
            else:
                parameters[name] = value if name == "business_connection_id" else json.loads(value)
    return parameters


async def _disconnection(request):
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _planned_outcome(bot, method, parameters):
    for fault in bot.faults:
        if fault.method == method and fault.hits < fault.times and fault.when(parameters):
            fault.hits += 1
            return fault.outcome
    return None


def _count_send(bot, chat):
    """About one a second in a chat, with short bursts; 20 a minute in a group; 30 a second in all."""
    windows = [(chat.id, 5, 5), ("all", 30, 1), *([(chat.id, 20, 60)] if chat.id < 0 else [])]
    now = time.monotonic()
    for window in windows:
        (_, most, seconds), times = window, bot.recent_sends[window]
        while times and times[0] <= now - seconds:
            times.popleft()
        if len(times) >= most:
            raise too_many_requests(math.ceil(times[0] + seconds - now))
    for window in windows:
        bot.recent_sends[window].append(now)


def _chat(bot, parameters):
    chat = bot.chats.get(int(parameters["chat_id"]))
    if chat is None:
        raise bad_request("chat not found")
    if chat.migrated_to:
        raise bad_request("group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.migrated_to)
    return chat


def _content(parameters):
    text, entities = parameters["text"], parameters.get("entities", [])
    if not text.strip():
        raise bad_request("message text is empty")
    if units(text) > 4096:
        raise bad_request("message is too long")
    for entity in entities:
        if entity["length"] <= 0 or entity["offset"] + entity["length"] > units(text):
            raise bad_request("can't parse entities: entity ends after the end of the text")
        if "url" in entity and not re.match(r"https?://[^/]+\.[a-z]{2,}(:\d+)?([/?#]|$)", entity["url"]):
            raise bad_request(f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")
    keyboard = parameters.get("reply_markup")
    for button in itertools.chain(*keyboard["inline_keyboard"]) if keyboard else ():
        if not 1 <= len(button["callback_data"].encode()) <= 64:
            raise bad_request("BUTTON_DATA_INVALID")
    content = {"text": text, "entities": entities[:100], "reply_markup": keyboard}
    return {key: value for key, value in content.items() if value}


async def _send_document(bot, parameters):
    name, data = parameters["document"]
    if not data:
        raise bad_request("file must be non-empty")
    if len(data) > _UPLOAD_LIMIT:
        raise Refusal(413, "Request Entity Too Large")
    return _post(bot, _chat(bot, parameters), parameters, {"document": bot.add_file(data, file_name=name)})


async def _send_message(bot, parameters):
    return _post(bot, _chat(bot, parameters), parameters, _content(parameters))


def _post(bot, chat, parameters, content):
    topic_id, quote = parameters.get("message_thread_id"), parameters.get("reply_parameters")
    if topic_id and topic_id not in chat.topics:
        raise bad_request("message thread not found")
    parent = chat.messages.get(quote["message_id"]) if quote else None
    if quote and not parent and not quote.get("allow_sending_without_reply"):
        raise bad_request("message to be replied not found")
    if connection := parameters.get("business_connection_id"):
        content.update(business_connection_id=connection, sender_business_bot=bot.user)
    message = bot.compose(chat, bot.user, reply_to=parent, topic=chat.messages.get(topic_id), **content)
    chat.sent.append(message)
    if bot.on_sent:
        bot.on_sent(chat, message)
    return message


async def _edit_message_text(bot, parameters):
    message, content = _chat(bot, parameters).messages.get(parameters["message_id"]), _content(parameters)
    if message is None:
        raise bad_request("message to edit not found")
    if message["from"] != bot.user:
        raise bad_request("message can't be edited")
    if all(message.get(key) == content.get(key) for key in ("text", "entities", "reply_markup")):
        raise bad_request("message is not modified: specified new message content is exactly the same")
    for key in {"entities", "reply_markup"} - content.keys():
        message.pop(key, None)
    message.update(content)
    return message


async def _get_updates(bot, parameters):
    if bot.webhook:
        raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
    while bot.pending and bot.pending[0]["update_id"] < parameters.get("offset", 0):
        bot.pending.popleft()
    if bot.wake_poller:
        bot.wake_poller()
    woken, loop = asyncio.Event(), asyncio.get_running_loop()
    bot.wake_poller = wake = lambda: loop.call_soon_threadsafe(woken.set)
    if not bot.pending:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(parameters.get("timeout", 0), 50)):
                await woken.wait()
    if bot.wake_poller is not wake:
        raise Refusal(409, "Conflict: terminated by other getUpdates request")
    return list(bot.pending)[: parameters.get("limit", 100)]


async def _set_webhook(bot, parameters):
    # Like a self-hosted Bot API server, the fake also takes plain HTTP on its own machine.
    if not parameters["url"].startswith(("https://", "http://127.0.0.1:")):
        raise bad_request("bad webhook: An HTTPS URL must be provided for webhook")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", parameters.get("secret_token", "-")):
        raise bad_request("secret token contains unallowed characters")
    bot.webhook = parameters
    if wake := bot.wake_poller:
        bot.wake_poller = None
        wake()
    return True


async def _delete_webhook(bot, parameters):
    bot.webhook = {}
    return True


async def _get_webhook_info(bot, parameters):
    error = {"last_error_message": bot.webhook_error} if bot.webhook_error else {}
    allowed = {"allowed_updates": kinds} if (kinds := bot.webhook.get("allowed_updates")) else {}
    return {"url": bot.webhook.get("url", ""), "pending_update_count": len(bot.pending), **error, **allowed}


async def _get_me(bot, parameters):
    return {**bot.user, "can_join_groups": True, "can_read_all_group_messages": not bot.privacy_mode}


async def _get_file(bot, parameters):
    data = bot.files.get(parameters["file_id"])
    if data is None:
        raise bad_request("invalid file_id")
    if isinstance(data, bytes) and len(data) > _DOWNLOAD_LIMIT:
        raise bad_request("file is too big")
    return {"file_id": parameters["file_id"], "file_path": f"files/{parameters['file_id']}"}


async def _get_chat_member(bot, parameters):
    member = _chat(bot, parameters).members.get(parameters["user_id"])
    if member is None:
        raise bad_request("member not found")
    return member


async def _answer_callback_query(bot, parameters):
    if parameters["callback_query_id"] not in bot.open_presses:
        raise bad_request("query is too old and response timeout expired or query ID is invalid")
    bot.open_presses.remove(parameters["callback_query_id"])
    return True


async def _send_chat_action(bot, parameters):
    return bool(_chat(bot, parameters))


_METHODS = {
    "answerCallbackQuery": _answer_callback_query,
    "deleteWebhook": _delete_webhook,
    "editMessageText": _edit_message_text,
    "getChatMember": _get_chat_member,
    "getFile": _get_file,
    "getMe": _get_me,
    "getUpdates": _get_updates,
    "getWebhookInfo": _get_webhook_info,
    "sendChatAction": _send_chat_action,
    "sendDocument": _send_document,
    "sendMessage": _send_message,
    "setWebhook": _set_webhook,
}
