"""What the model is told about replies, forwards and edits through the real satori-python server."""

import pytest

from tests.channels_app.quotes.support import CAUTION, Connection, deploy, images_in
from tests.fakes.satori_server import BOT_ID, MENTION, shared_gateway

pytestmark = pytest.mark.satori

BY_BOB = f"by Bob (qq:user:bob). {CAUTION}]"
BOB = '<author id="bob" name="Bob"/>'


@pytest.fixture
def chat():
    return shared_gateway().chat()


@pytest.fixture
def bot(api, worker, model):
    gateway = shared_gateway()
    with Connection(
        deploy(api, "satori", {"endpoint": gateway.endpoint}, {"token": gateway.token}), worker
    ) as bot:
        yield bot


def test_a_reply_brings_the_nested_copy_or_a_fetched_one_or_says_what_is_missing(chat, bot, model):
    old = chat.say(f'the disk is full<img src="internal:qq/{BOT_ID}/graph.jpg"/>', sender="bob")
    bot.miss(old)

    for quote in (f'<quote id="{old}"/>', f'<quote id="7">{BOB}it is slow</quote>', '<quote id="8"/>'):
        bot.hear(chat.say(f"{quote}{MENTION} why?"))

    fetched, nested, missing = model.requests
    assert f"{BY_BOB}\n> the disk is full" in fetched.last
    assert [image[-9:] for image in images_in(fetched)] == [b"graph.jpg"]
    assert f"{BY_BOB}\n> it is slow" in nested.last
    assert "not shown: it could not be fetched" in missing.last


def test_a_merged_forward_names_each_author_and_an_edit_may_add_the_mention(chat, bot, model):
    lines = f'<message>{BOB}{MENTION} ship it</message><message><author id="cy" name="Cy"/>not yet</message>'
    chat.say(f"<message forward>{lines}</message>")
    question = chat.say("who is right?")

    for _ in range(2):
        chat.emit("message-updated", message={"id": question, "content": f"{MENTION} who is right?"})
        bot.hear(question, edited=True)

    (request,) = model.requests
    assert f"{BY_BOB}\n> @Astra_Box ship it" in request.last
    assert f"by Cy (qq:user:cy). {CAUTION}]\n> not yet" in request.last
    assert request.last.endswith("@Astra_Box who is right?")
