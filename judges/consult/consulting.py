"""Getting the answer to a Need, from a plugin, a model or the platform. Nothing here writes."""

import dataclasses
from collections.abc import Awaitable, Callable, Container
from typing import Any

from django.conf import settings

from astrabox import plugins
from astrabox.common.payloads import storable
from astrabox.common.redaction import ExplainedError, redact
from astrabox.seams.channel_response import (
    ChannelContextMessage,
    ChannelResponseContext,
    ChannelResponseDecision,
    ChannelResponseJudge,
)
from astrabox.work import aio
from deployments.cache import Configuration
from deployments.frame import role_of, tier_of
from deployments.knowledge.search import search
from deployments.models import Role
from inbox.turns.usage import Usage
from judges.consult import policy_calls
from judges.consult.response_judge import active_judge
from judges.decision.case import Case, Decision, Findings, Need
from judges.decision.decide import decide

_REASON_CHARS = 500


def consult(
    configuration: Configuration,
    case: Case,
    decision: Decision,
    used: Usage,
    wait: Callable[..., Any] = aio.run,
) -> Findings:
    """Ask for what `decision.need` names, and return the case's findings with the answer added.

    The judge's calls are counted into `used`, even if this raises. `wait` may be a lease's `wait_for`.
    """
    assert decision.need is not None
    slow = decision.need in (Need.SEARCH, Need.JUDGE)
    timeout = settings.JUDGE_TIMEOUT_SECONDS if slow else settings.PLUGIN_TIMEOUT_SECONDS
    try:
        found = wait(_asking(configuration, case, decision, used), timeout=timeout)
    except TimeoutError:
        raise ExplainedError(f"No answer came within {timeout:g} s.") from None
    return dataclasses.replace(case.findings, asked=(*case.findings.asked, decision.need), **found)


def decide_fully(
    configuration: Configuration, case: Case, used: Usage, *, short_of: Container[Need] = ()
) -> tuple[Decision, Findings]:
    """Decide, consulting for every Need but those in `short_of`.

    This is for dry runs, so a failure is raised and not retried, and a wait passes with no answer.
    """
    while (decision := decide(case)).need and decision.need not in short_of:
        findings = (
            consult(configuration, case, decision, used) if decision.consults else case.findings.after_wait()
        )
        case = dataclasses.replace(case, findings=findings)
    return decision, case.findings


def _asking(
    configuration: Configuration, case: Case, decision: Decision, used: Usage
) -> Awaitable[dict[str, Any]]:
    """Build the call that answers the Need.

    The database is read here, in the caller's thread, and the event loop only waits.
    """
    rule = decision.rule
    tier = decision.tier or tier_of(case.frame, rule, case.participant, case.findings.member_status)
    match decision.need:
        case Need.CHAT:
            return policy_calls.ask_chat(case, policy_calls.chat_signals(case, rule))
        case Need.SENDER:
            return policy_calls.ask_sender(case, policy_calls.sender_signals(case, rule, tier))
        case Need.ENGAGE:
            return policy_calls.ask_engage(case, policy_calls.engagement_signals(case, rule, tier))
        case Need.MEMBER_STATUS:
            return _ask_platform(case)
        case Need.SEARCH:
            return _ask_knowledge(case, configuration.role(role_of(rule)), _quoted(case, decision))
        case Need.JUDGE:
            return ask_judge(active_judge(configuration, used), _judge_context(case, decision), used)
    return _ask_resolver(case)


async def _ask_platform(case: Case) -> dict[str, Any]:
    return {"member_status": await policy_calls.member_status(case)}


async def _ask_knowledge(case: Case, role: Role, quoted: ChannelContextMessage | None) -> dict[str, Any]:
    earlier = [quoted.content] if quoted else []
    found = await aio.in_caller(search, case.deployment.agent, case.text + case.forwarded, earlier, role=role)
    return {"answerable": found.answerable}


async def _ask_resolver(case: Case) -> dict[str, Any]:
    resolver = plugins.account_resolvers.installed[settings.CHANNEL_ACCOUNT_RESOLVER]
    found = await resolver.resolve(
        deployment_id=str(case.deployment.pk),
        channel=case.deployment.provider_name,
        participant=case.participant,
    )
    return {"account_id": None if found is None else int(found)}


async def ask_judge(
    judge: ChannelResponseJudge, context: ChannelResponseContext, used: Usage
) -> dict[str, Any]:
    verdict = await judge.judge(context=context)
    if not isinstance(verdict, ChannelResponseDecision):
        raise ExplainedError(f"The judge returned {type(verdict).__name__}, not a ChannelResponseDecision.")
    used.count(verdict.input_tokens, verdict.output_tokens, verdict.cost)
    return {"verdict": dataclasses.replace(verdict, reason=storable(redact(verdict.reason))[:_REASON_CHARS])}


def _shows_strangers(decision: Decision) -> bool:
    return bool(decision.rule.context and decision.rule.context.from_ == "all")


def _quoted(case: Case, decision: Decision) -> ChannelContextMessage | None:
    return case.lookups.quoted(strangers=_shows_strangers(decision))


def _judge_context(case: Case, decision: Decision) -> ChannelResponseContext:
    rule, strangers = decision.rule, _shows_strangers(decision)
    return ChannelResponseContext(
        deployment_id=str(case.deployment.pk),
        channel_name=case.deployment.provider_name,
        conversation=case.lookups.topic,
        message=ChannelContextMessage(
            case.participant or None, case.text + case.forwarded, case.sent_at, _quoted(case, decision)
        ),
        policy=str(rule.engage),
        instruction=rule.response_instruction or "",
        binding_revision=case.revision,
        selection_reason="participated_topic" if rule.engage == "participated" else "proactive_policy",
        participated=case.lookups.participated(case.revision),
        context=tuple(case.lookups.unsubmitted(strangers=strangers)),
        later=tuple(case.lookups.later(case.participant, strangers=strangers))
        if decision.wait_seconds
        else (),
    )
