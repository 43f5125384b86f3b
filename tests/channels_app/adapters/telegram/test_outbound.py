import math

import pytest

from astrabox.seams.channel import (
    ChannelChoice,
    ChannelEvent,
    ChannelInteraction,
    ChannelRoomMove,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from tests.fakes import telegram_spec
from tests.fakes.server import free_port
from tests.fakes.telegram import Refusal, bad_request, too_many_requests

QUESTION = ChannelInteraction(
    "q", choices=(ChannelChoice(1, "Approve", action="q:1"), ChannelChoice(2, "Other"))
)


@pytest.fixture
def answer(provider, binding):
    def answer(inbound, text="Hello", part=0, **options):
        return provider.deliver_outbound(
            reply_context=inbound.reply_context,
            text=text,
            binding=binding | {"delivery_part": part},
            **options,
        )

    return answer


@pytest.fixture
def stream(provider, binding):
    def stream(inbound, prior_aliases=()):
        route = inbound.reply_context
        return provider.open_delivery(reply_context=route, prior_aliases=prior_aliases, binding=binding)

    return stream


@pytest.mark.parametrize("kind", ["private", "group", "supergroup"])
async def test_a_reply_to_our_message_refers_to_its_receipt(answer, hear, bot, kind):
    chat = bot.add_chat(kind)

    receipt = await answer(hear(chat, "hi"))

    assert receipt.message_ids == [hear(chat, "thanks", reply_to=chat.sent[0]).reference]
    assert ("reply_to_message" in chat.sent[0]) == (kind != "private")


async def test_every_part_stays_in_its_topic_or_thread_and_otherwise_only_the_first_quotes(
    answer, hear, bot, group
):
    in_room = hear(group, "hi")
    in_thread = hear(group, "hi", reply_to=group.messages[41])
    in_topic = hear(group, "hi", topic=bot.add_topic(group))

    for inbound in (in_room, in_thread, in_topic):
        await answer(inbound, part=1)

    assert [message.get("message_thread_id") for message in group.sent] == [None, 41, 43]


async def test_a_deleted_question_is_answered_without_the_quote(answer, hear, group):
    inbound = hear(group, "hi")
    del group.messages[41]

    await answer(inbound)

    assert "reply_to_message" not in group.sent[0]


async def test_a_business_chat_is_answered_through_its_connection(answer, hear, bot):
    chat = bot.add_chat("private")

    await answer(hear(chat, "hi", kind="business_message", business_connection_id="c1"))

    assert chat.sent[0]["business_connection_id"] == "c1"


async def test_only_choices_with_an_action_get_a_button(answer, hear, group):
    await answer(hear(group, "hi"), interaction=QUESTION)

    assert group.sent[0]["reply_markup"] == {
        "inline_keyboard": [[{"text": "1. Approve", "callback_data": "q:1"}]]
    }


async def test_refused_markup_is_sent_once_more_as_plain_text(answer, hear, group):
    await answer(hear(group, "hi"), "**See** [this](https://bad.1/a_b)", interaction=QUESTION)

    assert group.texts == ["See this (https://bad.1/a_b)"]
    assert "reply_markup" in group.sent[0]


async def test_a_migrated_group_is_answered_in_its_supergroup(answer, hear, bot):
    old = bot.add_chat("group")
    inbound = hear(old, "hi")
    new = bot.migrate(old)

    receipt = await answer(inbound)

    assert (old.texts, new.texts) == ([], ["Hello"])
    assert receipt.room_move == ChannelRoomMove(old.subject, new.subject, "telegram")
    assert receipt.message_ids == [hear(new, "thanks", reply_to=new.sent[0]).reference]


@pytest.mark.parametrize(
    ("outcome", "error", "says"),
    [
        (too_many_requests(30), TransientDeliveryError, "retry after 30"),
        (Refusal(502, "Bad Gateway"), TransientDeliveryError, "502"),
        (Refusal(403, "Forbidden: bot was kicked"), PermanentDeliveryError, "bot was kicked"),
        (bad_request("chat not found"), PermanentDeliveryError, "chat not found"),
        (Refusal(401, "Unauthorized"), PermanentDeliveryError, "Check bot_token"),
        ("drop", UnknownDeliveryOutcomeError, "No answer"),
    ],
)
async def test_a_failure_is_classed_and_left_to_core_to_retry(answer, hear, bot, group, outcome, error, says):
    bot.fail("sendMessage", outcome)

    with pytest.raises(error, match=says) as failure:
        await answer(hear(group, "hi"))

    assert len(bot.calls["sendMessage"]) == 1
    assert getattr(failure.value, "retry_after", None) == (30 if "retry" in says else None)


async def test_a_burst_meets_the_chats_rate_limit(answer, hear, group):
    inbound = hear(group, "hi")

    async def flood():
        for _ in range(21):
            await answer(inbound)

    with pytest.raises(TransientDeliveryError) as failure:
        await flood()

    assert failure.value.retry_after >= 1


async def test_no_error_holds_the_token(answer, hear, bot, group, binding):
    inbound = hear(group, "hi")
    bot.fail("sendMessage", Refusal(404, f"No route to /bot{bot.token}/sendMessage"))
    with pytest.raises(PermanentDeliveryError) as echoed:
        await answer(inbound)
    binding["channel_config"]["api_base_url"] = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(TransientDeliveryError) as unreachable:
        await answer(inbound)

    assert bot.token not in f"{echoed.value} {unreachable.value}"


async def test_typing_is_shown_in_the_topic(provider, binding, hear, bot, group):
    inbound = hear(group, "hi", topic=bot.add_topic(group))

    await provider.show_typing(reply_context=inbound.reply_context, binding=binding)

    assert bot.calls["sendChatAction"] == [{"chat_id": group.id, "message_thread_id": 41, "action": "typing"}]


async def test_a_stream_is_one_message_that_is_edited(stream, hear, group):
    handle = await stream(hear(group, "hi"))

    started = await handle.emit(ChannelEvent("turn_started"))
    first = await handle.emit(ChannelEvent("progress", text="One"))
    await handle.emit(ChannelEvent("progress", text="One"))
    last = await handle.emit(ChannelEvent("settled", text="One **two**", interaction=QUESTION))

    assert (started, first, group.texts) == (None, last, ["One two"])
    assert "reply_markup" in group.sent[0]


@pytest.mark.parametrize("migrated", [False, True])
async def test_a_resumed_stream_updates_the_earlier_message(stream, hear, bot, migrated):
    chat = bot.add_chat("group")
    inbound = hear(chat, "hi")
    chat = bot.migrate(chat) if migrated else chat
    earlier = await (await stream(inbound)).emit(ChannelEvent("progress", text="One"))

    await (await stream(inbound, earlier.message_ids)).emit(ChannelEvent("failed", text="That failed."))

    assert chat.texts == ["That failed."]


async def test_a_stream_whose_message_was_deleted_posts_a_new_one(stream, hear, group):
    handle = await stream(hear(group, "hi"))
    await handle.emit(ChannelEvent("progress", text="One"))
    del group.messages[42]

    receipt = await handle.emit(ChannelEvent("settled", text="One two"))

    assert (receipt.message_ids, group.texts[-1]) == ([f"{group.id}:43"], "One two")


async def test_an_unanswered_edit_is_safe_to_repeat(stream, hear, bot, group):
    handle = await stream(hear(group, "hi"))
    await handle.emit(ChannelEvent("progress", text="One"))
    bot.fail("editMessageText", "drop", times=math.inf)

    with pytest.raises(TransientDeliveryError):
        await handle.emit(ChannelEvent("settled", text="One two"))


@pytest.mark.skipif(
    not telegram_spec.SPEC_PATH.exists(), reason="The Bot API description is not on this machine."
)
def test_the_fake_would_notice_a_call_that_breaks_the_bot_api():
    parameters = {"chat_id": 1, "reply_to": 2, "entities": [{"type": "bold", "offset": "0", "length": 1}]}

    assert sorted(telegram_spec.call_problems("sendMessage", parameters)) == [
        "sendMessage.entities.offset is not Integer",
        "sendMessage.reply_to is unknown",
        "sendMessage.text is missing",
    ]


async def test_only_the_given_people_are_mentioned(provider, binding, hear, bot):
    chat = bot.add_chat("supergroup")
    chat.members[7] = {"status": "member", "user": {"id": 7, "is_bot": False, "first_name": "Hål 🙂"}}
    notice = binding | {"mentions": ["tg:user:7", "tg:user:9"]}
    await provider.deliver_outbound(
        reply_context=hear(chat, "hi").reply_context, text="`@boss`", binding=notice
    )

    (sent,) = chat.sent
    assert sent["text"] == "Hål 🙂, helper: @boss"
    assert [(each["type"], each["offset"], each.get("user", {}).get("id")) for each in sent["entities"]] == [
        ("text_mention", 0, 7),
        ("text_mention", 8, 9),
        ("code", 16, None),
    ]
