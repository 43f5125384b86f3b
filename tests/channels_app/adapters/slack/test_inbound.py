import time

import pytest

from astrabox.common.utils.errors import APIError
from tests.channels_app.adapters.slack.conftest import resolve, webhook_binding
from tests.fakes import slack as fake
from tests.fakes.slack import BOT, BOT_ID, DM, GENERAL, MEMBER, MENTION, RANDOM, callback, message

ROOM = f"slack:chat:{GENERAL}"


def hear(event, **config):
    return resolve(callback(event), **config)


def test_a_mention_and_the_follow_ups_in_its_thread_are_one_conversation():
    question = message(f"{MENTION} hello")
    first, second = hear(question), hear(message("and then?", thread_ts=question["ts"]))

    assert first.conversation_key == second.conversation_key == f"{ROOM}/thread/{question['ts']}"
    assert first.reply_context == second.reply_context == {"channel": GENERAL, "thread_ts": question["ts"]}
    assert second.reference == second.thread_root.key == first.dedup_key
    assert (first.attention.addressed, second.attention.addressed) == (True, False)
    assert (first.participant, first.room.id, first.shared_scope) == (f"slack:user:{MEMBER}", ROOM, "T1")


def test_chatter_belongs_to_the_room_and_is_kept():
    inbound = hear(message("lunch?"))

    assert (inbound.conversation_key, inbound.reply_context) == (ROOM, {"channel": GENERAL})
    assert inbound.retain_context
    assert not inbound.attention.addressed


def test_a_mention_can_be_answered_in_the_channel():
    inbound = hear(message(f"{MENTION} hello"), reply_in_thread=False)

    assert (inbound.conversation_key, inbound.reply_context) == (ROOM, {"channel": GENERAL})


def test_grouping_by_reply_chain_gives_chatter_a_thread_too():
    event = message("lunch?")

    assert hear(event, grouping="reply_chain").conversation_key == f"{ROOM}/thread/{event['ts']}"


@pytest.mark.parametrize("grouping", ["room", "reply_chain"])
def test_a_direct_chat_is_one_conversation_without_threads(grouping):
    inbound = hear(message(f"{MENTION} hello", channel=DM), grouping=grouping)

    assert (inbound.conversation_key, inbound.reply_context) == (f"slack:chat:{DM}", {"channel": DM})
    assert inbound.attention.is_direct_message
    assert inbound.room.kind == "dm"


def test_a_thread_under_the_bots_message_replies_to_it():
    assert hear(message("why?", thread_ts="1.1", parent_user_id=BOT)).attention.is_reply_to_agent


def test_both_copies_of_a_mention_read_the_same():
    event = message(f"{MENTION} hello")

    assert hear(event) == hear(fake.as_app_mention(event))


def test_one_ts_in_two_channels_is_two_messages():
    first, second = (hear(message("hi", channel=channel, ts="41.000000")) for channel in (GENERAL, RANDOM))

    assert first.dedup_key != second.dedup_key


@pytest.mark.parametrize(
    ("text", "content", "mention"),
    [
        (f"🎉🎉 {MENTION} what now?", "🎉🎉 @astra what now?", True),
        (f"<@{BOT}|old-name> /stop", "@astra /stop", True),
        ("<!channel> <!here|here> <!subteam^S1|@ops>", "@channel @here @ops", False),
        (f"&lt;@{BOT}&gt; &amp;lt;", f"<@{BOT}> &lt;", False),
        (f"<@{BOT}2> in <#C1|dev>", f"@{BOT}2 in #dev", False),
        ("<https://a.example/x_y?a=1&amp;b=2>", "https://a.example/x_y?a=1&b=2", False),
        (
            "<https://a.example|docs> <http://b.example|b.example>",
            "[docs](https://a.example) b.example",
            False,
        ),
    ],
)
def test_markup_is_made_readable(text, content, mention):
    inbound = hear(message(text))

    assert (inbound.content, inbound.attention.is_mention) == (content, mention)


def test_a_shared_message_is_read_but_a_link_preview_is_not():
    attachments = [
        {"is_share": True, "from_url": "https://x.example/1", "text": "the build is red"},
        {"from_url": "https://x.example/2", "text": "Buy now"},
    ]

    inbound = hear(message("see", attachments=attachments))

    assert (inbound.content, [copy.content for copy in inbound.forwards]) == ("see", ["the build is red"])


def test_files_without_text_are_listed_by_kind():
    files = [
        {"id": "F1", "name": "a.png", "mimetype": "image/png"},
        {"id": "F2", "name": "b.m4a", "mimetype": "audio/mp4"},
    ]

    inbound = hear(message("", subtype="file_share", files=files))

    assert inbound.content == "[image: a.png]\n[file: b.m4a]"
    assert [file.media_kind for file in inbound.attachments] == ["image", "audio"]


def test_a_full_paste_waits_for_its_tail_in_the_same_conversation():
    head, tail = hear(message(f"{MENTION} " + "x" * 3990)), hear(message("the rest"))

    assert head.hold_seconds > tail.hold_seconds == 0
    assert head.conversation_key == tail.conversation_key


def test_another_bot_is_reported_as_one():
    inbound = hear(message(MENTION, user=None, subtype="bot_message", bot_id="BCI", username="ci"))

    assert (inbound.participant, inbound.sender.name, inbound.sender.is_bot) == ("slack:user:BCI", "ci", True)


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (message(MENTION, user=BOT, bot_id=BOT_ID), "own message"),
        (message(MENTION, user=None, bot_id=BOT_ID, subtype="bot_message"), "own message"),
        (fake.edit(message(MENTION), attachments=[{"title": "Preview"}]), "edit"),
        (fake.edit(message("one"), text="two", edited={"ts": "2.0"}), "edit"),
        (message(f"{MENTION} has joined", subtype="channel_join"), "Slack itself"),
        (message(""), "no text"),
        (message("hi", ts=5), "cannot be read (ts"),
        ({"type": "reaction_added"}, "reaction_added"),
    ],
)
def test_what_is_not_a_new_message_is_ignored_with_a_reason(event, reason):
    inbound = hear(event)

    assert reason in inbound.ignore_reason
    assert inbound.dedup_key is None


def test_a_deletion_recalls_its_message_even_when_it_leaves_a_tombstone():
    event = message("oops")

    for deletion in (fake.deletion(event), fake.edit(event, subtype="tombstone")):
        assert hear(deletion).recall.message_id == hear(event).dedup_key


@pytest.mark.parametrize(
    ("thread_ts", "conversation"), [("1.0", f"{ROOM}/thread/1.0"), ("2.0", ROOM), (None, ROOM)]
)
def test_a_press_arrives_in_the_conversation_of_its_question(thread_ts, conversation):
    question, button = fake.Post(GENERAL, "2.0", thread_ts, {}), {"type": "button", "value": "q1:1"}

    first, second = resolve(fake.press(question, button)), resolve(fake.press(question, button))

    assert (first.action, first.conversation_key) == ("q1:1", conversation)
    assert first.dedup_key != second.dedup_key


def test_the_handshake_is_answered_with_its_challenge():
    assert resolve({"type": "url_verification", "challenge": "abc"}).ack_extra == {"challenge": "abc"}


def status_of(provider, headers, body, **config):
    with pytest.raises(APIError) as refusal:
        provider.verify_and_resolve(headers=headers, raw_body=body, binding=webhook_binding(**config))
    return refusal.value.status_code


@pytest.mark.parametrize("offset", [-400, 400])
def test_a_request_from_another_time_is_refused(provider, offset):
    assert status_of(provider, *fake.signed({}, at=time.time() + offset)) == 401


@pytest.mark.parametrize("header", ["x-slack-signature", "x-slack-request-timestamp"])
@pytest.mark.parametrize("value", ["", "é²", "9" * 5000], ids=["empty", "not ASCII", "huge"])
def test_a_garbled_header_is_refused(provider, header, value):
    headers, body = fake.signed({})

    assert status_of(provider, {**headers, header: value}, body) == 401


def test_a_signed_body_that_is_not_json_is_a_bad_request(provider):
    assert status_of(provider, fake.sign(b"{"), b"{") == 400


def test_socket_mode_takes_nothing_on_the_trigger(provider):
    assert status_of(provider, *fake.signed({}), mode="socket") == 404
