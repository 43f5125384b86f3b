import pytest
from starlette.responses import HTMLResponse, Response

from astrabox.seams.channel import (
    ChannelChoice,
    ChannelEvent,
    ChannelInteraction,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from tests.fakes.discord import BOT_TOKEN, DM, GENERAL, MEMBER, POST_MESSAGE, error, rate_limited

QUESTION = ChannelInteraction(
    "q",
    choices=(
        ChannelChoice(1, "🙂" * 60, action="q:1"),
        ChannelChoice(2, "Other"),
        ChannelChoice(3, "", action="q:3"),
    ),
)


@pytest.fixture
def route(discord):
    return {"channel_id": GENERAL, "message_id": discord.say("a question")["id"]}


@pytest.fixture
def send(provider, binding, route):
    def send(text, route=route, part=0, **options):
        delivery = {**binding, "delivery_key": f"{binding['delivery_key']}/{part}", "delivery_part": part}
        return provider.deliver_outbound(reply_context=route, text=text, binding=delivery, **options)

    return send


async def test_only_the_first_part_quotes_the_question(discord, route, send):
    receipts = [await send("one"), await send("two", part=1)]

    assert [post.quote for post in discord.posts] == [route["message_id"], None]
    assert [list(receipt.message_ids) for receipt in receipts] == [[post.id] for post in discord.posts]


async def test_model_text_is_sent_exactly_and_notifies_nobody(discord, send):
    text = '@everyone <@&5> <!channel> @room <at type="all"/> <script> a _ b https://a.example/x_y_z'

    await send(text)

    assert (discord.posts[0].text, discord.posts[0].body["allowed_mentions"]) == (text, {"parse": []})


@pytest.mark.parametrize("code", ["if a < b: 🙂\n" * 500, "x" * 6000 + "\n"], ids=["lines", "one line"])
async def test_long_code_is_split_into_whole_blocks_that_fit(provider, discord, send, code):
    for number, part in enumerate(provider.split_text(text=f"```py\n{code}```", config={})):
        await send(part, part=number)

    texts = [post.text for post in discord.posts]
    assert all(text.startswith("```py\n") and text.endswith("\n```") for text in texts)
    assert "".join(text[6:-4] for text in texts).replace("\n", "") == code.replace("\n", "")


def test_a_table_is_lined_up_in_a_code_block(provider):
    table = "| Plan | Price |\n|---|--:|\n| Enterprise | a \\| b |\n| Free | 0 | extra |"
    lined_up = (
        "Plan       | Price\n---------- | ----- | -----\nEnterprise | a | b\nFree       | 0     | extra"
    )

    assert provider.split_text(text=f"Plans:\n\n{table}\n\nDone.", config={}) == [
        f"Plans:\n\n```\n{lined_up}\n```\n\nDone."
    ]
    assert provider.split_text(text=f"```\n{table}\n```", config={}) == [f"```\n{table}\n```"]


async def test_choices_with_an_action_become_buttons(discord, send):
    many = ChannelInteraction("q", choices=tuple(ChannelChoice(n, "a", action=f"q:{n}") for n in range(30)))

    await send("Proceed?", interaction=QUESTION)
    await send("Which?", part=1, interaction=many)

    buttons = [(button["label"], button["custom_id"]) for button in discord.posts[0].buttons]
    assert buttons == [("🙂" * 39 + "…", "q:1"), ("3", "q:3")]
    assert len(discord.posts[1].buttons) == 25


async def test_the_answer_goes_without_a_quote_that_cannot_be_made(discord, binding, route, send):
    discord.may_read_history = False
    await send("No permission.")
    discord.may_read_history = True
    discord.delete(route["message_id"])
    binding["delivery_key"] = "another"
    await send("Deleted.")

    assert [(post.text, post.quote) for post in discord.posts] == [
        ("No permission.", None),
        ("Deleted.", None),
    ]


async def test_a_private_notice_is_a_direct_message(discord, send):
    await send("Over budget.", {"user_id": MEMBER})

    assert discord.posts[0].channel == DM


@pytest.mark.parametrize(
    ("answer", "kind", "retry_after"),
    [
        (rate_limited(29.5), TransientDeliveryError, 29.5),
        (Response("<html>", 429, {"retry-after": "600"}), TransientDeliveryError, 600),
        (Response(status_code=503), TransientDeliveryError, None),
        (error(400, 20028), TransientDeliveryError, None),
        (error(403, 50013), PermanentDeliveryError, None),
        (error(400, 200000), PermanentDeliveryError, None),
        (error(401, 0), PermanentDeliveryError, None),
        (HTMLResponse("<p>A proxy's page</p>"), UnknownDeliveryOutcomeError, None),
    ],
)
async def test_failures_are_classed_and_never_retried_here(discord, send, answer, kind, retry_after):
    discord.script(POST_MESSAGE, answer)

    with pytest.raises(kind) as failure:
        await send("hello")

    assert getattr(failure.value, "retry_after", None) == retry_after
    assert BOT_TOKEN not in str(failure.value)
    assert discord.count(POST_MESSAGE) == 1


async def test_a_repeat_after_a_lost_answer_posts_nothing_new(discord, send):
    discord.drop_after_storing(POST_MESSAGE)
    with pytest.raises(UnknownDeliveryOutcomeError):
        await send("hello")

    receipt = await send("hello")

    assert list(receipt.message_ids) == [post.id for post in discord.posts]


async def test_typing_is_shown_in_the_channel(provider, discord, binding, route):
    await provider.show_typing(reply_context=route, binding=binding)

    assert discord.calls == [("POST /channels/{channel_id}/typing", {"channel_id": GENERAL})]


class TestStreaming:
    @pytest.fixture
    def start(self, provider, binding, route):
        return lambda *prior: provider.open_delivery(
            reply_context=route, prior_aliases=prior, binding=binding
        )

    async def test_one_message_grows_and_ends_with_its_buttons(self, discord, start):
        stream = await start()

        assert await stream.emit(ChannelEvent("turn_started")) is None
        await stream.emit(ChannelEvent("progress", text="One"))
        await stream.emit(ChannelEvent("progress", text="One two"))
        receipt = await stream.emit(ChannelEvent("settled", text="One two?", interaction=QUESTION))

        (post,) = discord.posts
        assert (post.earlier_texts, post.text, len(post.buttons)) == (["One", "One two"], "One two?", 2)
        assert list(receipt.message_ids) == [post.id]

    @pytest.mark.parametrize("receipt_was_stored", [True, False])
    async def test_a_later_attempt_edits_the_earlier_message(self, discord, start, receipt_was_stored):
        receipt = await (await start()).emit(ChannelEvent("progress", text="One"))
        again = await start(*receipt.message_ids if receipt_was_stored else ())

        await again.emit(ChannelEvent("failed", text="Sorry.", error="trace"))

        assert [post.text for post in discord.posts] == ["Sorry."]

    async def test_a_deleted_draft_is_replaced(self, discord, start):
        stream = await start()
        await stream.emit(ChannelEvent("progress", text="One"))
        discord.delete(discord.posts[0].id)

        await stream.emit(ChannelEvent("settled", text="One two"))

        assert [post.text for post in discord.posts] == ["One", "One two"]


async def test_only_the_given_people_are_mentioned(discord, provider, binding, route):
    notice = {**binding, "mentions": ["discord:user:7"]}
    await provider.deliver_outbound(reply_context=route, text="@everyone <@8>", binding=notice)

    (post,) = discord.posts
    assert (post.text, post.body["allowed_mentions"]) == (
        "<@7> @everyone <@8>",
        {"parse": [], "users": ["7"]},
    )
