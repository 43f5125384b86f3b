import json
from contextlib import suppress
from datetime import timedelta
from io import StringIO

import pytest
from django.core.cache import caches
from django.core.management import CommandError, call_command
from django.utils import timezone

from astrabox.seams.channel import ChannelDiagnosis, ChannelProvider
from astrabox.work import heartbeat
from deployments.models import Agent, Deployment
from tests.fakes.model import Say


class Platform(ChannelProvider):
    name = "platform"
    diagnosis = ChannelDiagnosis()
    refusal = None

    def verify_and_resolve(self, **_):
        raise NotImplementedError

    async def validate_configuration(self, *, config, credentials):
        if self.refusal:
            raise ValueError(self.refusal)
        return config, credentials

    async def diagnose(self, *, binding):
        return self.diagnosis


class SourcePlatform(Platform):
    supports_source = True

    def open_source(self, *, binding):
        raise NotImplementedError


@pytest.fixture(autouse=True)
def _live_worker(monkeypatch, bot):
    monkeypatch.setattr(heartbeat, "_next_beat", 0)
    heartbeat.beat()


def trouble():
    """The findings that are not `ok`, by check. Each says what to do, and only errors fail the command."""
    out, failed = StringIO(), True
    with suppress(CommandError):
        call_command("doctor", "--json", stdout=out)
        failed = False
    found = [each for each in json.loads(out.getvalue())["findings"] if each["level"] != "ok"]
    assert all(each["fix"] for each in found if each["level"] != "skipped")
    assert failed == any(each["level"] == "error" for each in found)
    return {each["check"]: f"{each['level']}: {each['text']} {each['fix']}" for each in found}


def on(platform, bot, **fields):
    Deployment.objects.filter(pk=bot.id).update(scene=f"channel:{platform.name}", **fields)
    return platform


def test_a_sound_install_has_no_trouble(command):
    assert trouble() == {}
    assert "The model fake answers." in command("doctor", text=True)


def test_a_misspelt_setting_is_a_warning_and_a_plugins_own_is_not(monkeypatch):
    monkeypatch.setenv("ASTRABOX_ACME_TOKEN", "x")
    assert trouble() == {}
    monkeypatch.setenv("ASTRABOX_RETENTION_DAY", "30")
    assert "Rename it to ASTRABOX_RETENTION_DAYS" in trouble()["settings"]


def test_no_worker_is_an_error():
    caches["heartbeat"].delete("worker")
    assert trouble()["worker"].startswith("error")


def test_a_model_that_refuses_the_key_is_an_error(model):
    model.script.append(Say(status=401))
    assert "Check the API key" in trouble()["model"]


def test_a_judge_is_tried_where_any_rule_needs_one(bot, model):
    bot.edit(access={"chats": {"ops": {"role": "default", "members": "everyone", "engage": "proactive"}}})
    assert trouble() == {}
    model.verdicts.append("Certainly!")
    assert "gave no verdict" in trouble()["judge"]


def test_refused_credentials_are_reported_without_the_secret(bot, install):
    platform = on(install(Platform()), bot, credentials={"token": "hunter2-token"})
    platform.refusal = "hunter2-token was revoked"
    assert "[redacted] was revoked" in trouble()["platforms"]


def test_hearing_only_mentions_matters_only_to_a_policy_that_needs_more(bot, install):
    on(install(Platform()), bot).diagnosis = ChannelDiagnosis(hears_only_mentions="Turn privacy mode off.")
    assert trouble() == {}
    Deployment.objects.update(attention_policy="digest")
    assert trouble()["platforms"].endswith("hears only mentions. Turn privacy mode off.")


def test_a_connection_that_nobody_holds_is_an_error_unless_it_is_new(bot, install, worker):
    on(install(SourcePlatform()), bot, created_at=timezone.now() + timedelta(minutes=10))
    assert trouble() == {}
    worker.later(700)
    assert "no process holds" in trouble()["connections"]


def test_an_adapter_that_was_uninstalled_is_an_error(bot):
    on(Platform(), bot)
    assert "'platform', which is not installed" in trouble()["plugins in use"]


def test_tools_that_anyone_can_use_are_a_warning(bot):
    Agent.objects.update(tools=["shell"])
    assert trouble()["access"].startswith("warning")
    bot.edit(allowed_participants=["ann"])
    assert trouble() == {}


def test_failed_deliveries_are_a_warning(bot, receiver):
    receiver.fail(403)
    bot.send("hello")
    assert "replay deliveries" in trouble()["deliveries"]


def test_a_wrong_key_is_named_and_what_needs_it_is_skipped(settings):
    settings.ENCRYPTION_KEYS = ["not-the-right-key"]
    found = trouble()
    assert "encryption key" in found["keys"]
    assert found["platforms"].startswith("skipped")
