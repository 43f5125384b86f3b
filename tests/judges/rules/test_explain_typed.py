"""Explain reads typed text as the Deployment's adapter would."""

import pytest

from tests.factories import DeploymentFactory

CONFIGS = {
    "telegram": {"bot_id": "7", "bot_username": "the_bot"},
    "slack": {"bot_user_id": "U7", "bot_name": "The Bot"},
    "discord": {"bot_user_id": "7", "bot_name": "The Bot"},
    "matrix": {"user_id": "@the_bot:example.org"},
    "console": {},
    "generic_json": {},
    "satori": {"endpoint": "http://127.0.0.1:1"},
}


@pytest.mark.parametrize(
    ("adapter", "text", "reason"),
    [
        ("telegram", "@the_bot can you help", "mention"),
        ("telegram", "请问@THE_BOT怎么办", "mention"),
        ("telegram", "@the_bot_two, or me@the_bot, or `@the_bot`", "not_addressed"),
        ("telegram", "/help@the_bot", "command"),
        ("telegram", "@the_bot /help", "command"),
        ("telegram", "/help@other_bot", "ignored_event"),
        ("slack", "<@U7> can you help", "mention"),
        ("slack", "@the bot /help", "command"),
        ("slack", "<@U8> can you help", "not_addressed"),
        ("discord", "<@7> /help", "command"),
        ("discord", "thanks @The Bot", "mention"),
        ("matrix", "@the_bot:example.org can you help", "mention"),
        ("matrix", "@the_bot can you help", "mention"),
        ("matrix", "@the_bot:elsewhere.org can you help", "not_addressed"),
        ("console", "@nova can you help", "mention"),
        ("generic_json", "@nova can you help", "not_addressed"),
    ],
)
def test_mentions_and_commands(api, adapter, text, reason):
    deployment = DeploymentFactory(
        scene=f"channel:{adapter}", channel_config=CONFIGS[adapter], agent__name="nova"
    )
    explained = api.post(f"/api/v1/deployments/{deployment.pk}/explain", {"room": "ops", "text": text})
    assert explained.json()["reason_code"] == reason


@pytest.mark.parametrize("adapter", CONFIGS)
@pytest.mark.parametrize("mention", [False, True])
def test_says_when_the_adapter_finds_no_mention_in_text(api, adapter, mention):
    deployment = DeploymentFactory(scene=f"channel:{adapter}", channel_config=CONFIGS[adapter])
    asked = {"room": "ops", "text": "@somebody can you help", "mention": mention}

    steps = api.post(f"/api/v1/deployments/{deployment.pk}/explain", asked).json()["steps"]

    assert (steps[0]["step"] == "mention") == (adapter in ("generic_json", "satori") and not mention)


def test_an_email_address_is_not_taken_for_a_typed_mention(api, bot):
    told = api.post(f"{bot.url}/explain", {"room": "ops", "text": "write to bob@example.org"}).json()

    assert "mention" not in [step["step"] for step in told["steps"]]


@pytest.mark.parametrize(("topic", "judged"), [("answered", True), ("new", False)])
def test_a_topic_is_decided_as_live(api, make_bot, topic, judged):
    bot = make_bot(attention_policy="participated")
    bot.send("hello", room="ops", thread={"id": "answered", "kind": "topic"}, mention=True)

    asked = {"room": "ops", "sender": "ann", "text": "and what about this?"}
    explained = api.post(f"{bot.url}/explain", asked | {"topic": topic}).json()

    live = bot.send(**asked, thread={"id": topic, "kind": "topic"})
    assert explained["reason_code"] == live.reason_code
    assert (live.reason_code != "not_participated") is judged
