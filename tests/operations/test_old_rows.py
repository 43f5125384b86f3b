"""ASTRABOX_RETENTION_ROWS_DAYS, which deletes the rows that pruning leaves."""

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.urls import reverse

from channels_app.models import Delivery
from channels_app.operations.retention import prune_by_setting
from inbox.models import Message
from tests.fakes.model import Say, call

pytestmark = pytest.mark.store

DAY = 24 * 3600


@pytest.fixture(autouse=True)
def a_week(settings, data_folder):
    settings.RETENTION_ROWS_DAYS = 7


def row_counts():
    """Of all but the audit log and the one row of usage a day."""
    return {
        model.__name__: model._base_manager.count()
        for model in apps.get_models()
        if model.__name__ not in ("AuditEntry", "DailyUsage")
    }


def test_no_table_grows_from_week_to_week(api, bot, model, worker, data_folder):
    fields = {
        "deployment_id": bot.id,
        "room": "ops",
        "text": "Stand-up!",
        "cron": "0 9 * * *",
        "enabled": False,
    }
    counts, schedule = [], api.post("/api/v1/schedules", fields).json()
    for week in range(3):
        bot.send("lunch?", room="ops")
        model.script.extend([call("channel_read", text="lunch"), "At noon."])
        file = {"name": "menu.txt", "media_type": "text/plain", "data": "c291cA=="}
        bot.send("when?", room="ops", mention=True, attachments=[file])
        bot.send("in a thread", room="ops", mention=True, conversation_id=f"thread{week}")
        bot.send("in private")
        bot.send("/new")
        api.post(f"/api/v1/schedules/{schedule['id']}/run")
        worker.drain()
        worker.later(8 * DAY)
        prune_by_setting()
        worker.drain()  # Files are deleted after the commit.
        counts.append(row_counts())

    assert counts[0] == counts[1] == counts[2]
    assert (counts[0]["Message"], counts[0]["SourceEvent"], counts[0]["Turn"]) == (0, 0, 0)
    assert len(bot.replies) == 12
    assert list(data_folder.glob("files/*/*")) == []


def test_a_redelivery_is_recognised_for_as_long_as_the_rows_stay(command, bot, worker):
    bot.send("hello", message_id="first")
    worker.later(6 * DAY)
    assert command("prune", "--days", 1)["deleted"]["messages"] == 0
    assert bot.post("hello", message_id="first").json()["status"] == "duplicate"
    with pytest.raises(CommandError, match=r"--rows-days must be from 7"):
        command("prune", "--rows-days", 6)


def test_a_dry_run_counts_what_a_real_one_deletes(command, bot, worker):
    bot.send("hello")
    worker.later(8 * DAY)
    expected = {"deliveries": 1, "turns": 1, "runs": 0, "messages": 1}
    assert command("prune", "--dry-run")["deleted"] == expected
    assert command("prune")["deleted"] == expected


def test_what_waits_for_an_operator_stays_and_can_be_replayed(command, bot, model, receiver, worker):
    receiver.fail(403)
    bot.send("undeliverable")
    model.script.append(Say(status=401))
    broken = bot.send("unanswerable", sender="bob")
    worker.later(8 * DAY)

    prune_by_setting()

    assert Message.objects.count() == 2
    command("replay", "deliveries", "--state", "failed")
    command("replay", "admissions", "--state", "needs_repair")
    worker.drain()
    assert Message.objects.get(pk=broken.pk).outcome == "answered"
    assert not Delivery.objects.exclude(state="delivered").exists()


def test_a_conversation_goes_on_after_its_older_rows_are_gone(bot, model, worker, admin_client):
    bot.send("old chatter", room="ops")
    worker.later(5 * DAY)
    model.script.append("An answer.")
    recent = bot.send("a recent question", room="ops", mention=True)
    worker.later(3 * DAY)

    prune_by_setting()

    assert Message.objects.get() == recent
    assert bot.send("and now?", room="ops", mention=True).outcome == "answered"
    sent = str(model.requests[-1]["messages"])
    assert ("a recent question" in sent, "old chatter" in sent) == (True, False)
    assert admin_client.get(reverse("admin:inbox_message_change", args=[recent.pk])).status_code == 200
