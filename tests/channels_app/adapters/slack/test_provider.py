import json
from urllib.parse import parse_qs, urlsplit

import pytest

from astrabox.seams.channel import ChannelDiagnosis, ChannelRoom
from astrabox.testing.provider_conformance import ChannelProviderContractSuite, SampleRequest
from channels_app.adapters.slack.provider import SlackProvider
from tests.channels_app.adapters.slack.conftest import webhook_binding
from tests.fakes import slack as fake
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN, GENERAL, MEMBER, USER_TOKEN


class TestContract(ChannelProviderContractSuite):
    def make_provider(self):
        return SlackProvider()

    def sample_requests(self):
        payloads = [
            fake.callback(fake.message(f"{fake.MENTION} hello", files=[{"id": "F1"}])),
            fake.press(fake.Post(GENERAL, "1.1", None, {}), {"type": "button", "value": "a"}),
            {"type": "url_verification", "challenge": "c"},
        ]
        binding = {**webhook_binding(), "channel_credentials": {"bot_token": BOT_TOKEN}}
        return [SampleRequest(*fake.signed(payload), binding) for payload in payloads]


async def validate(provider, slack, credentials, **config):
    config = provider.normalize_config({**slack.config, **config})
    credentials = provider.normalize_credentials(credentials)
    return (await provider.validate_configuration(config=config, credentials=credentials))[0]


async def test_saving_learns_who_the_bot_is(provider, slack):
    config = await validate(provider, slack, slack.credentials, bot_user_id="USTALE")

    assert (config["team_id"], config["bot_user_id"], config["bot_name"]) == (slack.team, fake.BOT, "astra")
    assert provider.normalize_config(config) == config
    assert provider.uses_source(config=config)
    assert not provider.streams(config=config)


async def test_a_webhook_needs_no_app_token_and_no_connection(provider, slack):
    config = await validate(provider, slack, {"bot_token": BOT_TOKEN}, mode="webhook")

    assert not provider.uses_source(config=config)


@pytest.mark.parametrize(
    ("credentials", "complaint"),
    [
        ({"bot_token": BOT_TOKEN}, "app_token is required"),
        ({"bot_token": "xoxb-wrong", "app_token": APP_TOKEN}, "bot_token: .*invalid_auth"),
        ({"bot_token": BOT_TOKEN, "app_token": "xapp-wrong"}, "app_token: .*invalid_auth"),
        ({"bot_token": APP_TOKEN, "app_token": BOT_TOKEN}, "bot_token: .*starts with xoxb-"),
        ({"bot_token": USER_TOKEN, "app_token": APP_TOKEN}, "belongs to a person"),
        ({"bot_token": "xoxb-…", "app_token": APP_TOKEN}, "bot_token holds characters"),
    ],
)
async def test_wrong_credentials_are_refused_by_name(provider, slack, credentials, complaint):
    with pytest.raises(ValueError, match=complaint) as refusal:
        await validate(provider, slack, credentials)

    assert not any(token in str(refusal.value) for token in credentials.values())


def test_an_address_without_a_scheme_is_refused(provider):
    with pytest.raises(ValueError, match="api_base_url"):
        provider.normalize_config({"api_base_url": "127.0.0.1/api"})


def test_only_a_webhook_needs_slacks_own_signing_secret(provider):
    provider.check_secret(secret="made-up", generated=True, config={"mode": "socket"})
    provider.check_secret(secret="from-slack", generated=False, config={"mode": "webhook"})
    with pytest.raises(ValueError, match="signing secret"):
        provider.check_secret(secret="made-up", generated=True, config={"mode": "webhook"})


def test_the_manifest_makes_an_app_with_every_scope_that_the_adapter_uses(provider):
    link, text = provider.setup_aids(binding=None)
    manifest = json.loads(text.text)

    assert json.loads(parse_qs(urlsplit(link.url).query)["manifest_json"][0]) == manifest
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == fake.SCOPES
    assert manifest["settings"]["socket_mode_enabled"] is True


def test_a_webhooks_manifest_sends_events_and_presses_to_the_trigger(provider):
    _, text = provider.setup_aids(binding={**webhook_binding(), "trigger_url": "https://astrabox.example/t"})
    settings = json.loads(text.text)["settings"]

    assert settings["socket_mode_enabled"] is False
    assert settings["event_subscriptions"]["request_url"] == "https://astrabox.example/t"
    assert settings["interactivity"]["request_url"] == "https://astrabox.example/t"


async def test_the_doctor_names_missing_scopes(provider, slack, binding):
    assert await provider.diagnose(binding=binding) == ChannelDiagnosis()

    slack.scopes -= {"files:read", "channels:history"}
    diagnosis = await provider.diagnose(binding=binding)

    assert len(diagnosis.problems) == 2
    assert "files:read" in diagnosis.problems[1]
    assert "channels:history" in diagnosis.hears_only_mentions


async def test_the_doctor_notices_a_webhook_that_slack_cannot_reach(provider, binding):
    binding["channel_config"]["mode"] = "webhook"

    diagnosis = await provider.diagnose(binding={**binding, "trigger_url": "http://127.0.0.1:8000/trigger"})

    assert "HTTPS" in diagnosis.problems[0]


async def test_member_status_follows_the_workspace_role(provider, slack, binding):
    flags = {"creator": "is_owner", "admin": "is_admin", "restricted": "is_restricted", "left": "deleted"}
    slack.users |= {f"U{status}": {flag: True} for status, flag in flags.items()}
    expected = {**{f"U{status}": status for status in flags}, MEMBER: "member", "UNKNOWN": None}
    room = ChannelRoom(f"slack:chat:{GENERAL}")

    for user, status in expected.items():
        assert (
            await provider.member_status(binding=binding, room=room, participant=f"slack:user:{user}")
            == status
        )
