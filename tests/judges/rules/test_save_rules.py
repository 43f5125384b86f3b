import pytest

from tests.judges.support import Judge, room_rule


def refusal(api, bot, **fields):
    response = api.patch(bot.url, fields)
    assert bot.deployment.revision == 1
    return response.status_code, response.json()["code"], list(response.json()["fields"])


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"response_instruction": "Speak."}, "response_instruction"),
        ({"attention_policy": "all", "response_instruction": "Speak."}, "response_instruction"),
        ({"attention_policy": "proactive", "response_instruction": "x" * 4001}, "response_instruction"),
        ({"access": room_rule(response_instruction="Speak.")}, "access.chats.ops.response_instruction"),
        (
            {"access": room_rule(engage="proactive", response_instruction="x" * 4001)},
            "access.chats.ops.response_instruction",
        ),
        ({"access": room_rule(role="nobody")}, "access.chats.ops.role"),
        ({"access": room_rule(pins={"ticket": "T-1"})}, "access.chats.ops.pins"),
        ({"access": room_rule(context={"thread": -1})}, "access.chats.ops.context.thread"),
        ({"access": room_rule(members=[42])}, "access.chats.ops.members"),
        ({"access": {"engagement": {}}}, "access.engagement"),
        ({"attention_policy": "digest", "execution_mode": "linked"}, "attention_policy"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_its_path(api, bot, fields, path):
    assert refusal(api, bot, **fields) == (400, "INVALID_REQUEST", [path])


@pytest.mark.store
def test_an_instruction_of_4000_characters_is_saved(bot):
    saved = bot.edit(attention_policy="participated", response_instruction="x" * 4000)
    assert len(saved["response_instruction"]) == 4000


def test_leaving_the_judged_policies_clears_each_instruction_that_depended_on_them(make_bot):
    own = {"role": "default", "engage": "proactive", "response_instruction": "Own."}
    access = {"chats": {"ops": {"role": "default", "response_instruction": "Inherited."}, "dev": own}}
    bot = make_bot(attention_policy="proactive", response_instruction="Speak.", access=access)
    assert bot.edit(attention_policy="participated")["response_instruction"] == "Speak."

    saved = bot.edit(attention_policy="mentions")

    assert saved["response_instruction"] == ""
    assert saved["access"] == {"chats": {"ops": {"role": "default"}, "dev": own}}


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"attention_policy": "proactive"}, "attention_policy"),
        ({"attention_policy": "participated"}, "attention_policy"),
        ({"access": room_rule(engage="proactive")}, "access.chats.ops.engage"),
    ],
)
def test_a_judged_policy_needs_a_title_model_or_an_installed_judge(api, bot, settings, install, fields, path):
    settings.TITLE_MODEL_ENABLED = False
    assert refusal(api, bot, **fields) == (409, "CHANNEL_RESPONSE_JUDGE_UNAVAILABLE", [path])
    install(Judge())
    assert bot.edit(**fields)["revision"] == 2


def test_a_deployment_whose_judge_is_gone_can_still_be_paused(make_bot, settings):
    bot = make_bot(attention_policy="proactive")
    settings.TITLE_MODEL_ENABLED = False
    assert bot.edit(enabled=False)["enabled"] is False
