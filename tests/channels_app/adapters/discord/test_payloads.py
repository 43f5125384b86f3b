"""Payloads that Discord really sent, and damaged ones."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.adapters.discord.config import Config
from channels_app.adapters.discord.directory import Directory
from channels_app.adapters.discord.inbound import Reader
from tests.channels_app.adapters.discord.conftest import IDENTITY
from tests.fakes.discord import BOT, user
from tests.fakes.mangling import mangled
from tests.fakes.strict_platform import DATA


def recorded(name):
    """Each payload of a recording as the Gateway's event type and data."""
    for label, payload in json.loads((DATA / "vercel-chat" / name).read_text()).items():
        if isinstance(payload, dict) and "type" in payload:
            wrapped = isinstance(payload["type"], str)
            kind = payload["type"].removeprefix("GATEWAY_") if wrapped else "INTERACTION_CREATE"
            yield label, kind, payload["data"] if wrapped else payload


@pytest.mark.skipif(not DATA.exists(), reason="The recorded payloads are not at hand.")
async def test_every_recorded_payload_is_understood_or_ignored_with_a_reason(discord, listener):
    ids = json.loads((DATA / "vercel-chat" / "discord.json").read_text())["metadata"]
    listener.binding["channel_config"]["bot_user_id"] = ids["botId"]
    discord.roles.append({"id": ids["roleId"], "tags": {"bot_id": ids["botId"]}})
    discord.channels[ids["threadId"]] = {"id": ids["threadId"], "type": 11, "parent_id": ids["channelId"]}
    await listener.connect()
    events = [*recorded("discord.json"), *recorded("channel/discord.json")]

    mentions, housekeeping = set(), set()
    for label, kind, data in events:
        discord.dispatch(kind, data)
        while (envelope := await anext(listener.source)).source_cursor is None:
            pass
        inbound = envelope.inbound
        if inbound is None:
            housekeeping.add(kind)
        elif kind == "MESSAGE_REACTION_ADD":
            assert (inbound.reaction.to, inbound.reaction.emoji) == (data["message_id"], "👍"), label
        elif kind == "INTERACTION_CREATE":
            assert inbound.action == data["data"]["custom_id"], label
        elif data["author"]["id"] == ids["botId"]:
            assert "own message" in inbound.ignore_reason, label
        else:
            assert (inbound.dedup_key, inbound.ignore_reason) == (data["id"], None), label
            assert bool(inbound.thread_root) == (data["channel_type"] == 11), label
            mentions |= {label} if inbound.attention.is_mention else set()

    assert len(events) > 20
    assert mentions == {"mention", "gatewayMention", "gatewayAIMention", "gatewayRoleMention"}
    assert housekeeping == {"THREAD_CREATE"}


class NothingFound:
    async def find(self, path):
        return None


WHERE = {"channel_id": "2", "guild_id": "3"}
CHANNEL = {"id": "2", "type": 11, "parent_id": "4", "name": "a", "last_message_id": "1"}
BODY = {
    "content": f"<@{BOT}> <@&5> <#2>",
    "mentions": [user(BOT)],
    "attachments": [{"id": "6", "url": "https://a.example", "filename": "a", "content_type": "image/png"}],
    "embeds": [{"title": "a"}],
    "sticker_items": [{"name": "a"}],
}
MESSAGE = {
    "id": "1",
    "type": 19,
    "author": user("7"),
    "member": {"nick": "a"},
    "mention_roles": ["5"],
    "message_reference": {"message_id": "8"},
    "referenced_message": {"author": user(BOT)},
    "message_snapshots": [{"message": {"content": "a"}}],
    **WHERE,
    **BODY,
}
PRESS = {"id": "1", "type": 3, "token": "a", "member": {"user": user("7")}, "data": {"custom_id": "a"}}
SAMPLES = {
    "GUILD_CREATE": {"id": "3", "roles": [{"id": "5", "tags": {"bot_id": BOT}}], "threads": [CHANNEL]},
    "THREAD_CREATE": CHANNEL,
    "MESSAGE_CREATE": MESSAGE,
    "INTERACTION_CREATE": {**PRESS, **WHERE, "channel": CHANNEL, "message": {"id": "8"}},
    "MESSAGE_DELETE_BULK": {"ids": ["1"], **WHERE},
}


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.fixed_dictionaries({kind: mangled(data) for kind, data in SAMPLES.items()}))
def test_a_damaged_payload_is_understood_or_ignored_with_a_reason(events):
    async def read_all():
        reader = Reader(Config(**IDENTITY), Directory(NothingFound()))
        return [inbound for kind, data in events.items() for inbound in await reader.read(kind, data)]

    for inbound in asyncio.run(read_all()):
        assert inbound.ignore_reason or inbound.recall or (inbound.dedup_key and inbound.participant)
