"""The checks of a model, through `models/{id}/test` and `doctor`."""

import json
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from deployments.actions import save_model_endpoint
from deployments.models import AuditEntry
from inbox.models import DailyUsage
from tests.fakes.model import Say, call, verdict

KEY = "sk-a-very-secret-key"


@pytest.fixture
def endpoint(admin, model):
    fields = {"name": "main", "model_name": "fake", "base_url": model.base_url, "api_key": KEY}
    fields |= {"input_price": 1000, "output_price": 2000}
    return save_model_endpoint(None, fields, actor=admin)


def checks(api, endpoint):
    response = api.post(f"/api/v1/models/{endpoint.pk}/test")
    assert response.status_code == 200
    found = {each["name"]: each for each in response.json()["checks"]}
    assert response.json()["ok"] == all(each["ok"] for each in found.values())
    return found


def failed(api, endpoint):
    return [name for name, each in checks(api, endpoint).items() if not each["ok"]]


def doctor(check):
    out = StringIO()
    with suppress(CommandError):
        call_command("doctor", "--json", stdout=out)
    findings = json.loads(out.getvalue())["findings"]
    return [(each["level"], each["text"]) for each in findings if each["check"] == check]


def refusing(model, refuses):
    model.respond = lambda request: (
        Say(status=400, error=f"no, {KEY}")
        if refuses(request)
        else verdict(False)
        if request.is_judge
        else "Hi."
    )


def test_the_checks_make_the_requests_of_real_traffic(api, endpoint, make_bot, model):
    make_bot({"model": endpoint.pk}).send("hi")
    model.script.extend(["Hello.", call("search_notes", query="hours"), "9 to 5."])

    found = checks(api, endpoint)

    real, *tried = model.requests
    assert [(name, each["ok"]) for name, each in found.items()] == [
        ("reply", True),
        ("tools", True),
        ("judge", True),
    ]
    assert "It called a tool" in found["tools"]["detail"]
    assert all(each["stream"] and all(tool in each["tools"] for tool in real["tools"]) for each in tried)
    assert (tried[-1]["messages"][-1]["role"], len(model.judged)) == ("tool", 1)
    assert AuditEntry.objects.get(action="tested").detail == {"ok": True}


@pytest.mark.parametrize(
    ("refuses", "name"),
    [
        (lambda request: request.tool_names, "reply"),
        (lambda request: request.get("stream") and not request.is_judge, "reply"),
        (lambda request: request.is_judge, "judge"),
    ],
)
def test_a_server_that_refuses_one_kind_of_request_fails_that_check(api, endpoint, model, refuses, name):
    refusing(model, refuses)
    assert failed(api, endpoint) == [name]
    assert KEY not in str(checks(api, endpoint))


def test_a_server_that_refuses_a_tools_result_fails(api, endpoint, model):
    model.script.extend(["Hello.", call("search_notes", query="hours"), Say(status=400)])
    assert failed(api, endpoint) == ["tools"]


def test_a_model_that_says_nothing_fails(api, endpoint, model):
    model.respond = lambda request: ""
    assert failed(api, endpoint) == ["reply", "judge"]


def test_tools_are_left_out_where_no_agent_of_the_model_offers_them(api, endpoint, make_bot, model):
    make_bot({"model": endpoint.pk, "runtime_config": {"tools": False}})
    refusing(model, lambda request: request.tool_names)
    assert failed(api, endpoint) == []
    assert [level for level, _ in doctor("model")] == ["ok"]


@pytest.mark.parametrize("broken", ["fake", "spare"])
def test_a_model_and_its_fallback_are_each_tried_alone(api, admin, endpoint, make_bot, model, broken):
    spare = {"name": "spare", "model_name": "spare", "base_url": model.base_url}
    save_model_endpoint(endpoint, {"fallback": save_model_endpoint(None, spare, actor=admin)}, actor=admin)
    make_bot({"model": endpoint.pk})
    works, no_quota = (
        model.respond,
        Say(status=429, code="insufficient_quota", headers={"x-should-retry": "false"}),
    )
    model.respond = lambda request: no_quota if request["model"] == broken else works(request)

    assert failed(api, endpoint) == (["reply", "judge"] if broken == "fake" else [])
    assert [level for level, _ in doctor("model")] == (
        ["error", "ok"] if broken == "fake" else ["ok", "error"]
    )


def test_the_checks_count_against_an_agent_that_uses_the_model(api, endpoint, make_bot):
    make_bot()
    checks(api, endpoint)
    assert not DailyUsage.objects.exists()
    bot = make_bot({"model": endpoint.pk})
    checks(api, endpoint)
    used = DailyUsage.objects.get()
    assert (str(used.agent_id), used.cost, used.input_tokens) == (bot.agent_id, 0.075, 0)


def test_doctor_warns_of_a_budget_that_has_no_price_to_count(make_bot, settings):
    make_bot({"monthly_budget": 5})
    assert [level for level, _ in doctor("model")] == ["ok", "warning"]
    settings.MODEL_INPUT_PRICE = settings.MODEL_OUTPUT_PRICE = 1
    assert [level for level, _ in doctor("model")] == ["ok"]
