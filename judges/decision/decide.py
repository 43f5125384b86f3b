"""Deciding what becomes of a message. Live traffic, explain and backtest all call `decide`."""

from contextlib import suppress

from judges.decision.case import Case, Decided, Decision, Deliberation
from judges.decision.steps import accounts, budgets, conversing, engaging, handing_over, hearing, yielding

_STEPS = (
    hearing.allowed_sender,
    hearing.own_message,
    hearing.served_chat,
    yielding.answer_to_person,
    hearing.sender_tier,
    hearing.permission_to_run,
    conversing.answer_to_question,
    conversing.chat_command,
    hearing.other_bot,
    handing_over.pause,
    engaging.engagement,
    accounts.execution_account,
    budgets.within_budgets,
    engaging.start_turn,
)


def decide(case: Case) -> Decision:
    """Decide what becomes of a message, without calling a plugin or the network.

    If it needs one, the Decision's `need` says which.
    """
    deliberation = Deliberation(case, Decision(rule=case.frame.rule))
    with suppress(Decided):
        for step in _STEPS:
            step(deliberation)
    return deliberation.decision
