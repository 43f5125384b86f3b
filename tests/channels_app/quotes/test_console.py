"""Replies and mentions in the console's chat."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from channels_app.adapters.console.inbound import mentioned
from channels_app.models import Delivery
from inbox.models import Message
from tests.channels_app.quotes.support import CAUTION, PNG, images_in
from tests.console.watching import FRAGMENT, member_of
from tests.factories import AgentFactory


@pytest.fixture
def operator(db):
    return member_of("Operators")


@pytest.fixture
def room(operator):
    return operator.post(
        "/admin/chat/rooms/new/", {"title": "Ops", "agents": [AgentFactory(name="Ada").pk]}
    ).url


@pytest.fixture
def say(operator, room, worker):
    def send(text, **fields):
        assert operator.post(room, {"text": text, **fields}, headers=FRAGMENT).status_code == 204
        worker.drain()

    return send


def test_a_reply_brings_an_old_line_and_its_image_and_is_shown_as_a_reply(operator, room, say, model):
    say("the disk is full", files=SimpleUploadedFile("graph.png", PNG, "image/png"))
    key = Message.objects.get().dedup_key
    for number in range(12):
        say(f"line {number}")

    say("@Ada why?", quotes=key)

    assert f"{CAUTION}]\n> the disk is full" in model.requests[0].last
    assert images_in(model.requests[0]) == [PNG]
    page = operator.get(room, headers=FRAGMENT).text
    assert (f'data-reply-to="{key}"' in page, page.count("the disk is full")) == (True, 2)


def test_a_reply_to_the_agent_calls_it_and_says_which_reply(say, model):
    model.script.append("Restart it.")
    say("请问@Ada怎么办")

    say("how?", quotes=str(Delivery.objects.get().key))

    assert f"by Ada (you). {CAUTION}]\n> Restart it." in model.requests[1].last


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("请问@Ada怎么办", {"ada"}),
        ("これは@ADAさん", {"ada"}),
        ("\uff20Adaさん", {"ada"}),
        ("@Ada님", {"ada"}),
        ("你好@小助手2号请看", {"小助手2号"}),
        ("@小助手how", {"小助手"}),
        ("请问@Adam怎么办", set()),
        ("请发到me@ada", set()),
        ("@Adaé", set()),
    ],
)
def test_a_mention_may_touch_text_that_has_no_spaces(text, names):
    assert mentioned(text, ["Ada", "小助手", "小助手2号"]) == names
