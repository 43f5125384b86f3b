import html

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
from tests.fakes.slack import BOT_TOKEN, GENERAL, MEMBER, error, rate_limited

THREAD = {"channel": GENERAL, "thread_ts": "1.0"}
QUESTION = ChannelInteraction(
    "q",
    choices=(
        ChannelChoice(1, "🙂" * 60, action="q:1"),
        ChannelChoice(2, "Other"),
        ChannelChoice(3, "", action="q:3"),
    ),
)


@pytest.fixture
def send(provider, binding):
    async def send(text, route=THREAD, **options):
        return await provider.deliver_outbound(reply_context=route, text=text, binding=binding, **options)

    return send


async def test_a_reply_goes_to_its_thread_as_markdown(slack, send):
    text = "**Done**: a _ b, [notes](https://a.example/x_y_z) and <https://a.example/@here>\n> 1 < 2 & 3"

    receipt = await send(text)

    (post,) = slack.posts
    assert (post.arguments["markdown_text"], post.thread_ts) == (text, "1.0")
    assert list(receipt.message_ids) == [f"{GENERAL}:{post.ts}"]


@pytest.mark.parametrize("refuses_markup", [False, True])
async def test_model_text_notifies_nobody(slack, send, refuses_markup):
    slack.refuses_markup = refuses_markup
    text = '@everyone <!channel> `<!here>` <!subteam^S1> <@U1> @room <at type="all"/> <script>'

    await send(text, interaction=QUESTION)

    assert "<" not in slack.posts[0].text
    assert html.unescape(slack.posts[0].text).replace("\u2060", "") == text


async def test_code_is_sent_unchanged(slack, send):
    text = "Use `<b>` here:\n```html\n<!DOCTYPE html>\n<p>here &amp; there</p>\n```"

    await send(text)

    assert slack.posts[0].text == text


async def test_refused_markup_is_sent_once_as_plain_text(slack, send):
    slack.refuses_markup = True

    await send("a _ b https://a.example/x_y_z")

    (post,) = slack.posts
    assert (post.arguments["text"], post.arguments["mrkdwn"]) == ("a _ b https://a.example/x_y_z", False)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("code", ["if a < b: 🙂\n" * 2000, "x<" * 9000 + "\n"], ids=["lines", "one line"])
async def test_long_code_is_split_into_whole_blocks_that_fit(provider, slack, send, code, streaming):
    for part in provider.split_text(text=f"```py\n{code}```", config={"streaming": streaming}):
        await send(part)

    texts = [post.text for post in slack.posts]
    assert len(texts) > 1
    assert all(text.startswith("```py\n") and text.endswith("\n```") for text in texts)
    assert "".join(text[6:-4] for text in texts).replace("\n", "") == code.replace("\n", "")


async def test_choices_with_an_action_become_buttons(slack, send):
    await send("Proceed?", interaction=QUESTION)

    buttons = [(button["text"]["text"], button["value"]) for button in slack.posts[0].buttons]
    assert buttons == [("🙂" * 37 + "…", "q:1"), ("3", "q:3")]


async def test_a_private_notice_is_ephemeral(slack, send):
    receipt = await send("Over budget.", {**THREAD, "user": MEMBER})

    assert slack.posts[0].only_for == MEMBER
    assert not receipt.message_ids


async def test_the_answer_to_a_deleted_question_goes_to_the_channel(slack, send):
    slack.deleted.add("1.0")

    await send("Still here.")

    assert [post.thread_ts for post in slack.posts] == [None]


@pytest.mark.parametrize(
    ("answer", "kind", "retry_after"),
    [
        (rate_limited(30), TransientDeliveryError, 30),
        (Response(status_code=503), TransientDeliveryError, None),
        (error("service_unavailable"), TransientDeliveryError, None),
        (error("internal_error"), UnknownDeliveryOutcomeError, None),
        (error("not_in_channel"), PermanentDeliveryError, None),
        (error("token_revoked"), PermanentDeliveryError, None),
        (Response(status_code=400), PermanentDeliveryError, None),
        (HTMLResponse("<p>A proxy's page</p>"), UnknownDeliveryOutcomeError, None),
    ],
)
async def test_failures_are_classed_and_never_retried_here(slack, send, answer, kind, retry_after):
    slack.script("chat.postMessage", answer)

    with pytest.raises(kind) as failure:
        await send("hello")

    assert getattr(failure.value, "retry_after", None) == retry_after
    assert BOT_TOKEN not in str(failure.value)
    assert slack.count("chat.postMessage") == 1


@pytest.mark.parametrize("route", [THREAD, {"channel": GENERAL}])
async def test_a_message_whose_answer_was_lost_is_found_again(slack, binding, send, route):
    await send("An earlier reply.", route)
    binding["delivery_key"] = "delivery-2"
    slack.drop_after_storing("chat.postMessage")

    receipt = await send("hello", route)

    assert list(receipt.message_ids) == [f"{GENERAL}:{slack.posts[1].ts}"]


@pytest.mark.parametrize("code", ["fatal_error", "internal_error"])
async def test_a_message_that_slack_posted_before_it_failed_is_found_again(slack, send, code):
    slack.fail_after_storing("chat.postMessage", error(code))

    receipt = await send("hello")

    assert list(receipt.message_ids) == [f"{GENERAL}:{post.ts}" for post in slack.posts]


async def test_the_outcome_stays_unknown_if_history_cannot_be_read(slack, send):
    slack.scopes.remove("channels:history")
    slack.drop_after_storing("chat.postMessage")

    with pytest.raises(UnknownDeliveryOutcomeError):
        await send("hello")


async def test_a_status_line_is_shown_only_in_a_thread(provider, slack, binding):
    for route in (THREAD, {"channel": GENERAL}):
        await provider.show_typing(reply_context=route, binding=binding)

    assert [(name, arguments["thread_ts"]) for name, arguments in slack.calls] == [
        ("assistant.threads.setStatus", "1.0")
    ]


class TestStreaming:
    @pytest.fixture
    def start(self, provider, binding):
        return lambda *prior: provider.open_delivery(
            reply_context=THREAD, prior_aliases=prior, binding=binding
        )

    async def test_one_message_grows_and_ends_with_its_buttons(self, slack, start):
        stream = await start()

        assert await stream.emit(ChannelEvent("turn_started")) is None
        await stream.emit(ChannelEvent("progress", text="One"))
        await stream.emit(ChannelEvent("progress", text="One two"))
        receipt = await stream.emit(ChannelEvent("settled", text="One two?", interaction=QUESTION))

        (post,) = slack.posts
        assert (post.earlier_texts, post.text, len(post.buttons)) == (["One", "One two"], "One two?", 2)
        assert list(receipt.message_ids) == [f"{GENERAL}:{post.ts}"]

    async def test_many_streams_stay_within_the_workspaces_edit_limit(self, slack, start):
        streams = [await start() for _ in range(6)]
        for step in range(12):
            for stream in streams:
                await stream.emit(ChannelEvent("progress", text=f"step {step}"))
        for stream in streams:
            await stream.emit(ChannelEvent("settled", text="done"))

        assert [post.text for post in slack.posts] == ["done"] * 6

    async def test_a_later_attempt_edits_the_earlier_message(self, slack, start):
        receipt = await (await start()).emit(ChannelEvent("progress", text="One"))

        await (await start(*receipt.message_ids)).emit(ChannelEvent("failed", text="Sorry.", error="trace"))

        assert [post.text for post in slack.posts] == ["Sorry."]

    async def test_a_deleted_draft_is_replaced(self, slack, start):
        stream = await start()
        await stream.emit(ChannelEvent("progress", text="One"))
        slack.deleted.add(slack.posts[0].ts)

        await stream.emit(ChannelEvent("settled", text="One two"))

        assert [post.text for post in slack.posts] == ["One", "One two"]

    async def test_the_longest_part_can_still_be_edited_in_as_plain_text(self, provider, slack, start):
        stream = await start()
        await stream.emit(ChannelEvent("progress", text="One"))
        slack.refuses_markup = True
        part = provider.split_text(text="a & b " * 2000, config={"streaming": True})[0]

        await stream.emit(ChannelEvent("settled", text=part))

        assert [html.unescape(post.text) for post in slack.posts] == [part]


async def test_only_the_given_people_are_mentioned(slack, provider, binding):
    notice = {**binding, "mentions": ["slack:user:U7"]}
    await provider.deliver_outbound(reply_context=THREAD, text="`<!channel> <@U8>`", binding=notice)

    assert slack.posts[0].arguments["text"] == "<@U7> `&lt;!channel&gt; &lt;@U8&gt;`"
    assert slack.violations.pop().startswith("a message that notifies")  # This one is meant to.
