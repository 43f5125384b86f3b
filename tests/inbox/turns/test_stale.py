"""A model that stays down for longer than a question is worth answering."""

import pytest

from inbox.models import Turn
from tests.fakes.model import Say


@pytest.mark.store
def test_old_questions_end_as_stale_and_a_new_one_is_answered(bot, model, worker, settings):
    settings.MESSAGE_STALE_SECONDS = 300
    model.script.append(Say(status=503))
    old = [bot.send("first"), bot.send("queued behind it")]

    worker.later(301)

    for message in old:
        message.refresh_from_db()
    assert [(each.outcome, each.reason_code) for each in old] == [("context", "stale")] * 2
    assert [each["state"] for each in bot.inbox()] == ["pending"] * 2
    assert (bot.received, len(model.requests), Turn.objects.get().state) == ([], 1, "stopped")
    assert bot.send("and now?").outcome == "answered"


def test_a_question_that_is_still_fresh_is_answered_by_the_retry(bot, model, worker, settings):
    settings.MESSAGE_STALE_SECONDS = 300
    model.script.extend([Say(status=503), "At last."])
    bot.send("first")
    worker.later(290)
    assert bot.replies == ["At last."]
