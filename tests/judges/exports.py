"""Writes one talk as each platform's export, with the keys that its documentation or source gives."""

import json
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from itertools import groupby

START = datetime(2025, 5, 1, 23, 50, tzinfo=UTC)
PEOPLE = {"Ann Lee": 101, "Bob": 102, "Céline": 103, "Dana": 104}


@dataclass
class Said:
    second: int
    """Since `START`. It is also the message's number."""
    name: str
    text: str
    reply_to: int | None = None

    @property
    def at(self):
        return START + timedelta(seconds=self.second)


TALK = [
    Said(10, "Ann Lee", "How do I roll back a deploy?"),
    Said(20, "Ann Lee", "It is the one from noon, can anyone help?"),
    Said(130, "Bob", "Run rollback.sh & wait <5 min. Did that work?", reply_to=10),
    Said(1000, "Céline", "What are the opening hours of the office?"),
    Said(5000, "Dana", "Who can approve my travel budget?"),
    Said(5060, "Bob", "lunch is here"),
    Said(9000, "Dana", "Is the staging database being migrated?"),
    Said(9600, "Ann Lee", "@Dana yes, until five"),
]


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        json.dump(value, file, ensure_ascii=False, indent=1)
    return path


def slack_message(said, **more):
    def ts(second):
        return f"{int(START.timestamp()) + second}.000200"

    text = said.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    thread = {"thread_ts": ts(said.reply_to)} if said.reply_to else {}
    own = {"type": "message", "user": f"U{PEOPLE[said.name]}", "ts": ts(said.second), "team": "T1"}
    return {**own, "text": text.replace("@Dana", "<@U104>"), **thread, **more}


def slack_folder(folder, talk, extra=()):
    root = folder / "Acme Slack export May 1 2025"
    users = [
        {"id": f"U{id_}", "name": name.lower(), "profile": {"real_name": name, "display_name": ""}}
        for name, id_ in PEOPLE.items()
    ]
    save(root / "users.json", users)
    save(root / "channels.json", [{"id": "C1", "name": "aide-générale"}])
    save(root / "integration_logs.json", [])
    for day, of_day in groupby(talk, lambda said: said.at.date()):
        save(root / f"aide-générale/{day}.json", list(map(slack_message, of_day)))
    if extra:
        save(root / "aide-générale/2025-06-01.json", extra)
    return root


def zipped(root, inside=""):
    path = root.with_name("export.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in root.rglob("*"):
            archive.write(file, inside + file.relative_to(root).as_posix())
    return path


def slack_zip(folder, talk):
    return zipped(slack_folder(folder, talk))


def telegram_message(said, **more):
    own = {
        "id": said.second,
        "type": "message",
        "date": (said.at + timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M:%S"),
        "date_unixtime": str(int(said.at.timestamp())),
        "from": said.name,
        "from_id": f"user{PEOPLE[said.name]}",
        **({"reply_to_message_id": said.reply_to} if said.reply_to else {}),
    }
    return {**own, "text": said.text, "text_entities": [{"type": "plain", "text": said.text}], **more}


def telegram_chat(messages, **more):
    return {"name": "Help", "type": "private_supergroup", "id": 1234567890, **more, "messages": messages}


def telegram_file(folder, talk):
    return save(folder / "ChatExport/result.json", telegram_chat(list(map(telegram_message, talk))))


def discord_user(name):
    role = {"id": "900", "name": "Member", "color": "#3498DB", "position": 3}
    return {
        "id": str(PEOPLE[name]),
        "name": name.lower(),
        "discriminator": "0000",
        "nickname": name,
        "color": None,
        "isBot": False,
        "roles": [role],
        "avatarUrl": "https://example.com/" + "a" * 80,
    }


def discord_message(said, **more):
    reference = {"messageId": str(said.reply_to), "channelId": "77", "guildId": "5"}
    return {
        "id": str(said.second),
        "type": "Reply" if said.reply_to else "Default",
        "timestamp": said.at.astimezone(timezone(timedelta(hours=-7))).isoformat(),
        "timestampEdited": None,
        "callEndedTimestamp": None,
        "isPinned": False,
        "content": said.text,
        "author": discord_user(said.name),
        "attachments": [],
        "embeds": [],
        "stickers": [],
        "reactions": [],
        "mentions": [],
        **({"reference": reference} if said.reply_to else {}),
        **more,
    }


def discord_chat(messages, **channel):
    own = {"id": "77", "type": "GuildTextChat", "categoryId": "6", "category": "Text", "name": "help"}
    return {
        "guild": {"id": "5", "name": "Acme", "iconUrl": "https://example.com/icon.png"},
        "channel": {**own, "topic": None, **channel},
        "dateRange": {"after": None, "before": None},
        "messages": messages,
        "messageCount": len(messages),
    }


def discord_file(folder, talk):
    return save(folder / "Acme - Text - help [77].json", discord_chat(list(map(discord_message, talk))))


WRITERS = [slack_folder, slack_zip, telegram_file, discord_file]
