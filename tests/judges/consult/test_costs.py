"""What messages cost, the monthly budget, and a fallback on the message's page."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.urls import reverse
from django.utils import timezone

from astrabox.seams.channel_response import ChannelResponseDecision, ChannelResponseJudge
from deployments.actions import save_model_endpoint
from inbox.models import DailyUsage
from inbox.turns.usage import as_money
from tests.console.forms import HOSTILE, Console
from tests.fakes.model import Say, call, verdict
from tests.judges.support import run_json

CALL = 0.025
"""The fake model reports 11 tokens in and 7 out."""


@pytest.fixture(autouse=True)
def priced(admin, model, worker):
    now = timezone.now()
    worker.later(((now.replace(day=1) + timedelta(days=32)).replace(day=2, hour=1) - now).total_seconds())
    fields = {"name": "main", "model_name": "fake", "base_url": model.base_url, "is_default": True}
    return save_model_endpoint(None, fields | {"input_price": 1000, "output_price": 2000}, actor=admin)


def cost(api, bot, message):
    return api.get(f"{bot.url}/messages/{message.pk}").json()["cost"]


def page(admin, message):
    return Console(admin).get(reverse("admin:inbox_message_change", args=[message.pk])).text


def spent():
    return pytest.approx(sum(DailyUsage.objects.values_list("cost", flat=True)))


@pytest.mark.store
def test_a_message_costs_its_judging_and_every_step_of_its_turn(api, admin, make_bot, model):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(verdict(True))
    model.script.extend([call("channel_read"), "Here."])

    answered, declined = bot.send("help?", room="ops"), bot.send("thanks", room="ops")

    assert [cost(api, bot, each) for each in (answered, declined)] == [0.075, 0.025]
    assert "<dt>Cost</dt><dd>0.075</dd>" in page(admin, answered)
    assert ("Cost today", "0.10", "0.10 in 7 days") in Console(admin).get("/admin/").context["tiles"]


def test_an_unknown_price_is_not_shown_as_free(api, admin, bot, priced):
    save_model_endpoint(priced, {"input_price": None, "output_price": None}, actor=admin)
    assert cost(api, bot, bot.send("hi")) is None
    assert ("Cost today", "—", "no price is known, or it is 0") in Console(admin).get("/admin/").context[
        "tiles"
    ]


@pytest.mark.store
def test_a_turn_for_several_messages_is_counted_once(api, make_bot, worker):
    bot = make_bot(debounce_seconds=2)
    messages = [bot.send(text) for text in "abc"]
    worker.later(5)
    assert [cost(api, bot, each) for each in messages] == [None, None, CALL]


def test_a_judges_unusable_answer_is_paid_for(api, make_bot, model, worker):
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append("Certainly!")
    message = bot.send("hm", room="ops")
    worker.later(5)
    assert (len(model.judged), cost(api, bot, message), spent()) == (2, 2 * CALL, 2 * CALL)


def test_an_answer_that_ran_out_of_tokens_is_paid_for(make_bot, model):
    model.verdicts.append(Say(finish_reason="length"))
    make_bot(attention_policy="proactive").send("hm", room="ops")
    assert spent() == CALL
    model.respond = lambda request: Say(finish_reason="length")
    make_bot().send("hi")
    assert spent() == CALL * (len(model.judged) + len(model.requests))


def test_a_plugin_judge_may_name_its_cost(api, make_bot, install):
    class Paid(ChannelResponseJudge):
        name = "paid"

        async def judge(self, *, context):
            return ChannelResponseDecision(False, cost=0.5)

    install(Paid())
    bot = make_bot(attention_policy="proactive")
    assert cost(api, bot, bot.send("hm", room="ops")) == 0.5


def test_a_judge_on_another_model_does_not_take_the_defaults_prices(api, make_bot, settings):
    settings.TITLE_MODEL_NAME = "small"
    bot = make_bot(attention_policy="proactive")
    assert cost(api, bot, bot.send("hm", room="ops")) is None


@pytest.mark.store
def test_the_monthly_budget_spans_days_and_ends_with_the_month(api, make_bot, worker):
    bot = make_bot({"monthly_budget": 2 * CALL})
    reasons = []
    for days in (1, 1, 30, 0):
        reasons.append(bot.send("hi").reason_code)
        worker.later(days * 86_400)
    assert reasons == ["direct_message", "direct_message", "monthly_budget", "direct_message"]


def test_explain_and_backtest_know_a_spent_budget(api, make_bot):
    bot = make_bot({"monthly_budget": CALL})
    bot.send("one")
    bot.send("two")

    assert api.post(f"{bot.url}/explain", {"sender": "ann"}).json()["reason_code"] == "monthly_budget"
    assert run_json("backtest", bot.id)["reasons"] == {"direct_message": 1, "monthly_budget": 1}
    api.patch(f"/api/v1/agents/{bot.agent_id}", {"monthly_budget": 1})
    assert run_json("backtest", bot.id)["newly_answered"] == 1


@pytest.mark.store
def test_explain_and_backtest_pay_for_the_judge_until_the_budget_is_spent(api, make_bot, model):
    bot = make_bot({"monthly_budget": 0.075}, attention_policy="proactive")
    bot.send("hm", room="ops")

    api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": "hm"})
    model.verdicts.append("Certainly!")
    assert (run_json("backtest", bot.id)["cost"], spent()) == (CALL, 3 * CALL)

    (row,) = run_json("backtest", bot.id)["rows"]
    assert ("budget for the month" in row["error"], len(model.judged)) == (True, 3)


def test_the_page_says_when_a_fallback_took_over(api, admin, make_bot, model, priced):
    spare = {"name": HOSTILE, "model_name": "spare", "base_url": model.base_url}
    spare = save_model_endpoint(None, spare | {"input_price": 1000, "output_price": 0}, actor=admin)
    save_model_endpoint(priced, {"fallback": spare}, actor=admin)
    bot = make_bot(attention_policy="proactive")
    model.verdicts.extend([Say(status=503), verdict(True)])
    model.script.extend([Say(status=429), "From the spare."])

    message = bot.send("help?", room="ops")

    shown = page(admin, message)
    assert (bot.replies, message.turn.attempts, cost(api, bot, message)) == (["From the spare."], 1, 0.022)
    assert (shown.count("took over"), "503" in shown, "429" in shown, HOSTILE in shown) == (
        2,
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("amount", "shown"), [(0, "0.00"), (0.0000432, "0.000043"), (0.025, "0.025"), (1234.5, "1,234.50")]
)
def test_a_small_sum_is_not_rounded_to_nothing(amount, shown):
    assert as_money(amount) == shown


def test_a_viewer_cannot_spend_a_monthly_budget(api_for, make_bot, model):
    viewer = User.objects.create_user("viewer")
    viewer.user_permissions.add(Permission.objects.get(codename="view_deployment"))
    bot = make_bot({"monthly_budget": 1}, attention_policy="proactive")

    told = api_for(viewer).post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": "hm"}).json()

    assert (told["engage"], told["reason_code"], len(model.judged)) == (False, "judging", 0)
    assert "not asked" in told["steps"][-1]["result"]
