"""Whether the Agent answers a message that it has heard: by code, by rule or by the judge."""

import dataclasses

from astrabox.seams.chat_policy import EngagementDecision
from deployments.access import DEFAULT_CONTEXT, overlay
from deployments.frame import role_of
from deployments.models import Policy
from inbox.messages.facts import Facts, Terms
from inbox.messages.reasons import Outcome, Reason
from judges.decision import chatter
from judges.decision.case import Case, Deliberation, Need
from judges.decision.steps import budgets, yielding
from judges.decision.steps.hearing import consults_policy

_UNASKED = {Policy.MENTIONS.value: Reason.NOT_ADDRESSED, Policy.SILENT.value: Reason.POLICY_SILENT}
_ALWAYS = {Policy.ALL.value: Reason.POLICY_ALL, Policy.DIGEST.value: Reason.DIGEST}


def engagement(d: Deliberation) -> None:
    """Decide whether the Agent answers.

    A no ends the deciding, and a yes leaves its reason on the decision.
    """
    if d.case.findings.operator:
        _engage(d, "operator", Reason.OPERATOR)
        return
    if consults_policy(d, "engage"):
        d.require(Need.ENGAGE)
    if verdict := d.case.findings.engagement:
        d.decision.post_transcript = bool(verdict.transcribe and verdict.transcribe.auto_post)
        if not verdict.engage:
            raise d.conclude("engage()", Outcome.CONTEXT, Reason.POLICY_DECLINED)
        yielding.people_first(d)
        _engage(d, "engage()", Reason.POLICY_ENGAGED)
    else:
        _by_rule(d)


def start_turn(d: Deliberation) -> None:
    rule, verdict = d.decision.rule, d.case.findings.engagement or EngagementDecision(engage=True)
    context = rule.context or DEFAULT_CONTEXT
    if rule.engage == Policy.SILENT.value:  # It overhears nobody, teammates included.
        context = dataclasses.replace(context, peers=False)
    facts, people_first = d.case.facts, d.decision.wait_seconds is not None
    d.decision.ends_waits = yielding.puts_people_first(rule) and facts.addressed and not facts.direct
    d.decision.scope = verdict.agent or rule.agent
    digest = d.decision.reason == Reason.DIGEST
    d.decision.terms = Terms(
        role=role_of(rule),
        steer=verdict.steer or "",
        tool_context=verdict.tool_context or {},
        # Only the rule may say whose lines are shown.
        context=overlay(context, verdict.context and dataclasses.replace(verdict.context, from_=None)),
        attach=verdict.attach,
        pins=rule.pins or {},
        unprompted=digest,
        direct=facts.direct,
        volunteered=d.decision.reason == Reason.JUDGE_ACCEPTED or (people_first and not digest),
        people_first=people_first,
        needs_source=bool(rule.require_sources),
        reviewed=people_first and bool(rule.review_unprompted),
        helpers=tuple(rule.helpers or ()),
    )
    if d.decision.terms.reviewed:
        d.note("review", "Nobody asked the Agent, so its reply is a draft until a person approves it.")


def _by_rule(d: Deliberation) -> None:
    policy = str(d.decision.rule.engage)
    d.note("policy", f"The policy is {policy}, set by {_policy_origin(d.case)}.")
    if policy == Policy.NEVER:
        raise d.conclude("attention", Outcome.CONTEXT, Reason.POLICY_NEVER)
    if reason := _addressing(d.case.facts) or _ALWAYS.get(policy):
        yielding.people_first(d)
        _engage(d, "attention", reason)
    elif policy in _UNASKED:
        raise d.conclude("attention", Outcome.CONTEXT, _UNASKED[policy])
    else:
        _by_judge(d, policy)


def _by_judge(d: Deliberation, policy: str) -> None:
    case = d.case
    if case.findings.verdict is None:
        if policy == Policy.PARTICIPATED and not case.lookups.participated(case.revision):
            raise d.conclude("attention", Outcome.CONTEXT, Reason.NOT_PARTICIPATED)
        budgets.budget_left(d)
        budgets.unprompted_left(d)
        if case.deployment.screen_chatter and (why := chatter.why_chatter(case)):
            raise d.conclude("screen", Outcome.CONTEXT, Reason.SCREENED_OUT, why)
    yielding.people_first(d)
    d.require(Need.JUDGE)
    assert case.findings.verdict is not None
    if not case.findings.verdict.respond:
        raise d.conclude("judge", Outcome.CONTEXT, Reason.JUDGE_DECLINED, case.findings.verdict.reason)
    _engage(d, "judge", Reason.JUDGE_ACCEPTED, case.findings.verdict.reason)


def _engage(d: Deliberation, step: str, reason: Reason, detail: str = "") -> None:
    d.decision.reason, d.decision.detail = reason, detail
    d.note(step, d.decision.sentence)


def _addressing(facts: Facts) -> Reason | None:
    if facts.direct:
        return Reason.DIRECT_MESSAGE
    if facts.mention:
        return Reason.MENTION
    return Reason.REPLY_TO_AGENT if facts.reply_to_agent else None


def _policy_origin(case: Case) -> str:
    by_code = case.findings.chat_rule and case.findings.chat_rule.engage
    origin = "chat()" if by_code else case.frame.policy_from
    return "the Deployment" if origin == "deployment" else origin
