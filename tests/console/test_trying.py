"""What an operator tries, or asks for, gives the result that live traffic would."""

import json

import pytest
from asgiref.sync import async_to_sync

from channels_app.console.watch.sockets import BacktestSocket
from channels_app.models import Delivery
from deployments.models import Agent
from inbox.models import Message
from tests.console.watching import member_of, shown
from tests.fakes.model import Say, verdict

QUIET_ROOM = {"access_mode": "open", "access": {"chats": {"ops": {"engage": "mentions"}}}}


@pytest.fixture
def operator(db):
    return member_of("Operators")


@pytest.fixture
def backtest(transactional_db, operator):
    def report(bot, **draft):
        socket, sent = BacktestSocket(), []

        async def send(event):
            sent.append(event)

        async def run():
            await socket.receive(json.dumps({"deployment": bot.id, "limit": 50, **draft}))
            await socket._running

        socket.scope, socket.base_send = {"user": operator.user}, send
        async_to_sync(run)()
        last = [json.loads(event["text"]) for event in sent if "text" in event][-1]
        return last.get("html") or last["message"]

    return report


def test_a_rule_that_overrides_the_draft_is_named_first_and_can_be_tried(backtest, make_bot, operator):
    bot = make_bot(**QUIET_ROOM)
    bot.send("chatter", room="ops")

    report = backtest(bot, policy="all")
    assert report.index("The rule for “ops” overrides the draft for 1 of") < report.index("Would answer")
    assert 'data-try-rule="chats.ops"' in report
    assert "<dt>Would answer</dt><dd>0</dd>" in report

    report = backtest(bot, policy="all", rule="chats.ops")
    assert "<dt>Would answer</dt><dd>1</dd>" in report
    assert "overrides" not in report
    assert "There is no rule" in backtest(bot, policy="all", rule="chats.gone")

    tried = {"revision": bot.deployment.revision, "policy": "all", "rule": "chats.ops", "wait": 0}
    operator.post(f"/admin/simulator/{bot.id}/apply/", tried)
    saved = bot.deployment
    assert (saved.access, saved.access_mode) == ({"chats": {"ops": {"engage": "all"}}}, "open")
    assert saved.attention_policy == "mentions"


def test_a_rule_that_overrides_only_the_wait_is_reported_too(api, make_bot):
    bot = make_bot(access_mode="open", access={"default": {"wait_for_people_seconds": 5}})
    bot.send("hi", room="ops", mention=True)
    assert api.post(f"{bot.url}/backtest", {"wait": 60}).json()["overriding_rules"] == {"default": 1}


def test_scores_are_counts_of_marks_and_need_enough_of_them(backtest, bot):
    for number in range(10):
        bot.send(f"line {number}", room="ops")
    ids = list(Message.objects.order_by("pk").values_list("pk", flat=True))
    Message.objects.filter(pk__in=ids[:3]).update(should_answer=True)
    assert "A score needs 10 marked messages, and these have 3." in backtest(bot, policy="all")
    Message.objects.filter(pk__in=ids[3:]).update(should_answer=False)
    report = backtest(bot, policy="all")
    assert "Going by 10 marked messages, the draft answers <b>3 of the 3</b>" in report
    assert "<b>7 of the 7</b> that should not" in report


def test_answering_now_keeps_why_it_kept_quiet(make_bot, model, worker, operator):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(verdict(False, "Only small talk."))
    message = bot.send("is anybody around today?", room="ops")

    operator.post(f"/admin/messages/{message.pk}/answer/")
    worker.drain()

    page = shown(operator, f"/admin/messages/{message.pk}/")
    assert page.index("Only small talk.") < page.index("An answer was asked for")
    assert len(bot.replies) == 1


@pytest.mark.parametrize(
    ("obstacle", "told"),
    [
        (lambda bot: Agent.objects.update(daily_token_budget=1), "tokens"),
        (lambda bot: Agent.objects.update(archived=True), "archived"),
        (lambda bot: bot.edit(access_mode="open", access={"blocked": ["ann"]}), "blocked"),
    ],
)
def test_answering_now_says_so_when_nothing_will_run(bot, operator, obstacle, told):
    bot.send("uses some tokens")
    message = bot.send("chatter", room="ops")
    obstacle(bot)

    response = operator.post(f"/admin/messages/{message.pk}/answer/", follow=True)

    [notice] = response.context["messages"]
    assert (notice.level_tag, told in notice.message) == ("error", True)
    assert "It does not address the Agent." in response.text


def test_answering_now_on_a_disabled_deployment_says_that_it_waits(bot, operator):
    message = bot.send("chatter", room="ops")
    bot.edit(enabled=False)
    assert (
        "once the Deployment is enabled"
        in operator.post(f"/admin/messages/{message.pk}/answer/", follow=True).text
    )


def test_sending_and_retrying_on_a_disabled_deployment_say_that_they_wait(
    bot, model, receiver, worker, operator
):
    receiver.fail(403)
    model.script.extend(["Refused.", Say(status=401), "A draft."])
    bot.send("one")
    broken = bot.send("two").admission
    bot.edit(attention_policy="proactive", review_unprompted=True)
    model.verdicts.append(verdict(True))
    bot.send("how do I log in?", room="ops")
    bot.edit(enabled=False)

    for url in (
        f"/admin/deliveries/{Delivery.objects.get(text='Refused.').pk}/resend/",
        f"/admin/deliveries/{Delivery.objects.drafts().get().pk}/approve/",
        f"/admin/admissions/{broken.pk}/retry/",
    ):
        assert "once the Deployment is enabled" in operator.post(url, follow=True).text
    worker.drain()
    assert bot.replies == []


def test_parts_that_are_resent_from_the_top_of_the_list_arrive_in_order(
    bot, model, receiver, worker, operator, monkeypatch
):
    monkeypatch.setattr(type(bot.deployment.provider), "split_text", lambda _, text, config: text.split())
    model.script.append("one two three")
    receiver.fail(403, times=3)
    bot.send("a long answer, please")

    for part in Delivery.objects.order_by("-pk"):
        operator.post(f"/admin/deliveries/{part.pk}/resend/")
        worker.drain()

    assert bot.replies == ["one", "two", "three"]


def test_a_dismissed_repair_no_longer_says_that_it_needs_repair(bot, model, operator):
    model.script.append(Say(status=401))
    message = bot.send("this Turn fails")
    operator.post(f"/admin/admissions/{message.admission.pk}/dismiss/")
    page = shown(operator, f"/admin/messages/{message.pk}/").lower()
    assert "an operator dismissed it" in page
    assert "needs repair" not in page
