import pytest
from django.core.management import CommandError

from channels_app.models import Delivery
from deployments.models import AuditEntry
from inbox.actions import dismiss_admission
from tests.fakes.model import Say


@pytest.fixture
def failed(bot, model):
    model.script.append(Say(status=401))
    message = bot.send("please")
    assert message.outcome == "failed"
    return message


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["messages"], "Say which"),
        (["deliveries", "--force"], "Say which"),
        (["messages", "--state", "held"], "must be one of"),
        (["deliveries", "--reason", "stale"], "no --reason"),
        (["messages", "--deployment", "nobody"], "No Deployment"),
        (["messages", "--since", "yesterday"], "write a time"),
        (["messages", "9" * 30], "not an ID"),
    ],
)
def test_a_missing_or_faulty_selector_is_refused(command, arguments, complaint):
    with pytest.raises(CommandError, match=complaint):
        command("replay", *arguments)


@pytest.mark.store
def test_a_whole_deployment_replays_only_what_failed(command, bot, worker, failed):
    answered, chatter = bot.send("hi", sender="bob"), bot.send("lunch?", room="ops")
    report = command("replay", "messages", "--deployment", bot.deployment.name)
    worker.drain()
    assert report["replayed"] == [failed.pk]
    assert [each["id"] for each in report["skipped"]] == [answered.pk, chatter.pk]
    assert len(bot.replies) == 2
    assert AuditEntry.objects.filter(action="retried", actor_name="command line").count() == 1


def test_a_dry_run_changes_nothing(command, bot, worker, failed):
    shown = command("replay", "admissions", "--state", "needs_repair", "--dry-run", text=True)
    worker.drain()
    assert shown == f"Would replay admissions: {failed.admission.pk}."
    assert bot.replies == []


@pytest.mark.parametrize("kind", ["messages", "admissions", "deliveries"])
def test_a_finished_one_runs_again_only_by_force(command, bot, worker, kind):
    bot.send("hello")
    assert "--force" in command("replay", kind, "--since", "2020-01-01")["skipped"][0]["why"]
    worker.drain()
    assert len(bot.replies) == 1
    assert len(command("replay", kind, "--since", "2020-01-01", "--force")["replayed"]) == 1
    worker.drain()
    assert len(bot.replies) == 2


def test_a_dismissed_failure_counts_as_finished(command, failed):
    dismiss_admission(failed.admission, actor=None)
    assert command("replay", "messages", "--state", "failed")["replayed"] == []


def test_messages_that_failed_together_run_together_once(command, bot, model, worker):
    model.script.append(Say(status=401))
    ids = [bot.post(text).json()["id"] for text in ("one", "two")]
    worker.drain()
    assert command("replay", "messages", "--state", "failed", "--force")["replayed"] == ids
    worker.drain()
    assert len(bot.replies) == 1


def test_chatter_is_answered_when_it_is_named(command, bot, worker):
    chatter = bot.send("lunch?", room="ops")
    report = command("replay", "messages", chatter.pk, 10**9)
    worker.drain()
    assert (report["replayed"], report["skipped"][0]["id"]) == ([chatter.pk], 10**9)
    assert len(bot.replies) == 1


def test_chatter_that_a_failed_turn_only_saw_is_answered_without_repeating_that_turn(
    command, bot, model, worker
):
    chatter = bot.send("lunch?", room="ops", sender="bob")
    model.script.append(Say(status=401))
    broken = bot.send("refund it", room="ops", mention=True)
    assert command("replay", "messages", chatter.pk)["replayed"] == [chatter.pk]
    worker.drain()
    assert [bot.message(each.dedup_key).outcome for each in (chatter, broken)] == ["answered", "failed"]


def test_a_time_range_does_not_cut_short_a_pause_that_the_platform_asked_for(command, bot, receiver, worker):
    receiver.fail(429)
    bot.send("hello")
    assert command("replay", "deliveries", "--since", "2020-01-01")["replayed"] == []
    assert len(command("replay", "deliveries", "--state", "pending")["replayed"]) == 1
    worker.drain()
    assert len(bot.replies) == 1


def test_a_message_that_is_turned_down_again_is_not_reported_as_replayed(command, make_bot):
    bot = make_bot({"daily_token_budget": 1})
    bot.send("hello")
    over = bot.send("and again")
    report = command("replay", "messages", "--reason", "token_budget")
    assert (report["replayed"], report["skipped"]) == ([], [{"id": over.pk, "why": over.reason}])


@pytest.mark.store
def test_selectors_narrow_each_other(command, make_bot, failed):
    assert command("replay", "messages", "--state", "failed", "--until", "2020-01-01")["replayed"] == []
    assert command("replay", "messages", "--state", "failed", "--deployment", make_bot().id)["replayed"] == []


def test_a_failed_delivery_is_sent_under_its_old_key(command, bot, receiver, worker):
    receiver.fail(403)
    bot.send("hello")
    key = Delivery.objects.get(state="failed").key
    command("replay", "deliveries", "--state", "failed")
    worker.drain()
    assert Delivery.objects.get(state="delivered").key == key


@pytest.mark.store
def test_recover_runs_what_lost_its_nudge(command, bot, worker):
    bot.post("hello")
    worker.lose_nudges()
    assert command("recover", "--dry-run")["due"]["session"] == 1
    worker.drain()
    assert bot.replies == []
    assert "session: 1" in command("recover", text=True)
    worker.drain()
    assert len(bot.replies) == 1


@pytest.mark.store
def test_recover_names_dead_leases_and_what_needs_a_person(command, bot, worker, failed):
    bot.post("again")
    worker.drain(only=["session"])
    Delivery.objects.filter(state="pending").update(leased=True, state="sending")
    report = command("recover", "--dry-run")
    assert report["expired_leases"]["delivery"] == 1
    assert any("need repair" in finding["text"] for finding in report["needs_a_person"])
