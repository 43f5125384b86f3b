import pytest

from astrabox.seams.chat_policy import Attach, EngagementDecision
from deployments import actions
from tests.fakes.model import call
from tests.judges.support import room_rule


@pytest.fixture(autouse=True)
def _contexts(add_role, probe):
    ticket = {"instructions": "Read the ticket.", "tools": ["probe"], "when": r"\b(T-\d+)\b", "keep": 2}
    actions.save_feature_context(None, {"name": "ticket", **ticket}, actor=None)
    actions.save_feature_context(None, {"name": "payroll", "when": "salary"}, actor=None)
    add_role("support", contexts=["ticket"], tools=[])


def fields(**rule):
    return {"agent": {"tools": ["probe"]}, "access": room_rule(role="support", engage="always", **rule)}


def about(bot, *texts):
    return [bot.send(text, room="ops").turn.contexts for text in texts]


def attaching(*links):
    return lambda s: EngagementDecision(True, attach=links) if s.text == "attach" else None


def test_a_pattern_attaches_instructions_and_tools_for_keep_turns(make_bot, model):
    bot = make_bot(**fields())
    assert about(bot, "hi", "see T-7", "and?", "bye") == [{}, {"ticket": "T-7"}, {"ticket": "T-7"}, {}]
    assert ["Read the ticket." in request.system for request in model.requests] == [False, True, True, False]
    assert ["probe" in request.tool_names for request in model.requests] == [False, True, True, False]


def test_engage_attaches_an_entity_that_reaches_tools(policy_bot, model, probe):
    bot = policy_bot(fields(), engage=attaching(Attach("ticket", "T-481")))
    model.script.append(call("probe"))
    about(bot, "attach")
    assert [context.contexts for context in probe.contexts] == [{"ticket": "T-481"}]


def test_an_unknown_or_unadmitted_context_is_dropped_with_a_logged_reason(policy_bot, caplog):
    bot = policy_bot(fields(), engage=attaching(Attach("nonesuch"), Attach("payroll")))
    assert about(bot, "attach", "my salary") == [{}, {}]
    assert "'nonesuch' is dropped: it is unknown" in caplog.text
    assert "'payroll' is dropped: the role support does not admit it" in caplog.text


def test_a_pin_holds_the_context_to_its_entity(policy_bot):
    bot = policy_bot(fields(pins={"ticket": "T-1"}), engage=attaching(Attach("ticket", "T-481")))
    assert about(bot, "hi", "see T-7", "attach") == [{"ticket": "T-1"}] * 3


@pytest.mark.parametrize("text", ["see T-7", "attach"])
def test_a_recalled_message_takes_its_entity_with_it(policy_bot, model, text):
    bot = policy_bot(fields(), engage=attaching(Attach("ticket", "T-7")))
    assert bot.send(text, room="ops", message_id="a").turn.contexts == {"ticket": "T-7"}
    bot.send(recall="a")
    assert about(bot, "and?") == [{}]
    assert "T-7" not in model.requests[-1].system
