"""A Turn that takes several people's messages."""

import pytest

from tests.fakes.model import call
from tests.inbox.support import Refund, press

ASKS = {"text": "refund 7", "sender": "ann", "mention": True}
CHATS = {"text": "lunch?", "sender": "bob"}
GREETS = {"text": "hi", "sender": "bob", "mention": True}


@pytest.fixture
def refund(install):
    return install(Refund(needs_approval=True))


@pytest.fixture
def asking(make_bot, model, worker, refund):
    """Makes a bot whose one Turn took all the messages, and waits for approval of a refund."""

    def make(*messages):
        bot = make_bot({"tools": ["refund"]}, attention_policy="digest", digest_size=2)
        model.script.append(call("refund"))
        for message in messages:
            bot.post(room="ops", **message)
        worker.drain()
        assert all(message["text"] in model.requests[0].last for message in messages)
        return bot

    return make


@pytest.mark.parametrize(
    ("messages", "participant"),
    [((ASKS, CHATS), "ann"), ((CHATS, ASKS), "ann"), ((ASKS, ASKS), "ann"), ((ASKS, GREETS), None)],
)
def test_only_the_first_to_prompt_the_turn_may_approve(asking, refund, messages, participant):
    bot = asking(*messages)

    assert press(bot, 1, room="ops", sender="bob").reason_code == "not_answerer"
    assert press(bot, 1, room="ops", sender="ann").reason_code == "question_answered"
    assert [context.participant for _, context in refund.calls] == [participant]


def test_a_digest_is_nobodys_request(asking, refund):
    bot = asking({"text": "order 7 is broken", "sender": "ann"}, CHATS)

    assert press(bot, 1, room="ops", sender="cy").reason_code == "question_answered"
    assert [context.participant for _, context in refund.calls] == [None]


def test_only_the_one_who_was_asked_can_move_on(asking):
    bot = asking(ASKS, CHATS)
    question = bot.send("anyone?", room="ops", sender="bob").conversation.turns.get().questions.get()
    assert question.state == "open"

    bot.send("never mind", room="ops", sender="ann")

    question.refresh_from_db()
    assert question.state == "moved_on"
