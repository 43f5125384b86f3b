"""Reactions, which Telegram reports as a person's old and new lists."""

import pytest


@pytest.mark.parametrize("kind", ["supergroup", "group", "private"])
def test_a_reaction_names_the_message_by_its_key(bot, resolve, kind):
    message = bot.say(bot.add_chat(kind), "hello")
    said = resolve(bot.pending.pop())

    inbound = resolve(bot.react(message, [], ["👍"]))

    assert (inbound.reaction.to, inbound.participant) == (said.dedup_key, said.participant)


@pytest.mark.parametrize(
    ("old", "new", "emoji", "removed"),
    [
        (["👍"], ["👎"], "👎", False),
        (["👍"], ["👎", "👍"], "👎", False),
        (["👍", "👎"], ["👍"], "👍", False),
        (["👍"], ["👍", "🔥"], "👍", False),
        (["👎"], ["🔥"], "👎", True),
        (["🔥"], [], "", True),
    ],
)
def test_the_thumb_that_counts(bot, group, resolve, old, new, emoji, removed):
    reaction = resolve(bot.react(bot.say(group, "hello"), old, new)).reaction
    assert (reaction.emoji, reaction.removed) == (emoji, removed)


async def test_doctor_names_what_an_older_webhook_misses(provider, binding, bot):
    binding["channel_config"]["mode"] = "webhook"
    await provider.activate(binding=binding)
    bot.webhook["allowed_updates"].remove("message_reaction")
    bot.webhook["allowed_updates"].remove("edited_message")

    (problem,) = (await provider.diagnose(binding=binding)).problems

    assert "without edits and reactions (votes)" in problem
