import json
import re
from datetime import UTC, datetime

import pytest

from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelRoom,
    ChannelRoomMove,
    ChannelSender,
    ChannelSenderChat,
    ChannelThread,
)
from tests.fakes.telegram import ALICE, BOB, OTHER_BOT, PLACEHOLDER
from tests.fakes.telegram_spec import PLATFORM_DATA

CHANNEL = {"id": -1001234567890, "type": "channel", "title": "Journal"}
RECORDINGS = PLATFORM_DATA / "vercel-chat"


def test_an_ordinary_group_message_is_context_with_its_facts(hear, bot, group):
    inbound = hear(group, "lunch?", date=1767224888)

    assert inbound.content == "lunch?"
    assert inbound.dedup_key == f"{group.id}:41"
    assert inbound.room == ChannelRoom(group.subject, "group", group.json["title"], str(group.id))
    assert inbound.conversation_key == group.subject
    assert (inbound.participant, inbound.sender) == ("tg:user:1001", ChannelSender("Alice", "alice"))
    assert inbound.attention == ChannelAttention()
    assert inbound.retain_context
    assert inbound.message_timestamp == datetime(2025, 12, 31, 23, 48, 8, tzinfo=UTC)
    assert (inbound.shared_scope, inbound.bot_id, inbound.hold_seconds) == ("telegram", str(bot.id), 0)


@pytest.mark.parametrize("kind", ["private", "group"])
def test_outside_supergroups_a_message_number_belongs_to_one_bot(hear, bot, kind):
    chat = bot.add_chat(kind)

    inbound = hear(chat, "hello")

    assert inbound.dedup_key == f"{bot.id}/{chat.id}:41"
    assert inbound.shared_scope is None
    assert inbound.attention.is_direct_message == (kind == "private")


@pytest.mark.parametrize(
    ("text", "is_mention"),
    [
        ("😀😀 {handle} what now?", True),
        ("{HANDLE} shouting", True),
        ("/stop{handle}", True),
        ("{handle}2 is another bot", False),
        ("@not_{name} is another too", False),
        ("mail me at alice{handle}", False),
        ("/stop", False),
    ],
)
def test_only_the_bots_own_handle_is_a_mention(hear, bot, group, text, is_mention):
    text = text.format(handle=bot.handle, HANDLE=bot.handle.upper(), name=bot.handle[1:])

    inbound = hear(group, text)

    assert (inbound.attention.is_mention, inbound.content) == (is_mention, text)


def test_a_mention_by_name_or_in_a_caption_counts(hear, bot, group):
    by_name = {"type": "text_mention", "offset": 0, "length": 5, "user": bot.user}

    assert hear(group, "Astra, hello", entities=[by_name]).attention.is_mention
    assert not hear(group, "Bobby, hello", entities=[by_name | {"user": BOB}]).attention.is_mention
    assert hear(group, f"look {bot.handle}", photo=bot.add_photo(b"jpeg")).attention.is_mention


def test_a_reply_to_the_bot_names_its_message(hear, bot, group):
    inbound = hear(group, "thanks", reply_to=bot.compose(group, bot.user, photo=bot.add_photo(b"jpeg")))

    assert inbound.attention.is_reply_to_agent
    assert (inbound.reference, inbound.reply_to_media) == (f"{group.id}:41", ("image",))
    assert inbound.conversation_key == group.subject


def test_a_message_in_a_topic_that_the_bot_made_is_no_reply_to_it(hear, bot, group):
    inbound = hear(group, "hello", topic=bot.add_topic(group, creator=bot.user))

    assert (inbound.attention.addressed, inbound.reference) == (False, None)
    assert inbound.conversation_key == f"{group.subject}/topic/41"
    assert inbound.thread_root == ChannelThread(41, "topic", key=f"{group.id}:41")


def test_a_channel_post_opens_the_thread_that_its_comments_continue(hear, group):
    post = hear(group, "News", sender=PLACEHOLDER, sender_chat=CHANNEL, is_automatic_forward=True)
    comment = hear(group, "Nice", reply_to=group.messages[41])
    deeper = hear(group, "Agreed", reply_to=group.messages[42])

    journal = ChannelSenderChat(CHANNEL["id"], "Journal")
    assert (post.automatic_forward, post.sender_chat) == (True, journal)
    assert post.conversation_key == comment.conversation_key == f"{group.subject}/thread/41"
    assert (
        post.thread_root == comment.thread_root == ChannelThread(41, "thread", journal, True, post.dedup_key)
    )
    assert (deeper.reference, deeper.conversation_from_reference) == (comment.dedup_key, True)
    assert deeper.thread_root.key == post.dedup_key


@pytest.mark.parametrize("kind", ["group", "supergroup"])
def test_grouping_by_reply_chain_gives_each_root_a_conversation(hear, bot, binding, kind):
    binding["channel_config"]["grouping"] = "reply_chain"
    chat = bot.add_chat(kind)

    root, other = hear(chat, "one"), hear(chat, "two")
    reply = hear(chat, "about one", reply_to=chat.messages[41])

    assert root.conversation_key == reply.conversation_key != other.conversation_key
    assert (reply.reference, reply.conversation_from_reference) == (root.dedup_key, True)


@pytest.mark.parametrize("relation", ["self", "linked", "other"])
def test_a_message_sent_as_a_chat_is_from_that_chat_and_not_from_a_bot(hear, group, relation):
    chat = group.json if relation == "self" else CHANNEL
    forward = {"is_automatic_forward": True} if relation == "linked" else {}

    inbound = hear(group, "hello", sender=PLACEHOLDER, sender_chat=chat, **forward)

    assert inbound.participant == f"tg:chat:{chat['id']}"
    assert inbound.sender == ChannelSender(chat["title"], on_behalf_of_chat=relation)


def test_another_bot_is_reported_as_one(hear, bot, group):
    assert hear(group, f"{bot.handle} hi", sender=OTHER_BOT).sender.is_bot


def test_a_business_chat_is_apart_from_the_same_persons_chat_with_the_bot(hear, bot, resolve):
    chat, business = bot.add_chat("private"), {"kind": "business_message", "business_connection_id": "c1"}

    direct = hear(chat, "to the bot")
    customer = hear(chat, "to the shop", message_id=41, **business)
    owner = hear(chat, "from the shop", sender=BOB, **business)
    echo = hear(chat, "our reply", sender=BOB, sender_business_bot=bot.user, **business)
    deletion = {"business_connection_id": "c1", "chat": chat.json, "message_ids": [41]}

    assert (customer.on_behalf, customer.attention.addressed) == ("counterpart", True)
    assert (owner.on_behalf, owner.attention.addressed) == ("owner", False)
    assert echo.ignore_reason == "The bot's own message."
    assert customer.dedup_key != direct.dedup_key
    assert customer.conversation_key == owner.conversation_key != direct.conversation_key
    assert resolve(bot.push(deleted_business_messages=deletion)).recall.message_id == customer.dedup_key


def test_albums_and_cut_pastes_ask_the_turn_to_wait(hear, bot, group):
    photo = hear(group, photo=bot.add_photo(b"jpeg"), media_group_id="77")

    assert (photo.album_id, photo.content) == ("77", "[image: photo.jpg]")
    assert photo.hold_seconds > 1
    assert hear(group, "😀" * 2048).hold_seconds > 1


@pytest.mark.parametrize(
    ("field", "facts", "content"),
    [
        ("voice", {"duration": 2}, "[audio: voice.ogg]"),
        ("video_note", {"duration": 2, "length": 240}, "[video: video.mp4]"),
        ("document", {"file_name": "notes.txt"}, "[document: notes.txt]"),
    ],
)
def test_a_file_without_text_is_marked_in_the_content(hear, bot, group, field, facts, content):
    inbound = hear(group, **{field: bot.add_file(b"data", **facts)})

    assert (inbound.content, len(inbound.attachments)) == (content, 1)


def test_what_is_neither_text_nor_a_file_is_described(hear, group):
    assert hear(group, location={"latitude": 1.5, "longitude": 2.5}).content == "[location: 1.5, 2.5]"
    assert hear(group, dice={"emoji": "🎲", "value": 4}).content == "[dice: 🎲, 4]"


def test_hidden_links_and_code_reach_the_agent(hear, group):
    entities = [
        {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.com/a_b"},
        {"type": "pre", "offset": 8, "length": 5, "language": "py"},
    ]

    inbound = hear(group, "😀 this\nx = 1", entities=entities)

    assert inbound.content == "😀 [this](https://example.com/a_b)\n```py\nx = 1\n```"


def test_a_rich_message_is_read_and_can_mention_the_bot(hear, bot, group):
    mention = {"type": "mention", "text": bot.handle, "username": bot.user["username"]}
    item = {"label": "1.", "blocks": [{"type": "paragraph", "text": "first"}]}
    blocks = [{"type": "paragraph", "text": [mention, " see"]}, {"type": "list", "items": [item]}]

    inbound = hear(group, rich_message={"blocks": blocks})

    assert (inbound.content, inbound.attention.is_mention) == (f"{bot.handle} see\n1. first", True)


def test_a_button_press_carries_its_action_and_the_answer_that_stops_the_spinner(bot, group, resolve):
    keyboard = {"inline_keyboard": [[{"text": "Yes", "callback_data": "q1:1"}]]}
    question = bot.compose(group, bot.user, text="Sure?", reply_markup=keyboard, topic=bot.add_topic(group))
    update = bot.press(question, "Yes", sender=BOB)

    inbound, again = resolve(update), resolve(bot.press(question, "Yes", sender=BOB))

    assert (inbound.action, inbound.participant) == ("q1:1", "tg:user:1002")
    assert inbound.conversation_key == f"{group.subject}/topic/41"
    assert inbound.dedup_key != again.dedup_key
    query_id = update["callback_query"]["id"]
    assert inbound.ack_extra == {"method": "answerCallbackQuery", "callback_query_id": query_id}


def test_both_announcements_of_a_migration_name_the_same_move(bot, resolve):
    old = bot.add_chat("group")
    new = bot.migrate(old, announce=True)

    moves = [resolve(update).room_move for update in bot.pending]

    assert moves == [ChannelRoomMove(old.subject, new.subject, "telegram")] * 2


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"text": "edited", "kind": "edited_message"}, "edited_message update"),
        ({"new_chat_members": [ALICE]}, "a service message"),
        ({"text": "later", "message_id": 0}, "no ID yet"),
        ({"text": "/stop@other_bot"}, "a command for another bot"),
    ],
)
def test_an_unusable_update_is_ignored_under_a_key_of_its_own(hear, bot, group, fields, reason):
    inbound = hear(group, **fields)

    assert reason in inbound.ignore_reason
    assert (inbound.dedup_key, inbound.content) == (f"{bot.id}/update:500", "")


def test_an_update_of_an_unexpected_shape_is_ignored_with_the_cause(resolve):
    assert "message.chat" in resolve({"update_id": 1, "message": {"message_id": 1}}).ignore_reason
    assert "hologram update" in resolve({"update_id": 1, "hologram": {}}).ignore_reason


def test_odd_dates_offsets_and_characters_do_not_lose_a_message(hear, group):
    half_an_emoji = {"type": "mention", "offset": 1, "length": 99}

    inbound = hear(group, "😀\x00", date=10**18, entities=[half_an_emoji])

    assert (inbound.content, inbound.message_timestamp) == ("😀\ufffd", None)


def test_a_body_that_is_no_update_is_a_400(resolve):
    with pytest.raises(APIError, match="no update_id") as refusal:
        resolve({"text": "hello"})

    assert refusal.value.status_code == 400


def test_a_deployment_without_a_secret_accepts_nothing(provider, binding):
    with pytest.raises(APIError, match="missing or wrong"):
        provider.verify_and_resolve(
            headers={}, raw_body=b'{"update_id": 1}', binding=binding | {"secret": ""}
        )


@pytest.mark.skipif(not RECORDINGS.exists(), reason="The recorded payloads are not on this machine.")
def test_recorded_updates_are_understood(resolve, binding):
    recorded = json.loads((RECORDINGS / "telegram.json").read_text())
    [sample] = re.findall(r"```json(.*?)```", (RECORDINGS / "telegram-sample-messages.md").read_text(), re.S)
    binding["channel_config"].update(bot_id=recorded["botUserId"], bot_username=recorded["botName"])

    mention, follow_up, photo = map(resolve, [recorded["mention"], recorded["followUp"], json.loads(sample)])

    assert mention.attention == ChannelAttention(is_direct_message=True, is_mention=True)
    assert (follow_up.content, follow_up.conversation_key) == ("how are you", mention.conversation_key)
    assert photo.attachments[0].src.startswith(json.loads(sample)["message"]["photo"][-1]["file_id"])
