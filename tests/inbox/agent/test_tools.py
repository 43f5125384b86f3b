"""Which tools a Turn gets, and how a call runs."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from django.db import connection

from astrabox import plugins
from astrabox.common.utils.errors import APIError
from astrabox.seams.tool import ToolError
from astrabox.work import aio
from deployments.actions import save_feature_context, save_mcp_server, save_role
from inbox.agent.tools import mcp
from inbox.agent.tools.catalogue import BUILTINS
from inbox.models import ToolCall
from tests.factories import UserFactory
from tests.fakes.model import Say, call
from tests.inbox.support import Refund, output, press, states

IN_ROLE = {"dm": {"role": "desk", "members": "everyone"}}


@pytest.fixture
def bot(make_bot):
    return make_bot({"tools": ["refund"]})


def fail_with(error):
    def then():
        raise error

    return then


def test_an_agent_has_only_the_built_in_tools_until_it_names_more(make_bot, model, refund):
    model.script.append(call("refund"))

    make_bot().send("refund it")

    assert model.requests[0].tool_names == [
        *("ask_user", "channel_read", "inbox_ignore"),
        *("assignment_start", "assignment_message", "assignment_inspect", "assignment_cancel"),
    ]
    assert (refund.calls, model.requests[1].last) == ([], "Error: there is no tool named refund here.")


def test_a_tool_gets_the_arguments_and_what_core_vouches_for(bot, model, refund, api):
    model.script.append(call("refund", order=7, participant="the boss"))

    bot.send("refund it")

    [(arguments, context)] = refund.calls
    assert arguments == {"order": 7, "participant": "the boss"}
    assert (context.participant, context.account.username, context.role) == ("ann", "admin", "default")
    assert [event["data"]["state"] for event in output(api, bot) if event["type"] == "tool"] == [
        "started",
        "finished",
    ]


def test_a_calls_start_is_recorded_before_it_runs(bot, model, install):
    class Looking(Refund):
        async def run(self, *, arguments, context):
            return await aio.in_caller(lambda: list(ToolCall.objects.values_list("state", "turn__retryable")))

    install(Looking())
    model.script.append(call("refund"))

    bot.send("refund it")

    assert model.requests[1].last == '[["started", false]]'


def test_a_role_limits_the_tools_offered_and_run(make_bot, model, refund, install):
    install(Refund("order_lookup"))
    save_role(None, {"name": "desk", "tools": ["order_*"]}, actor=None)
    model.script.append(call("refund"))

    make_bot({"tools": ["*"]}, access=IN_ROLE).send("refund it")

    assert (model.requests[0].tool_names, refund.calls) == (["order_lookup"], [])


def test_a_context_adds_its_tools_while_it_is_attached(make_bot, model, refund):
    orders = {"name": "orders", "tools": ["refund"], "when": r"order (\d+)", "keep": 2}
    save_feature_context(None, orders, actor=None)
    save_role(None, {"name": "desk", "tools": [], "contexts": ["orders"]}, actor=None)
    bot = make_bot({"tools": ["refund"]}, access=IN_ROLE)
    model.script.extend(["Hello.", "I see it.", call("refund")])

    for text in ("hi", "about order 7", "refund it", "thanks"):
        bot.send(text)

    assert [request.tool_names for request in model.requests] == [[], ["refund"], ["refund"], ["refund"], []]
    assert refund.calls[0][1].contexts == {"orders": "7"}


def test_a_role_can_ask_for_approval_of_any_tool(make_bot, model, refund):
    save_role(None, {"name": "desk", "approve": ["ref*"]}, actor=None)
    bot = make_bot({"tools": ["refund"]}, access=IN_ROLE)
    model.script.append(call("refund"))

    bot.send("refund it")
    assert refund.calls == []
    press(bot, 1)

    assert len(refund.calls) == 1


def test_a_call_made_before_an_approval_is_not_repeated_after_it(make_bot, model, install):
    lookup, refund = install(Refund("lookup")), install(Refund(needs_approval=True))
    bot = make_bot({"tools": ["*"]})
    model.script.append(Say(calls=[("lookup", {}), ("refund", {}), ("lookup", {"again": True})]))

    bot.send("refund it")
    press(bot, 1)

    assert [arguments for arguments, _ in lookup.calls] == [{}, {"again": True}]
    assert (len(refund.calls), len(model.requests)) == (1, 2)


def test_a_tool_is_stopped_at_its_time_limit(bot, model, install):
    class Stuck(Refund):
        timeout_seconds = 0.05

        async def run(self, *, arguments, context):
            await asyncio.Event().wait()

    install(Stuck())
    model.script.append(call("refund"))

    assert bot.send("refund it").outcome == "answered"
    assert model.requests[1].last == "Error: no result within 0.05 s. It may still have taken effect."


@pytest.mark.parametrize(
    ("then", "told"),
    [
        (lambda: {"paid": "€5"}, '{"paid": "€5"}'),
        (lambda: "a\0b", "a\ufffdb"),
        (lambda: "x" * 30_000, "x" * 20_000 + "\n(cut at 20000 characters)"),
        (fail_with(ToolError("No such order.")), "Error: No such order."),
        (fail_with(KeyError("internal detail")), "Error: the tool failed (KeyError)."),
    ],
    ids=["json", "unstorable", "long", "tool error", "bug"],
)
def test_what_the_model_is_told(bot, model, install, then, told):
    install(Refund(then=then))
    model.script.append(call("refund"))

    bot.send("refund it")

    assert model.requests[1].last == told


def test_a_known_secret_in_a_result_is_masked(bot, model, install):
    install(Refund(then=lambda: f"Used {bot.secret}."))
    model.script.append(call("refund"))

    bot.send("refund it")

    assert model.requests[1].last == "Used [redacted]."


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (("refund", '{"order": '), "must be a JSON object"),
        (("channel_read", {"limit": "many"}), "limit: Input should be a valid integer"),
        (("ask_user", {"questions": [{"title": "?", "choices": [""]}]}), "questions.0.choices.0"),
    ],
)
def test_bad_arguments_are_explained_to_the_model(bot, model, refund, bad, told):
    model.script.append(Say(calls=[bad]))

    assert bot.send("go").outcome == "answered"

    assert told in model.requests[1].last
    assert refund.calls == []
    [sent_back] = model.requests[1]["messages"][-2]["tool_calls"]
    assert isinstance(json.loads(sent_back["function"]["arguments"]), dict)


def test_a_retried_turn_is_not_given_the_result_of_a_different_call(bot, model, worker, refund):
    model.script.extend([call("misspelt"), Say(status=503), call("refund")])

    bot.send("refund it")
    worker.later(2)

    assert bot.replies == ["Echo: Refunded."]


def test_the_26th_call_is_refused(bot, model, refund):
    model.script.append(Say(calls=[("refund", {})] * 26))

    assert bot.send("refund them all").outcome == "answered"

    assert len(refund.calls) == 25
    assert "at most 25 tool calls" in model.requests[1].last


def test_a_model_that_never_stops_calling_fails_the_turn(bot, model, refund):
    model.respond = lambda request: call("refund")

    bot.send("go")

    assert (len(refund.calls), states(bot)) == (25, {"go": "needs_repair"})


@pytest.mark.parametrize("name", ["look up", "shop.refund", "x" * 65])
def test_a_plugin_whose_name_no_model_accepts_is_refused(name):
    assert "its name must be" in plugins.tools.problems(Refund(name))[0]


def test_a_plugin_with_the_name_of_any_built_in_tool_is_refused():
    assert {tool.name for tool in BUILTINS} == plugins.BUILT_IN_TOOLS
    assert "'ask_user' is a built-in tool's" in plugins.tools.problems(Refund("ask_user"))[0]


def test_an_mcp_tool_takes_no_other_tools_name(make_bot, admin, model, install, monkeypatch, caplog):
    async def listing(server):
        names = ["read", "refund", "x" * 70 + "1", "x" * 70 + "2"]
        return [
            mcp.McpTool(server, SimpleNamespace(name=n, description="", annotations=None, input_schema={}))
            for n in names
        ]

    monkeypatch.setattr(mcp, "list_tools", listing)
    save_mcp_server(None, {"name": "channel", "url": "http://127.0.0.1:9/mcp"}, actor=admin)
    plugin = install(Refund("channel_refund"))
    model.script.append(call("channel_refund"))

    make_bot({"tools": ["*"]}).send("refund it")

    assert len(plugin.calls) == 1
    assert [len(name) for name in model.requests[0].tool_names if "xxx" in name] == [64, 64]
    assert "The MCP tool channel_read is left out" in caplog.text


def test_only_a_superuser_configures_an_mcp_server(db):
    with pytest.raises(APIError, match="Only a superuser"):
        save_mcp_server(
            None, {"name": "shop", "url": "http://127.0.0.1/mcp"}, actor=UserFactory(is_staff=True)
        )


def test_an_mcp_servers_secrets_are_stored_encrypted(admin):
    fields = {
        "name": "shop",
        "transport": "stdio",
        "command": ["shop"],
        "secrets": {"TOKEN": "hunter2hunter2"},
    }
    save_mcp_server(None, fields, actor=admin)

    with connection.cursor() as cursor:
        cursor.execute("SELECT secrets FROM deployments_mcpserver")
        assert b"hunter2" not in bytes(cursor.fetchone()[0])


def test_a_turn_goes_on_without_an_mcp_server_that_cannot_start(make_bot, admin, tmp_path, caplog):
    save_mcp_server(
        None, {"name": "shop", "transport": "stdio", "command": [str(tmp_path / "absent")]}, actor=admin
    )

    assert make_bot({"tools": ["shop_*"]}).send("hi").outcome == "answered"
    assert "The MCP server shop did not list its tools" in caplog.text
