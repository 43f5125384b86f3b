import json
import re
import uuid

import pytest
from asgiref.sync import async_to_sync

from channels_app.console.watch.sockets import BacktestSocket
from deployments.models import AuditEntry
from inbox.models import Message
from tests.console.watching import FRAGMENT, member_of, shown
from tests.fakes.model import Say, verdict


@pytest.fixture
def operator(db):
    return member_of("Operators")


def try_message(client, bot, **fields):
    return client.post("/admin/simulator/try/", {"deployment": bot.id, **fields}, headers=FRAGMENT)


def apply(client, bot, **fields):
    fields = {"revision": bot.deployment.revision, **fields}
    return client.post(f"/admin/simulator/{bot.id}/apply/", fields, follow=True).text


def test_a_trial_shows_each_step_and_stores_nothing(make_bot, operator, model):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(verdict(True, "Somebody is stuck."))
    page = try_message(operator, bot, room="ops", sender="ann", text="help").text
    for told in ("The Agent would answer.", "The policy is proactive", "Somebody is stuck."):
        assert told in page
    assert not Message.objects.exists()


def test_a_judge_that_fails_is_reported(make_bot, operator, model):
    model.respond = lambda request: Say(status=400)
    response = try_message(operator, make_bot(attention_policy="proactive"), room="ops", text="help")
    assert response.json()["code"] == "DECISION_FAILED"


@pytest.mark.parametrize(
    ("query", "told"),
    [({}, "There is no Deployment yet."), ({"deployment": uuid.UUID(int=1)}, "There is no such Deployment.")],
)
def test_the_page_says_why_it_has_nothing_to_try(operator, query, told):
    assert told in shown(operator, "/admin/simulator/", **query)


def test_applying_saves_the_draft_and_is_audited(bot, operator):
    apply(operator, bot, policy="proactive", instruction="Only\r\noutages")
    assert (bot.deployment.attention_policy, bot.deployment.response_instruction) == (
        "proactive",
        "Only\noutages",
    )
    assert AuditEntry.objects.latest("id").actor == operator.user


def test_a_wait_and_sources_are_offered_as_they_stand_and_applied(bot, operator):
    apply(operator, bot, policy="proactive", wait="90.5", require_sources="True")
    assert (bot.deployment.wait_for_people_seconds, bot.deployment.require_sources) == (90.5, True)
    page = shown(operator, "/admin/simulator/", deployment=bot.id)
    assert 'name="wait" value="90.5"' in page
    assert re.search(r'name="require_sources"[^>]* checked', page)


def test_a_draft_is_not_applied_over_a_newer_edit(bot, operator):
    tried_at = bot.deployment.revision
    bot.edit(attention_policy="silent")
    assert "has been edited since" in apply(operator, bot, policy="all", revision=tried_at)
    assert bot.deployment.attention_policy == "silent"


def test_a_long_draft_is_refused_and_never_cut_short(bot, operator):
    page = shown(operator, "/admin/simulator/", deployment=bot.id)
    assert "maxlength" not in re.search(r'<textarea name="instruction"[^>]*>', page)[0]
    assert "at most 4000 characters" in apply(operator, bot, policy="proactive", instruction="🙂" * 4001)
    assert "Applied." in apply(operator, bot, policy="proactive", instruction="🙂" * 4000)


def test_a_viewer_is_offered_no_backtest(bot):
    assert "Run backtest" not in shown(member_of("Viewers"), "/admin/simulator/", deployment=bot.id)


@pytest.mark.parametrize("announced", [True, False])
def test_a_backtest_stops_when_its_page_has_gone(transactional_db, bot, model, admin, announced):
    bot.send("chatter", room="ops")
    socket, sent = BacktestSocket(), []

    async def broken_send(event):
        sent.append(event)
        raise OSError

    async def run():
        await socket.receive(json.dumps({"deployment": bot.id, "policy": "proactive", "limit": 10}))
        if announced:
            await socket.disconnect(1001)
        await socket._running

    socket.scope, socket.base_send = {"user": admin}, broken_send
    async_to_sync(run)()
    assert (len(sent), model.judged) == (0 if announced else 1, [])


def test_an_open_socket_runs_no_backtest_once_the_right_is_gone(transactional_db, bot, operator):
    socket, sent = BacktestSocket(), []

    async def send(event):
        sent.append(event)

    async def run():
        await socket.receive(json.dumps({"deployment": bot.id, "policy": "all", "limit": 10}))
        await socket._running

    socket.scope, socket.base_send = {"user": operator.user}, send
    assert operator.user.has_perms(socket.permissions)
    operator.user.groups.clear()
    async_to_sync(run)()
    assert json.loads(sent[0]["text"])["type"] == "refused"
