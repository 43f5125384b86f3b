"""The limits that a message must pass before it may cost anything."""

from inbox.messages.reasons import Outcome, Reason
from judges.decision import allowances
from judges.decision.case import Case, Deliberation, burst_seconds

_STEP = "budget"


def within_budgets(d: Deliberation) -> None:
    case, decision = d.case, d.decision
    budget_left(d)
    if case.findings.operator:
        return
    digest = decision.reason == Reason.DIGEST
    # A digest is one reply, which the message that opens it pays for.
    if _is_capped(d) and not (digest and case.lookups.digest_waiting()):
        unprompted_left(d)
        decision.spends.append(allowances.key_for(case.facts.chat))
    limit = decision.rule.limit.turns_per_hour if decision.rule.limit else None
    if limit is not None and decision.tier != "owner" and not digest and not _joins_burst(d.case):
        key = allowances.key_for(case.facts.chat, case.participant)
        if case.lookups.used_this_hour(key) >= limit:
            decision.notice = f"You have reached that chat's hourly limit ({limit}). Ask me again next hour."
            raise d.conclude(_STEP, Outcome.CONTEXT, Reason.TURN_LIMIT, f"The limit is {limit}.")
        decision.spends.append(key)


def budget_left(d: Deliberation) -> None:
    if spent := d.case.lookups.budget_spent():
        raise d.conclude(_STEP, Outcome.CONTEXT, spent)


def unprompted_left(d: Deliberation) -> None:
    cap = d.case.deployment.unprompted_per_hour or 0
    if _is_capped(d) and d.case.lookups.used_this_hour(allowances.key_for(d.case.facts.chat)) >= cap:
        raise d.conclude(_STEP, Outcome.CONTEXT, Reason.UNPROMPTED_LIMIT, f"The limit is {cap}.")


def _is_capped(d: Deliberation) -> bool:
    return d.case.deployment.unprompted_per_hour is not None and not d.case.facts.addressed


def _joins_burst(case: Case) -> bool:
    """Whether the message joins a Turn that is still gathering.

    An album, or a few quick lines, is one Turn, and only its first message counts against the limit.
    """
    return burst_seconds(case.deployment, case.facts) > 0 and case.lookups.burst_waiting(case.participant)
