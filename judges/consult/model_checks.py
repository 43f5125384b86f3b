"""Trying a model with the requests that real traffic makes. `doctor`, the console and the API share these."""

import dataclasses
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.text import Truncator

from astrabox.common.payloads import storable
from astrabox.common.redaction import describe_error, redact, remember_secret
from astrabox.seams.agent_runtime import ModelSettings
from astrabox.seams.channel_response import (
    ChannelContextMessage,
    ChannelResponseContext,
    ChannelResponseJudge,
)
from astrabox.work import aio
from deployments import cache
from deployments.actions import audit
from deployments.model_choice import agent_model, settings_of, with_fallbacks
from deployments.models import Agent, Deployment, ModelEndpoint, Policy
from inbox.agent import rehearsal
from inbox.turns import usage
from inbox.turns.usage import Usage
from judges.consult.consulting import ask_judge
from judges.consult.response_judge import TitleModelJudge


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def check_endpoint(endpoint: ModelEndpoint, *, actor: User | None) -> list[Check]:
    """Run every check on a model, saved or not. The cost goes to the oldest Agent that uses it."""
    remember_secret(endpoint.api_key)
    model, agents, used = settings_of(endpoint), _agents_using(endpoint), Usage()
    checks = check_turns(model, used, tools=not agents or any(map(offers_tools, agents)))
    checks.append(check_judge(TitleModelJudge(alone(model), used), used))
    usage.record_trial(agents[0] if agents else None, used)
    if endpoint.pk:
        audit(actor, "tested", endpoint, ok=all(check.ok for check in checks))
    return checks


def check_turns(model: ModelSettings, used: Usage, *, tools: bool) -> list[Check]:
    """Try a Turn that only answers and, if that works, one that calls a tool."""
    model, timeout = alone(model), settings.MODEL_TIMEOUT_SECONDS

    async def reply() -> str:
        return f"It said: “{_short(await rehearsal.greet(model, used, tools=tools))}”"

    async def tool_call() -> str:
        if await rehearsal.look_up(model, used):
            return "It called a tool, and answered after the result."
        return "It accepts tools, but did not call one when asked to."

    checks = [_run("reply", reply, timeout)]
    return [*checks, _run("tools", tool_call, timeout)] if tools and checks[0].ok else checks


def check_judge(judge: ChannelResponseJudge, used: Usage, deployment: Deployment | None = None) -> Check:
    context = ChannelResponseContext(
        deployment_id=str(deployment.pk) if deployment else "",
        channel_name=deployment.provider_name if deployment else "",
        conversation="doctor",
        message=ChannelContextMessage(None, "Good morning, everyone."),
        policy=Policy.PROACTIVE.value,
        instruction=deployment.response_instruction if deployment else "",
        binding_revision=deployment.revision if deployment else 0,
        selection_reason="proactive_policy",
        participated=False,
    )

    async def verdict() -> str:
        await ask_judge(judge, context, used)
        return "It gave a verdict."

    return _run("judge", verdict, settings.JUDGE_TIMEOUT_SECONDS)


def alone(model: ModelSettings) -> ModelSettings:
    """The model without its fallback, which would hide a failure."""
    return dataclasses.replace(model, fallback=None)


def offers_tools(agent: Agent) -> bool:
    return bool(agent.runtime_config.get("tools", True))


def agents_on_models() -> list[Agent]:
    agents = Agent.objects.filter(archived=False, runtime="model")
    return list(agents.select_related("model").order_by("created_at"))


def _agents_using(endpoint: ModelEndpoint) -> list[Agent]:
    """Return the Agents that use the model as their own, as the default or as a fallback."""
    saved_name = ModelEndpoint.objects.filter(pk=endpoint.pk).values_list("name", flat=True).first()
    current = cache.current()
    return [
        agent
        for agent in agents_on_models()
        if any(model.label == saved_name for model in with_fallbacks(agent_model(agent, current)))
    ]


def _run(name: str, attempt: Callable[[], Awaitable[str]], timeout: float) -> Check:
    started = time.monotonic()
    try:
        detail = aio.run(attempt(), timeout=timeout)
    except TimeoutError:
        return Check(name, False, f"No answer came within {timeout:g} s.")
    except Exception as failure:
        return Check(name, False, describe_error(failure))
    return Check(name, True, f"{detail} ({time.monotonic() - started:.1f} s)")


def _short(text: str) -> str:
    return Truncator(storable(redact(text))).chars(200)
