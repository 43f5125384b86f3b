"""A Turn that waits for an approval sends its reasoning back once it resumes."""

import json

import pytest

from inbox.models import Turn
from tests.fakes.model import Say
from tests.inbox.support import Refund, press

SIGNED = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
GEMINI_SIGNATURE = {"google": {"thought_signature": "abc"}}


@pytest.fixture
def refund(install):
    install(tool := Refund(needs_approval=True))
    return tool


def waiting_bot(make_bot, model):
    bot = make_bot({"tools": ["refund"]})
    model.script.extend([Say(reasoning="Let me see.", calls=[("refund", {"order": 1})]), "Done."])
    bot.send("refund it")
    return bot


def save_as_the_first_release_did(thought, extra=None):
    call = ["call_0", "refund", '{"order": 1}', extra]
    assert (
        Turn.objects.update(saved=[{"text": "", "calls": [call], "thoughts": [thought], "results": []}]) == 1
    )


def test_signed_thinking_outlasts_the_wait_and_stays_out_of_the_chat(make_bot, model, refund, settings):
    settings.MODEL_PROVIDER = "anthropic"
    bot = waiting_bot(make_bot, model)

    press(bot, 1)

    assert model.requests[-1]["messages"][-2]["content"][0] == SIGNED
    assert "Let me" not in json.dumps(bot.received)


def test_a_chat_completions_step_from_the_first_release_resumes(make_bot, model, refund):
    bot = waiting_bot(make_bot, model)
    save_as_the_first_release_did({"reasoning_content": "Saved then."}, GEMINI_SIGNATURE)

    press(bot, 1)

    step = model.requests[-1]["messages"][-2]
    assert (step["reasoning_content"], step["tool_calls"][0]["extra_content"]) == (
        "Saved then.",
        GEMINI_SIGNATURE,
    )
    assert (len(refund.calls), bot.replies[-1]) == (1, "Done.")


def test_an_anthropic_step_from_the_first_release_resumes(make_bot, model, refund, settings):
    settings.MODEL_PROVIDER = "anthropic"
    bot = waiting_bot(make_bot, model)
    save_as_the_first_release_did(thought := SIGNED | {"thinking": "Saved then."})

    press(bot, 1)

    assert model.requests[-1]["messages"][-2]["content"][0] == thought
    assert (len(refund.calls), bot.replies[-1]) == (1, "Done.")
