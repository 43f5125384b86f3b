"""Deciding about `/human`, `/resume`, and the messages in between. See docs/help-channel.md."""

from inbox.messages.reasons import Outcome, Reason
from judges.decision.case import Deliberation
from judges.decision.steps.yielding import puts_people_first

_NO_HELPERS = "No helpers are set for this chat, so I cannot call anybody. Please ask a person directly."
_ALREADY = "This conversation is already with the helpers, and I have not notified them again."


def pause(d: Deliberation) -> None:
    """Keep the Agent out of a Conversation that is handed over, unless an operator wants an answer."""
    if d.case.lookups.is_handed_over() and not d.case.findings.operator:
        raise d.conclude("handover", Outcome.CONTEXT, Reason.HANDED_OVER)


def human(d: Deliberation, need: str) -> None:
    decision = d.decision
    if d.case.lookups.is_handed_over():
        _decline(d, _ALREADY)
    elif decision.rule.helpers:
        decision.hands_over = need
        d.note("handover", f"It notifies {', '.join(decision.rule.helpers)}, and pauses the Agent here.")
    elif puts_people_first(decision.rule):
        decision.hands_over = need
        d.note("handover", "It pauses the Agent here. No helpers are set, so only the Bot Inbox shows it.")
    else:
        _decline(d, _NO_HELPERS)


def resume(d: Deliberation) -> None:
    if not (d.decision.tier == "owner" or is_helper(d)):
        _decline(d, "Only a helper or an owner can end a handover.")
    elif not d.case.lookups.is_handed_over():
        _decline(d, "This conversation is not handed over.")
    else:
        d.decision.resumes, d.decision.notice = True, "I am answering here again."
        d.note("handover", "It ends the handover.")


def is_helper(d: Deliberation) -> bool:
    return d.case.participant in (d.decision.rule.helpers or ())


def _decline(d: Deliberation, notice: str) -> None:
    d.decision.notice = notice
    d.note("handover", f"Nothing changes, and the sender is told: {notice}")
