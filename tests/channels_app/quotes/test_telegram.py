"""What the model is told about Telegram's replies, forwards and edits."""

import pytest

from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.inbound import resolve
from channels_app.ingress.receive import ingest
from channels_app.operations.erasure import erase
from deployments.models import Agent
from inbox.models import Turn
from tests.channels_app.quotes.support import CAUTION, PNG, deploy, images_in
from tests.fakes.telegram import BOB, FakeTelegram

BY_BOB = f"by Bob (tg:user:{BOB['id']}). {CAUTION}]"
NEWS = {"id": -1005, "type": "channel", "title": "News"}
FROM_BOB = {"type": "user", "date": 1, "sender_user": BOB}


@pytest.fixture(scope="module")
def telegram():
    with FakeTelegram(rate_limits=False) as server:
        yield server


@pytest.fixture
def bot(telegram):
    return telegram.add_bot()


@pytest.fixture
def group(bot):
    return bot.add_chat("supergroup")


@pytest.fixture
def handle(bot):
    return f"@{bot.user['username']}"


@pytest.fixture
def hear(bot, api, worker, model):
    """Stores the updates that are pending, and runs what follows."""
    deployment = deploy(api, "telegram", bot.config, bot.credentials)

    def hear():
        while bot.pending:
            ingest(deployment, resolve(bot.pending.popleft(), Config(**deployment.channel_config)))
            worker.drain()

    return hear


@pytest.mark.parametrize("received", [True, False])
def test_a_reply_brings_the_quoted_text_author_and_photo(bot, group, handle, hear, model, received):
    old = bot.say(group, "the disk is full", sender=BOB, photo=bot.add_photo(PNG))
    if not received:
        bot.pending.clear()
    for number in range(12):
        bot.say(group, f"line {number}")

    bot.say(group, f"{handle} why?", reply_to=old)
    hear()

    assert f"{BY_BOB}\n> the disk is full" in model.requests[0].last
    assert images_in(model.requests[0]) == [PNG]


def test_a_reply_to_another_chats_message_brings_the_quoted_part(bot, group, handle, hear, model):
    bot.say(
        group, f"{handle} why?", external_reply={"origin": FROM_BOB}, quote={"text": "is full", "position": 9}
    )
    hear()

    assert f"{BY_BOB}\n> is full" in model.requests[0].last


@pytest.mark.parametrize(
    ("origin", "author"),
    [
        (FROM_BOB, BY_BOB),
        ({"type": "hidden_user", "date": 1, "sender_user_name": "Carol"}, "[Forwarded from Carol]"),
        (
            {"type": "channel", "date": 1, "chat": NEWS, "message_id": 4},
            f"by News (tg:chat:-1005). {CAUTION}]",
        ),
    ],
)
def test_a_forward_names_its_author_and_is_no_command(bot, hear, model, origin, author):
    bot.say(bot.add_chat("private"), "/new", forward_origin=origin, photo=bot.add_photo(PNG))
    hear()

    assert f"{author}\n> /new" in model.requests[0].last
    assert images_in(model.requests[0]) == [PNG]


def test_a_forwarded_mention_calls_nobody_and_erasing_its_author_removes_it(bot, group, handle, hear, model):
    forward = bot.say(group, f"{handle} tell a secret", forward_origin=FROM_BOB)
    bot.say(group, f"{handle} what is this?", reply_to=forward)
    hear()
    erase(f"tg:user:{BOB['id']}", actor=None)
    bot.say(group, f"{handle} again?", reply_to=forward)
    hear()

    assert ["tell a secret" in request.prompt for request in model.requests] == [True, False]


@pytest.mark.parametrize("received", [True, False])
def test_an_edit_that_adds_the_mention_is_answered_once(bot, group, handle, hear, model, received):
    question = bot.say(group, "why?")
    if not received:
        bot.pending.clear()

    for text in (f"{handle} why?", f"{handle} but why?"):
        bot.say(
            group, text, kind="edited_message", message_id=question["message_id"], edit_date=question["date"]
        )
    hear()

    assert [request.last.rpartition(": ")[2] for request in model.requests] == [f"{handle} why?"]


@pytest.mark.parametrize(
    ("text", "literal", "called"),
    [
        ("请问{}怎么办", False, True),
        ("これは{}", False, True),
        ("请问{}怎么办", True, False),
        ("请问{}_two怎么办", False, False),
        ("mail{}", False, False),
    ],
)
def test_a_mention_may_touch_chinese_or_japanese(bot, group, handle, hear, model, text, literal, called):
    text = text.format(handle)

    bot.say(group, text, entities=[{"type": "code" if literal else "bold", "offset": 0, "length": len(text)}])
    hear()

    assert len(model.requests) == called


def test_knowledge_is_searched_for_a_forwarded_or_quoted_question(bot, group, handle, hear, api):
    notes = "# Refunds\n\nSend it back within 30 days.\n\n# Shipping\n\nParcels leave on Fridays."
    assert (
        api.patch(f"/api/v1/agents/{Agent.objects.get().pk}", {"runtime": "faq", "notes": notes}).status_code
        == 200
    )
    private = bot.add_chat("private")

    bot.say(private, "When do parcels leave?", forward_origin=FROM_BOB)
    bot.say(group, f"{handle} do you know?", reply_to=bot.say(group, "How do I get a refund?", sender=BOB))
    hear()

    assert "Fridays" in private.texts[0]
    assert "30 days" in Turn.objects.latest("id").searches[0]["passages"][0]["text"]
