"""Retries, Needs repair, and what an administrator does about it."""

import pytest

from deployments.models import AuditEntry
from tests.factories import UserFactory
from tests.fakes.model import Say, call
from tests.inbox.support import REFUSED, detail, edit_agent, item, refusal, repair, states


@pytest.fixture
def bot(make_bot, refund):
    return make_bot({"tools": ["refund"]})


@pytest.fixture
def broken(bot, model, settings):
    """An item whose Turn had read some context and run a tool before it failed."""
    settings.RETRY_FIRST_SECONDS = 0.001
    model.script.extend([call("refund", order=7), *[Say(status=503)] * 4])
    bot.send("it is order 7", room="ops")
    bot.send("refund it", message_id="asked", room="ops", mention=True)
    return item(bot, "refund it")


def test_a_failure_after_a_tool_is_never_run_again_by_itself(bot, broken, api, worker, model, refund):
    worker.later(3600)

    assert set(states(bot).values()) == {"needs_repair"}
    assert (len(refund.calls), len(model.requests), len(bot.notices)) == (1, 5, 1)
    shown = detail(api, broken)
    assert shown["tools"] == [{"name": "refund", "state": "finished"}]
    assert "503" in shown["error"]


def test_a_worker_that_dies_before_any_tool_is_replaced(bot, worker, crash):
    bot.post("hi")
    crash()

    worker.later(20)
    worker.later(5)

    assert (bot.replies, states(bot)) == (["Echo: hi"], {"hi": "handled"})


@pytest.mark.store
def test_a_worker_that_dies_after_a_tool_leaves_needs_repair(bot, model, worker, crash, refund):
    model.script.append(call("refund"))
    bot.post("refund it")
    crash()

    worker.later(20)
    worker.later(60)

    assert (len(refund.calls), states(bot)) == (1, {"refund it": "needs_repair"})


@pytest.mark.store
def test_a_retry_answers_with_the_same_context_and_is_audited(bot, broken, api, worker, model):
    model.script.append("Done now.")

    assert repair(api, broken, "retry").json()["state"] == "pending"
    worker.drain()

    assert (bot.replies, bot.message("asked").outcome) == (["Done now."], "answered")
    assert model.requests[-1]["messages"] == model.requests[0]["messages"]
    assert set(states(bot).values()) == {"handled"}
    entry = AuditEntry.objects.get(action="retried")
    assert (entry.actor_name, entry.detail) == ("admin", {"tools": [{"name": "refund", "state": "finished"}]})


@pytest.mark.store
def test_a_dismissal_is_handled_runs_nothing_and_is_audited(bot, broken, api, worker, model):
    assert repair(api, broken, "dismiss").json()["state"] == "handled"
    worker.later(60)

    assert len(model.requests) == 5
    assert AuditEntry.objects.get(action="dismissed").target_id == str(broken["id"])


@pytest.mark.parametrize("first", ["retry", "dismiss"])
def test_an_item_is_repaired_once(broken, api, first):
    repair(api, broken, first)

    assert refusal(repair(api, broken, "retry")) == (409, "NOT_REPAIRABLE")


def test_a_retry_works_after_more_than_a_day(bot, broken, api, worker):
    worker.later(3 * 24 * 3600)

    repair(api, broken, "retry")
    worker.drain()

    assert bot.message("asked").outcome == "answered"


def test_a_retry_does_not_run_a_recalled_message(bot, broken, api, worker, model):
    bot.send(recall="asked")

    repair(api, broken, "retry")
    worker.drain()

    assert len(model.requests) == 5


def test_a_retry_that_could_not_run_is_refused_and_leaves_the_item(bot, broken, api):
    edit_agent(api, bot, archived=True)

    assert refusal(repair(api, broken, "retry")) == (409, "AGENT_ARCHIVED")
    assert detail(api, broken)["state"] == "needs_repair"


def test_an_item_whose_deployment_is_gone_can_only_be_dismissed(bot, broken, api):
    api.delete(bot.url)

    assert refusal(repair(api, broken, "retry")) == (409, "SOURCE_GONE")
    assert repair(api, broken, "dismiss").json()["state"] == "handled"


def test_repair_needs_its_permission_and_a_known_action(broken, api, api_for):
    assert repair(api_for(UserFactory()), broken, "retry").status_code == 403
    assert "action" in repair(api, broken, "forget").json()["fields"]


def test_an_item_that_needs_repair_blocks_nothing(bot, model):
    model.script.append(REFUSED)
    bot.send("first")

    bot.send("second")

    assert states(bot) == {"first": "needs_repair", "second": "handled"}
