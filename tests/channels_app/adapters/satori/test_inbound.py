import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from astrabox.common.payloads import storable
from channels_app.adapters.satori.inbound import Reader
from channels_app.adapters.satori.payloads import Event, Login
from tests.channels_app.adapters.satori.support import SECRET
from tests.fakes.mangling import mangled

LOGIN = {"platform": "qq", "user": {"id": "1", "name": "Astra Box"}}


def event(content="hello", **changes):
    return {
        "type": "message-created",
        "sn": 7,
        "timestamp": 1_700_000_000_000,
        "login": LOGIN,
        "channel": {"id": "a", "type": 0},
        "guild": {"id": "g", "name": "Support"},
        "user": {"id": "2", "name": "alice", "is_bot": None},
        "member": {"nick": "Alice"},
        "message": {"id": "41", "content": content},
    } | changes


def read(raw, **settings):
    return Reader(SECRET, **settings).read(Event.model_validate(raw))


def test_a_group_message_is_kept_as_context_in_its_room():
    inbound = read(event())
    assert inbound.conversation_key == inbound.room.id == "qq:chat:a"
    assert (inbound.participant, inbound.sender.name, inbound.room.title) == ("qq:user:2", "Alice", "Support")
    assert inbound.retain_context
    assert not inbound.attention.addressed
    assert read(event(channel={"id": "a", "type": 1})).attention.is_direct_message


def test_a_message_is_known_by_login_channel_and_id_but_not_by_its_place_in_the_stream():
    other_login = {"platform": "qq", "user": {"id": "9"}}
    events = [event(), event(channel={"id": "b"}), event(login=other_login)]
    events += [event(channel={"id": "a/4"}, message={"id": "1"}), event(message={"id": "4/1"})]
    assert len({read(raw).dedup_key for raw in events}) == len(events)
    assert read(event(sn=0)).dedup_key == read(event()).dedup_key


@pytest.mark.parametrize(
    ("content", "text", "mention"),
    [
        ('😀😀<at id="1"/> what_now?', "😀😀@Astra_Box what_now?", True),
        ("<at id='1' name='Bot'/>/new", "@Bot /new", True),
        ('<at type="all"/> hi', "@all hi", False),
        ('<at id="3" name="Bob"/> hi <sharp id="5" name="ops"/>', "@Bob hi #ops", False),
        (
            "&lt;at id=&quot;1&quot;/&gt; &amp;lt; &#x4e2d; &#9999999;",
            '<at id="1"/> &lt; 中 &#9999999;',
            False,
        ),
        ('<quote id="40"><at id="1"/> earlier</quote>yes', "yes", False),
        (
            '<message forward><message><at id="1"/> hi</message></message>',
            "",
            False,
        ),
        (
            '<p><b>a</b></p>b<br/><a href="https://x.example/_a_">c</a>',
            "a\nb\nc (https://x.example/_a_)",
            False,
        ),
        ("1 < 2 <qq:face>ok</b></quote>", "1 < 2 ok", False),
    ],
)
def test_markup_becomes_text_and_only_the_senders_own_mention_counts(content, text, mention):
    inbound = read(event(content))
    assert (inbound.content, inbound.attention.is_mention) == (text, mention)


def test_a_quote_gives_a_reference_and_joins_its_chain():
    quoted = read(event(message={"id": "40", "content": "start"}), grouping="reply_chain")
    reply = read(event('<quote id="40"><author id="1"/><img src="x"/></quote>yes'), grouping="reply_chain")
    assert (reply.reference, reply.conversation_key) == (quoted.dedup_key, quoted.conversation_key)
    assert (reply.attention.is_reply_to_agent, reply.conversation_from_reference) == (True, True)
    assert (reply.reply_to_media, reply.attachments) == (("image",), ())


def test_files_are_marked_where_they_stood_and_inlined_ones_are_not_stored():
    inbound = read(event(f'<audio src="internal:a?b&amp;c"/>and<img title="x.png" src="data:{"A" * 5000}"/>'))
    assert inbound.content == "[audio] and[image: x.png]"
    assert [(file.src, file.media_kind) for file in inbound.attachments] == [
        ("internal:a?b&c", "audio"),
        ("", "image"),
    ]


def test_only_a_message_near_the_platforms_limit_waits_for_its_tail():
    assert [read(event("x" * length), message_chars=500).hold_seconds for length in (400, 490)] == [0, 2]


def test_an_edit_never_takes_the_key_of_its_message_and_a_deletion_recalls_it():
    key, edit = read(event()).dedup_key, read(event(type="message-updated"))
    assert "edits" in edit.ignore_reason
    assert edit.dedup_key != key
    assert read(event(type="message-deleted")).recall.message_id == key


def test_the_bots_own_message_is_ignored_and_another_login_is_a_bot():
    assert "own message" in read(event(user={"id": "1"})).ignore_reason
    assert read(event(), logins={"qq:2": Login()}).sender.is_bot
    assert not read(event()).sender.is_bot


def test_each_press_has_its_own_key_and_names_who_pressed():
    press = event(type="interaction/button", button={"id": "yes"}, operator={"id": "3"})
    inbound = read(press)
    assert (inbound.action, inbound.participant, inbound.content) == ("yes", "qq:user:3", "")
    assert inbound.dedup_key == read(press).dedup_key != read(press | {"timestamp": 5}).dedup_key


def test_an_older_gateways_event_names_its_login_at_the_top():
    assert read(event(login=None, platform="qq", self_id=1)).dedup_key == read(event()).dedup_key


@pytest.mark.parametrize(
    ("changes", "emoji", "removed"),
    [
        ({"emoji": {"id": "👎"}}, "👎", False),
        ({"emoji": {"id": "76", "name": "赞"}, "type": "reaction-removed"}, "👍", True),
        ({"emoji": {"id": "1457536955662471180", "name": "thumbsup"}}, "thumbsup", False),
        ({"content": "2:128077", "type": "reaction-deleted"}, "👍", True),
    ],
)
def test_a_reaction_as_each_gateway_writes_it(changes, emoji, removed):
    reaction = read(event(**{"type": "reaction-added", **changes})).reaction
    assert (reaction.to, reaction.emoji, reaction.removed) == (read(event()).dedup_key, emoji, removed)


def test_other_logins_and_other_events_are_not_reported():
    assert read(event(), only_login="qq:9") is None
    assert read(event(type="guild-updated")) is None
    assert read(event(), only_login="qq:1").content == "hello"


MARKUP = st.lists(
    st.sampled_from(
        [
            *'<>/&"= a',
            "<quote id='1'>",
            "</quote>",
            "<a href='x'>",
            "</a>",
            "<at/>",
            "<img src>",
            "<![",
            "&#0;",
        ]
    )
    | st.sampled_from(["&#xd800;", "<message forward>", "</message>", "<!--", "<author/>"]),
    max_size=12,
).map("".join)
SAMPLES = [event('<at id="1"/>', referrer={"a": 1}), event(type="interaction/button", button={"id": "yes"})]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from(SAMPLES).flatmap(mangled) | MARKUP.map(event))
def test_a_mangled_event_is_refused_or_gives_a_storable_outcome(raw):
    try:
        parsed = Event.model_validate(storable(raw))
    except ValidationError:
        return
    if inbound := Reader(SECRET, "reply_chain").read(parsed):
        assert inbound.content or inbound.forwards or inbound.action or inbound.ignore_reason
        assert b"\\u0000" not in json.dumps(asdict(inbound), ensure_ascii=False, default=str).encode()
