import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.adapters.matrix.directory import Room
from channels_app.adapters.matrix.inbound import Reader
from channels_app.adapters.matrix.invitations import read_invitation
from channels_app.adapters.matrix.payloads import Event, Sync, read_events
from tests.channels_app.adapters.matrix.support import captured, recorded, spec_example
from tests.fakes.mangling import mangled

BOT = "@bot:localhost"
REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$quoted"}}}


def event(body="hello", **content):
    return {
        "type": "m.room.message",
        "event_id": "$41",
        "sender": "@alice:localhost",
        "origin_server_ts": 1_700_000_000_000,
        "content": {"msgtype": "m.text", "body": body} | content,
    }


def read(raw, room_id="!a", grouping="room", direct=False):
    room = Room(room_id, members={BOT: "Astra Box", "@alice:localhost": "Alice"}, marked_direct=direct)
    return Reader(BOT, grouping).read(Event.model_validate(raw), room)


def in_thread(**relation):
    thread = {"rel_type": "m.thread", "event_id": "$root", "m.in_reply_to": {"event_id": "$last"}}
    return event(**{"m.relates_to": thread | relation})


def test_a_group_message_is_kept_as_context_in_its_room():
    inbound = read(event())
    assert inbound.conversation_key == inbound.room.id == "matrix:chat:!a"
    assert (inbound.participant, inbound.sender.name) == ("matrix:user:@alice:localhost", "Alice")
    assert inbound.message_timestamp.isoformat() == "2023-11-14T22:13:20+00:00"
    assert inbound.retain_context
    assert not inbound.attention.addressed


def test_a_reply_cannot_resolve_to_a_message_of_another_room():
    quoted = event() | {"event_id": "$quoted"}
    assert read(event(**REPLY)).reference == read(quoted).dedup_key != read(quoted, room_id="!b").dedup_key


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ({"body": "hi", "m.mentions": {"user_ids": [BOT]}}, True),
        ({"body": "Astra Box: hi", "m.mentions": {}}, False),
        ({"body": "@room hi", "m.mentions": {"room": True}}, False),
        ({"body": f"ask {BOT}.", "m.mentions": {}}, True),
        ({"body": f"请问{BOT}在吗", "m.mentions": {}}, True),
        ({"body": f"ask {BOT}.example.org", "m.mentions": {}}, False),
        ({"body": "astra box: hi"}, True),
        ({"body": "I like Astra Box"}, False),
        ({"body": "hi", "formatted_body": '<a href="https://matrix.to/#/%40bot%3Alocalhost">B</a>'}, True),
        (
            {
                "body": f"> <{BOT}> earlier\n\nhi",
                "formatted_body": f'<mx-reply><a href="https://matrix.to/#/{BOT}">B</a></mx-reply>hi',
                **REPLY,
            },
            False,
        ),
    ],
)
def test_a_mention_is_recognised_from_old_and_new_clients(content, mention):
    assert read(event(**content)).attention.is_mention is mention


def test_a_mention_after_two_emoji_leaves_the_text_intact():
    inbound = read(event(f"😀😀 {BOT} what_now?"))
    assert inbound.attention.is_mention
    assert inbound.content == f"😀😀 {BOT} what_now?"


def test_a_name_of_several_words_becomes_one_handle_before_a_command():
    assert read(event("Astra Box: /new", **{"m.mentions": {"user_ids": [BOT]}})).content == "@bot: /new"


def test_an_old_clients_copy_of_the_quote_is_removed_but_a_typed_quote_is_not():
    assert read(event("> <@bob:localhost> one\n> two\n\nyes", **REPLY)).content == "yes"
    assert read(event("> one\n\nyes", **REPLY)).content == "> one\n\nyes"


@pytest.mark.parametrize("grouping", ["room", "reply_chain"])
def test_a_thread_is_a_conversation_and_its_fallback_is_no_reply(grouping):
    inbound = read(in_thread(is_falling_back=True), grouping=grouping)
    assert inbound.conversation_key == "matrix:chat:!a/thread/$root"
    assert inbound.thread_root.key == "!a/$root"
    assert inbound.reference is None
    assert read(in_thread(is_falling_back=False), grouping=grouping).reference == "!a/$last"


def test_reply_chains_group_messages_in_groups_only():
    start, reply = read(event(), grouping="reply_chain"), read(event(**REPLY), grouping="reply_chain")
    assert (start.conversation_key, start.conversation_from_reference) == ("matrix:chat:!a/chain/$41", False)
    assert (reply.conversation_key, reply.conversation_from_reference) == (
        "matrix:chat:!a/chain/$quoted",
        True,
    )
    assert read(event(), grouping="reply_chain", direct=True).conversation_key == "matrix:chat:!a"


def test_a_file_is_marked_in_the_text_after_its_caption():
    bare = read(event("a.ogg", msgtype="m.audio", url="mxc://localhost/a"))
    captioned = read(event("look", msgtype="m.image", filename="b.png", url="mxc://localhost/b"))
    assert (bare.content, bare.attachments[0].media_kind) == ("[audio: a.ogg]", "audio")
    assert (captioned.content, captioned.attachments[0].kind) == ("look\n[image: b.png]", "image")


def test_an_album_ends_with_a_pause_another_sender_or_another_room():
    reader = Reader(BOT)

    def album(number, seconds, sender="@alice:localhost", room_id="!a"):
        about = {"event_id": f"${number}", "origin_server_ts": seconds * 1000, "sender": sender}
        return reader.read(Event.model_validate(event(msgtype="m.image") | about), Room(room_id)).album_id

    assert [album(1, 0), album(2, 8), album(3, 16), album(4, 27)] == ["$1", "$1", "$1", "$4"]
    assert [album(5, 28, room_id="!b"), album(6, 29, sender="@bob:localhost")] == ["$5", "$6"]
    assert read(event()).hold_seconds == 0


def test_a_notice_comes_from_a_bot():
    assert read(event(msgtype="m.notice")).sender.is_bot
    assert not read(event()).sender.is_bot


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (event() | {"sender": BOT}, "own message"),
        (event(**{"m.relates_to": {"rel_type": "m.replace", "event_id": "$40"}}), "edits"),
        (event() | {"type": "m.room.encrypted"}, "encrypted"),
        (event(" "), "empty"),
        (event(5), "malformed"),
    ],
)
def test_an_unusable_event_is_ignored_with_a_reason_under_its_own_key(raw, reason):
    inbound = read(raw)
    assert reason in inbound.ignore_reason
    assert (inbound.dedup_key, inbound.room.id, inbound.content) == ("!a/$41", "matrix:chat:!a", "")


def test_a_redaction_recalls_the_event_that_the_homeserver_checked():
    redaction = event() | {"type": "m.room.redaction", "content": {"redacts": "$other"}}
    assert read(redaction).recall.message_id == "!a/$other"
    assert read(redaction | {"redacts": "$own"}).recall.message_id == "!a/$own"


def test_odd_characters_and_timestamps_do_not_cost_the_message():
    inbound = read(event("a\0b\ud800") | {"origin_server_ts": 10**400})
    assert (inbound.content, inbound.message_timestamp) == ("a\ufffdb\ufffd", None)


def outcome(inbound):
    return "recall" if inbound.recall else "ignored" if inbound.ignore_reason else inbound.content


def test_every_example_of_the_specification_is_understood_or_ignored():
    paths = recorded("matrix-spec/examples").glob("*.yaml")
    outcomes = {path.stem: outcome(read(spec_example(path))) for path in paths}
    assert {name.rpartition("$")[2]: text for name, text in outcomes.items() if text != "ignored"} == {
        "m.text": "This is an example text message",
        "m.notice": "This is an example notice",
        "m.emote": "* thinks this is an example emote",
        "m.location": "Big Ben, London, UK (geo:51.5008,0.1247)",
        "m.image": "[image: filename.jpg]",
        "m.audio": "[audio: Bee Gees - Stayin' Alive]",
        "m.video": "[video: Gangnam Style]",
        "m.file": "[document: something-important.doc]",
        "m.room.redaction": "recall",
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "sync_messages",
            ["ignored"] * 5 + ["bot: hello", "recall", "ignored", "[document: a.txt]", "recall"],
        ),
        ("sync_limited", ["recall"] + ["ignored"] * 9),
    ],
)
def test_every_event_of_a_recorded_sync_is_understood_or_ignored(name, expected):
    (room,) = Sync.model_validate(captured(name)).rooms.join.values()
    assert [outcome(read(raw)) for raw in room.timeline.events] == expected


def test_a_recorded_invitation_names_its_inviter():
    ((room_id, room),) = Sync.model_validate(captured("sync_invite")).rooms.invite.items()
    invitation = read_invitation(room_id, room, BOT, "s1")
    assert (invitation.inviter, invitation.direct) == ("@alice:localhost", True)


SAMPLES = [
    in_thread(is_falling_back=False),
    event("Astra Box: hi", formatted_body="<b>hi</b>", **{"m.mentions": {"user_ids": [BOT]}}),
    event("look", msgtype="m.file", filename="a.txt", url="mxc://localhost/a"),
    event() | {"type": "m.room.redaction", "redacts": "$1", "content": {"redacts": "$1"}},
    event()
    | {"type": "m.room.member", "state_key": BOT, "content": {"membership": "join", "displayname": "B"}},
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from(SAMPLES).flatmap(mangled))
def test_a_mangled_event_gives_a_storable_outcome(raw):
    for parsed in read_events([raw]):
        room = Room("!a")
        room.apply(parsed)
        inbound = Reader(BOT, "reply_chain").read(parsed, room)
        assert outcome(inbound)
        assert b"\\u0000" not in json.dumps(asdict(inbound), ensure_ascii=False, default=str).encode()
