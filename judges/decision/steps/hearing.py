"""Whether the Agent hears a message at all, and from whom."""

from astrabox import plugins
from astrabox.seams.chat_policy import ChatPolicy
from deployments import frame as frames
from deployments.access import fold
from deployments.models import Policy
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure
from judges.decision.case import Decided, Deliberation, Need
from judges.decision.steps import conversing, handing_over

_TIER_PHRASES = {"owner": "an owner", "member": "a member"}


def consults_policy(d: Deliberation, method: str) -> bool:
    """Whether the chat policy's `method` must be called.

    A policy that is named but not installed counts, so that it fails and is not skipped.
    """
    if not d.case.frame.chat_policy or d.case.facts.on_behalf == "owner":
        return False
    policy = plugins.chat_policies.installed.get(d.case.frame.chat_policy)
    return policy is None or getattr(type(policy), method) is not getattr(ChatPolicy, method)


def allowed_sender(d: Deliberation) -> None:
    if not d.case.frame.allowed:
        raise _refuse(d, "allowed senders", Reason.SENDER_NOT_ALLOWED)


def own_message(d: Deliberation) -> None:
    if d.case.facts.echo_of == "self":
        d.decision.tier = "member"
        raise d.conclude("sender", Outcome.CONTEXT, Reason.OWN_MESSAGE)


def served_chat(d: Deliberation) -> None:
    served, findings = d.case.frame.served, d.case.findings
    if consults_policy(d, "chat"):
        d.require(Need.CHAT)
        if findings.chat_refused:
            raise _refuse(d, "chat", Reason.CHAT_NOT_SERVED, "The chat policy's chat() refused it.")
        if findings.chat_rule:
            d.decision.rule = fold([("data", d.decision.rule), ("chat()", findings.chat_rule)])[0]
            served = served or findings.chat_rule.role is not None
    if not served:
        raise _refuse(d, "chat", Reason.CHAT_NOT_SERVED)
    d.note("chat", f"The chat is served by the role {frames.role_of(d.decision.rule)}.")


def sender_tier(d: Deliberation) -> None:
    case, decision = d.case, d.decision
    if frames.needs_member_status(case.frame, decision.rule) and not case.facts.direct:
        d.require(Need.MEMBER_STATUS)
    tier = frames.tier_of(case.frame, decision.rule, case.participant, case.findings.member_status)
    if consults_policy(d, "sender"):
        d.require(Need.SENDER)
        tier = case.findings.tier or tier
    if tier == "blocked":
        raise _refuse(d, "sender", Reason.SENDER_BLOCKED)
    if tier == "stranger" and handing_over.is_helper(d) and _is_helpers_command(d):
        tier = "member"  # A helper need not be a member of the chat for these.
    decision.tier = "member" if tier == "stranger" and case.facts.on_behalf == "owner" else tier
    unread = decision.rule.engage == Policy.SILENT.value and not case.facts.addressed
    decision.exposure = Exposure.ON_REQUEST if unread else Exposure.CONTEXT
    if case.facts.action:
        decision.exposure = Exposure.NONE
    if decision.tier == "stranger":
        raise d.conclude("sender", Outcome.CONTEXT, Reason.STRANGER)
    d.note("sender", f"The sender is {_TIER_PHRASES[decision.tier]}.")


def _is_helpers_command(d: Deliberation) -> bool:
    found = conversing.command_in(d)
    return found is not None and found[0] in ("resume", "correct")


def permission_to_run(d: Deliberation) -> None:
    case = d.case
    if case.deployment.agent.archived:
        raise d.conclude("agent", Outcome.CONTEXT, Reason.AGENT_ARCHIVED)
    d.decision.admitted = True
    if case.facts.observation:
        reason = Reason.LATE_OBSERVATION if case.facts.wait_expired else Reason.OBSERVATION
        raise d.conclude("signal", Outcome.CONTEXT, reason)
    if case.facts.on_behalf == "owner":
        raise d.conclude("sender", Outcome.CONTEXT, Reason.OWNER_WROTE)
    if case.stale and not case.findings.operator:
        raise d.conclude("age", Outcome.CONTEXT, Reason.STALE)


def other_bot(d: Deliberation) -> None:
    if d.case.facts.from_bot and not d.case.findings.operator:
        raise d.conclude("bot-loop guard", Outcome.CONTEXT, Reason.BOT_SENDER)


def _refuse(d: Deliberation, step: str, reason: Reason, detail: str = "") -> Decided:
    d.decision.keeps_text = False
    return d.conclude(step, Outcome.REFUSED, reason, detail)
