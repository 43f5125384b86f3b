"""Tools that only read run outside the Team's lock, and leave a Turn free to be retried."""

import pytest
from mcp.types import Tool as Listed
from mcp.types import ToolAnnotations

from deployments.models import McpServer
from inbox.agent.tools.mcp import McpTool
from inbox.agent.tools.reading import ChannelRead
from inbox.locks import assert_team_locked, team_lock
from inbox.messages import events
from tests.fakes.model import Say, call
from tests.inbox.support import Refund, last_result, states


@pytest.fixture
def reader(make_bot, install, refund):
    lookup = install(Refund("lookup"))
    lookup.read_only = True
    return make_bot({"tools": ["lookup", "refund"]})


@pytest.mark.parametrize(
    ("tools", "state"),
    [
        (["lookup"], "handled"),
        (["channel_read"], "handled"),
        (["assignment_inspect"], "handled"),
        (["refund", "lookup"], "needs_repair"),
    ],
)
def test_a_turn_that_dies_is_retried_if_it_has_only_read(reader, model, worker, crash, tools, state):
    model.script.extend(map(call, tools))
    reader.post("look")
    crash()
    worker.later(120)
    worker.later(5)

    assert states(reader) == {"look": state}


def test_a_retry_is_not_given_the_result_of_another_read(reader, model, worker):
    reader.send("lunch?", room="ops")
    model.script.extend([call("channel_read", text="dinner"), Say(status=503)])
    reader.send("look", room="ops", mention=True)
    model.script.append(call("channel_read", text="lunch"))
    worker.later(5)

    assert [line["text"] for line in last_result(model)["messages"]] == ["lunch?"]


def test_a_line_that_is_recalled_during_the_search_is_left_out(bot, model, monkeypatch):
    search = ChannelRead.run

    def search_then_recall(tool, scope):
        page = search(tool, scope)
        with pytest.raises(AssertionError, match="team_lock"):
            assert_team_locked()
        with team_lock(scope.deployment.agent):
            events.recall(scope.deployment, "secret")
        return page

    monkeypatch.setattr(ChannelRead, "run", search_then_recall)
    bot.send("my password", room="ops", message_id="secret")
    model.script.append(call("channel_read"))
    bot.send("look", room="ops", mention=True)

    assert [line["text"] for line in last_result(model)["messages"]] == ["look"]


@pytest.mark.parametrize(
    ("hint", "needs_approval", "read_only"), [(True, False, True), (True, True, False), (None, False, False)]
)
def test_an_mcp_hint_counts_only_from_a_server_that_runs_unasked(hint, needs_approval, read_only):
    listed = Listed(name="find", input_schema={}, annotations=ToolAnnotations(read_only_hint=hint))

    assert McpTool(McpServer(name="wiki", needs_approval=needs_approval), listed).read_only is read_only
