"""The `faq` runtime."""

import pytest

from inbox.agent.runtimes.faq import NO_MATCH

NOTES = """\
The office opens at nine.

# Orders

## Refunds

Send it back within 30 days.

```sh
# not a heading
```

## Shipping

Parcels leave on Fridays. A refund does not cover postage.

# 发票

请联系财务部门开具发票。
"""


@pytest.fixture
def bot(make_bot):
    return make_bot({"runtime": "faq", "notes": NOTES})


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (
            "How do I get a refund?",
            "**Refunds**\n\nSend it back within 30 days.\n\n```sh\n# not a heading\n```",
        ),
        (
            "when do parcels leave",
            "**Shipping**\n\nParcels leave on Fridays. A refund does not cover postage.",
        ),
        ("When does the office open?", "The office opens at nine."),
        ("怎么开发票？", "**发票**\n\n请联系财务部门开具发票。"),
        ("Do penguins migrate on Fridays?", NO_MATCH),
        ("hello", NO_MATCH),
        ('"NEAR( * OR above: ^', NO_MATCH),
    ],
)
def test_the_best_section_is_the_answer(bot, model, question, answer):
    bot.send(question)

    assert (bot.replies, model.requests) == ([answer], [])


def test_an_edit_to_the_notes_applies_to_the_next_question(bot, api):
    bot.send("refunds?")
    api.patch(f"/api/v1/agents/{bot.agent_id}", {"notes": "# Refunds\n\nNone."})

    bot.send("refunds?")

    assert bot.replies[1] == "**Refunds**\n\nNone."


def test_it_stays_silent_when_nobody_asked_and_nothing_matches(make_bot):
    bot = make_bot({"runtime": "faq", "notes": NOTES}, attention_policy="digest", digest_size=1)

    assert bot.send("lunch anyone?", room="ops").outcome == "silent"


def test_the_manual_can_be_its_notes(make_bot):
    bot = make_bot({"runtime": "faq", "knows_manual": True})

    bot.send("How do I connect a model?")

    assert "ASTRABOX_MODEL_NAME" in bot.replies[0]
