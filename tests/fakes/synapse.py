"""A real Synapse on loopback that talks to no other server, and people who use it."""

import base64
import hmac
import json
import secrets
from functools import cache
from urllib.parse import quote

import httpx2

from tests.fakes.peers import PeerProcess, peer_python, scratch_folder
from tests.fakes.server import free_port

_GENEROUS = {"per_second": 1000, "burst_count": 1000}
_WARNINGS_ONLY = {
    "version": 1,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
    "disable_existing_loggers": False,
}


@cache
def shared_synapse():
    return Synapse()


class Synapse:
    def __init__(self):
        python, folder, port = peer_python("synapse"), scratch_folder(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._registration_secret = secrets.token_hex(16)
        (folder / "homeserver.yaml").write_text(json.dumps(self._config(folder, port)))
        (folder / "logging.yaml").write_text(json.dumps(_WARNINGS_ONLY))
        command = [python, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
        PeerProcess(command, folder, f"{self.url}/health")
        self.http = httpx2.Client(base_url=self.url, timeout=60)
        self._admin = self._register("admin", admin=True)

    def _config(self, folder, port):
        signing_key = base64.b64encode(secrets.token_bytes(32)).decode().rstrip("=")
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        return {
            "server_name": "localhost",
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "log_config": str(folder / "logging.yaml"),
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "send_federation": False,
            "presence": {"enabled": False},
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "media_store_path": str(folder / "media"),
            "signing_key": f"ed25519 test {signing_key}",
            "macaroon_secret_key": secrets.token_hex(16),
            "registration_shared_secret": self._registration_secret,
            "bcrypt_rounds": 4,
            # Every user is exempt from this one until a test calls `limit`.
            "rc_message": {"per_second": 0.4, "burst_count": 1},
            "rc_room_creation": _GENEROUS,
            "rc_joins": {"local": _GENEROUS},
            "rc_joins_per_room": _GENEROUS,
            "rc_invites": {"per_room": _GENEROUS, "per_user": _GENEROUS, "per_issuer": _GENEROUS},
        }

    def user(self, name):
        """A new account whose display name is `name`."""
        user = self._register(name)
        self._admin.request("POST", self._limits(user), json={"messages_per_second": 0, "burst_count": 0})
        return user

    def limit(self, user):
        """From now on, a second message within 2.5 s gets a real 429."""
        self._admin.request("DELETE", self._limits(user))

    def _limits(self, user):
        return f"/_synapse/admin/v1/users/{quote(user.id)}/override_ratelimit"

    def _register(self, name, admin=False):
        route = "/_synapse/admin/v1/register"
        nonce = self.http.get(route).json()["nonce"]
        username, password = f"{name.split()[0].lower()}-{secrets.token_hex(3)}", secrets.token_hex(8)
        signed = "\0".join([nonce, username, password, "admin" if admin else "notadmin"])
        mac = hmac.new(self._registration_secret.encode(), signed.encode(), "sha1").hexdigest()
        account = {"username": username, "password": password, "displayname": name, "admin": admin}
        answer = self.http.post(route, json=account | {"nonce": nonce, "mac": mac}).raise_for_status().json()
        return User(self.http, answer["user_id"], answer["access_token"])


class User:
    def __init__(self, http, user_id, token):
        self._http = http
        self.id = user_id
        self.token = token

    def request(self, method, path, headers=None, **options):
        headers = {"authorization": f"Bearer {self.token}", **(headers or {})}
        response = self._http.request(method, path, headers=headers, **options)
        assert response.is_success, response.text
        return response.json()

    def call(self, method, *path, **options):
        return self.request(method, "/_matrix/client/v3/" + "/".join(map(quote, path)), **options)

    def create_room(self, *, invite=(), joined=(), encrypted=False, **settings):
        """A room that the users in `invite` are invited to, and those in `joined` have joined too."""
        if encrypted:
            encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
            settings["initial_state"] = [encryption]
        settings["invite"] = [user.id for user in (*invite, *joined)]
        room = self.call("POST", "createRoom", json=settings)["room_id"]
        for user in joined:
            user.join(room)
        return room

    def invite(self, room, user):
        self.call("POST", "rooms", room, "invite", json={"user_id": user.id})

    def join(self, room):
        self.call("POST", "rooms", room, "join", json={})

    def rooms(self):
        return self.call("GET", "joined_rooms")["joined_rooms"]

    def send(self, room, content, event_type="m.room.message"):
        transaction = secrets.token_hex(8)
        return self.call("PUT", "rooms", room, "send", event_type, transaction, json=content)["event_id"]

    def say(self, room, text, *, to=None, thread=None, reply_to=None, **content):
        """Send a message as a current client does."""
        content = {
            "msgtype": "m.text",
            "body": text,
            "m.mentions": {"user_ids": [to.id] if to else []},
        } | content
        if thread:
            content["m.relates_to"] = {
                "rel_type": "m.thread",
                "event_id": thread,
                "is_falling_back": not reply_to,
                "m.in_reply_to": {"event_id": reply_to or thread},
            }
        elif reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
        return self.send(room, content)

    def edit(self, room, event_id, text, to=None):
        change = {
            "m.new_content": {"msgtype": "m.text", "body": text},
            "m.relates_to": {"rel_type": "m.replace", "event_id": event_id},
        }
        return self.say(room, f"* {text}", to=to, **change)

    def redact(self, room, event_id):
        self.call("PUT", "rooms", room, "redact", event_id, secrets.token_hex(8), json={})

    def upload(self, data, media_type="text/plain"):
        headers = {"content-type": media_type}
        return self.request("POST", "/_matrix/media/v3/upload", headers, content=data)["content_uri"]

    def download(self, address):
        path = f"/_matrix/client/v1/media/download/{address.removeprefix('mxc://')}"
        return self._http.get(path, headers={"authorization": f"Bearer {self.token}"}).content

    def files(self, room, sender):
        """The name and content of each file that `sender` has posted in the room."""
        posted = [event["content"] for event in self.messages(room, sender) if "url" in event["content"]]
        return [(content["body"], self.download(content["url"])) for content in posted]

    def messages(self, room, sender):
        """What `sender` has posted in the room, oldest first."""
        wanted = json.dumps({"types": ["m.room.message"], "senders": [sender.id]})
        params = {"dir": "b", "limit": 500, "filter": wanted}
        return self.call("GET", "rooms", room, "messages", params=params)["chunk"][::-1]

    def highlights(self):
        return self.call("GET", "notifications", params={"only": "highlight"})["notifications"]
