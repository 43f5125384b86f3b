"""Sending through the satori-python server, judged by that server's own parser."""

import pytest

from astrabox.seams.channel import (
    ChannelChoice,
    ChannelEvent,
    ChannelInteraction,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from tests.channels_app.adapters.satori.support import binding_of, provider
from tests.fakes.satori_server import BOT_ID, find
from tests.fakes.source_follower import Follower

pytestmark = pytest.mark.satori

QUESTION = ChannelInteraction(
    "q", choices=(ChannelChoice(1, "<Yes>", action='a"1'), ChannelChoice(2, "Other"))
)


@pytest.fixture
def route(chat):
    return {"platform": "qq", "self_id": BOT_ID, "channel_id": chat.id}


@pytest.fixture
def deliver(gateway, route):
    async def deliver(text, interaction=None, part=0, **context):
        binding = binding_of(gateway, delivery_part=part)
        return await provider.deliver_outbound(
            reply_context=route | context, text=text, binding=binding, interaction=interaction
        )

    return deliver


@pytest.fixture
def stream(gateway, route):
    async def stream(*texts, can_edit=True, prior=()):
        handle = await provider.open_delivery(
            reply_context=route | {"can_edit": can_edit}, prior_aliases=prior, binding=binding_of(gateway)
        )
        for event in [ChannelEvent("turn_started"), *(ChannelEvent("progress", text=t) for t in texts[:-1])]:
            await handle.emit(event)
        return await handle.emit(ChannelEvent("settled", text=texts[-1], interaction=QUESTION))

    return stream


async def test_a_reply_goes_through_its_login_with_one_quote(deliver, chat):
    receipt = await deliver("first", quote_id='4"1')
    await deliver("second", quote_id='4"1', part=1)
    first, second = chat.calls()
    assert first["login"] == f"qq:{BOT_ID}"
    assert [quote["attrs"] for quote in find(first["elements"] + second["elements"], "quote")] == [
        {"id": '4"1'}
    ]
    assert receipt.message_ids == [f"qq/{BOT_ID}/{chat.id}/{first['id']}"]


async def test_a_referrer_is_stored_encrypted_and_goes_back_unchanged(gateway, chat):
    referrer, binding = {"msgId": 5, "webhook": "callback-token"}, binding_of(gateway)
    async with Follower(provider, binding) as follower:
        chat.say("hello", referrer=referrer)
        chat.press("yes", referrer=referrer)
        await follower.until(lambda inbound: inbound.action)
    for inbound in follower.inbounds:
        await provider.deliver_outbound(reply_context=inbound.reply_context, text="hi", binding=binding)
    assert [call["referrer"] for call in chat.calls()] == [referrer] * 2
    assert "callback-token" not in repr(follower.inbounds)


async def test_after_the_secret_is_rotated_an_older_message_is_answered_without_its_referrer(gateway, chat):
    async with Follower(provider, binding_of(gateway, secret="whsec_older")) as follower:
        chat.say("hello", referrer={"msgId": 5})
        route = (await follower.until("hello")).reply_context
    await provider.deliver_outbound(reply_context=route, text="hi", binding=binding_of(gateway))
    assert [call.get("referrer") for call in chat.calls()] == [None]


@pytest.mark.parametrize(
    ("markdown", "seen"),
    [
        ("# Title\n\n**a**\n*b* _ `c`", "Title\n\na\nb _ c"),
        ("3. a\n   - b\n4. c\n\n> d\n> e", "3. a\n   - b\n4. c\n\n> d\n> e"),
        ("```py\nif a:\n\n    b < c\n```", "if a:\n\n    b < c"),
        ("| a |\n|---|\n| 1 |", "| a |\n|---|\n| 1 |"),
        ("https://x.example/_a_/__init__.py?b&c", "https://x.example/_a_/__init__.py?b&c"),
        (">" * 30 + " deep", ">" * 30 + " deep"),
    ],
)
async def test_markdown_keeps_its_words_and_layout(deliver, chat, markdown, seen):
    await deliver(markdown)
    assert chat.texts() == [seen]


async def test_styles_and_links_become_elements(deliver, chat):
    await deliver("**a** [the *b*](https://x.example/_a_?b&c) ![c](https://x.example/c.png)")
    (call,) = chat.attempts()
    links = [link["attrs"]["href"] for link in find(call["elements"], "a")]
    assert links == ["https://x.example/_a_?b&c", "https://x.example/c.png"]
    assert (len(find(call["elements"], "b")), chat.texts()) == (1, ["a the b !c"])


@pytest.mark.parametrize("statuses", [(), (400,)], ids=["formatted", "plain"])
async def test_markup_in_a_reply_stays_text(deliver, chat, statuses):
    text = '@everyone <!channel> @room <at type="all"/> <script> <img src="file:///a"/> <message/>'
    chat.answer_with(*statuses)
    await deliver(text, quote_id="41")
    assert chat.texts() == [text]
    assert {element["type"] for element in chat.calls()[0]["elements"]} <= {"quote", "text"}


@pytest.mark.parametrize("code", ["print('a')\n" * 550, "x" * 6000], ids=["lines", "one line"])
async def test_long_code_arrives_whole_in_parts_that_fit(deliver, chat, code):
    for part in provider.split_text(text=f"```\n{code.rstrip()}\n```", config={}):
        await deliver(part)
    assert all(len(text) <= 2000 for text in chat.texts())
    assert all([element["type"] for element in call["elements"]] == ["code"] for call in chat.calls())
    assert "".join("".join(chat.texts()).split()) == "".join(code.split())


async def test_each_choice_with_an_action_is_a_button(deliver, chat):
    await deliver("Go on?", QUESTION)
    (button,) = find(chat.calls()[0]["elements"], "button")
    assert button["attrs"] == {"id": 'a"1', "type": "action"}
    assert button["children"][0]["attrs"]["text"] == "<Yes>"


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_refused_quote_or_style_is_delivered_once_without_it(deliver, chat, status):
    chat.answer_with(status)
    await deliver("**hi**", quote_id="deleted")
    assert [call["content"] for call in chat.calls()] == ["**hi**"]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        *((status, PermanentDeliveryError) for status in (400, 401, 403, 404, 405, 501)),
        *((status, TransientDeliveryError) for status in (429, 500, 503)),
        (504, UnknownDeliveryOutcomeError),
    ],
)
async def test_a_failure_is_classed_and_not_retried_here(deliver, chat, status, error):
    chat.answer_with(status)
    with pytest.raises(error, match=f"HTTP {status}: the platform said no"):
        await deliver("hi")
    assert len(chat.attempts()) == 1


async def test_a_stream_edits_one_message_and_resumes_it(stream, chat):
    receipt = await stream("a", "a", "ab")
    assert await stream("abc", prior=receipt.message_ids) == receipt
    first, *edits = chat.calls()
    assert [(edit["method"], edit["message_id"]) for edit in edits] == [("message.update", first["id"])] * 2
    assert chat.texts() == ["a", "ab", "abc"]
    assert len(find(edits[-1]["elements"], "button")) == 1


async def test_a_login_that_cannot_edit_gets_only_the_finished_reply(stream, chat):
    await stream("a", "ab", "abc", can_edit=False)
    assert chat.texts() == ["abc"]


async def test_when_edits_run_out_the_finished_reply_is_posted_anew(stream, chat):
    chat.answer_with(200, 500)
    receipt = await stream("a", "ab", "abc", "abcd")
    assert [call["method"] for call in chat.calls()] == ["message.create"] * 2
    assert (chat.texts(), len(receipt.message_ids)) == (["a", "abcd"], 2)


async def test_only_the_given_people_are_mentioned(gateway, route, chat):
    notice = binding_of(gateway, mentions=["qq:user:7", "kook:user:9"])
    await provider.deliver_outbound(reply_context=route, text='<at type="all"/>', binding=notice)

    assert [at["attrs"] for at in find(chat.calls()[0]["elements"], "at")] == [{"id": "7"}]
