"""`doctor`'s checks of the Agents' models and of the response judge."""

from collections.abc import Iterator

from astrabox import plugins
from astrabox.operations.checks import Finding, check, error, ok, warning
from astrabox.seams.agent_runtime import ModelSettings
from astrabox.seams.channel_response import ChannelResponseJudge
from deployments import cache
from deployments.access import JUDGED_POLICIES
from deployments.doctor import enabled_deployments, policies_of
from deployments.model_choice import agent_model, judge_available, title_model, with_fallbacks
from deployments.models import Agent, Deployment
from inbox.turns import usage
from inbox.turns.usage import Usage
from judges.consult.model_checks import agents_on_models, alone, check_judge, check_turns, offers_tools
from judges.consult.response_judge import TitleModelJudge

_CONNECT_ONE = "Add a default model in the console, or set ASTRABOX_MODEL_NAME."


@check("model", needs=("keys",))
def models() -> Iterator[Finding]:
    current = cache.current()
    users: dict[tuple[ModelSettings, bool], list[Agent]] = {}
    for agent in agents_on_models():
        yield from missing_model(agent, current)
        for model in with_fallbacks(agent_model(agent, current)):
            users.setdefault((model, offers_tools(agent)), []).append(agent)
    for (model, tools), agents in users.items():
        yield from _try_model(model, agents, tools=tools)
    if Agent.objects.filter(archived=False, follows_default_model=True, runtime="faq").exists():
        yield warning("No default model is set, so the starter Agent only quotes the manual.", _CONNECT_ONE)


def missing_model(agent: Agent, current: cache.Configuration) -> Iterator[Finding]:
    if agent.runtime == "model" and agent_model(agent, current) is None:
        yield error(f"The Agent {agent} runs on a model, and has none.", _CONNECT_ONE)


def _try_model(model: ModelSettings, agents: list[Agent], *, tools: bool) -> Iterator[Finding]:
    name, used = model.label or model.name, Usage()
    last = check_turns(model, used, tools=tools)[-1]
    usage.record_trial(agents[0], used)
    if not last.ok:
        yield error(
            f"The model {name} failed the {last.name} check. {last.detail}",
            "Check its base URL, name and API key, in the console or in the ASTRABOX_MODEL_ settings.",
        )
        return
    yield ok(f"The model {name} answers. {last.detail}")
    budgeted = [agent.name for agent in agents if agent.monthly_budget is not None]
    if budgeted and used.cost is None:
        yield warning(
            f"The model {name} has no known price, "
            f"so the monthly budget of {', '.join(budgeted)} does not count it.",
            "Set its input and output prices, in the console or in the ASTRABOX_MODEL_ settings.",
        )


@check("judge", needs=("keys", "plugins"))
def judge() -> Iterator[Finding]:
    judged = [each for each in enabled_deployments() if _is_judged(each)]
    if not judged:
        yield ok("No Deployment needs a judge.")
        return
    used = Usage()
    yield from missing_judge(judged, cache.current())
    for name, each in _judges(used):
        result = check_judge(each, used, judged[0])
        if result.ok:
            yield ok(f"The judge {name} gives a verdict.")
        else:
            yield error(
                f"The judge {name} gave no verdict for {', '.join(map(str, judged))}. {result.detail}",
                "Check the judge plugin or the ASTRABOX_TITLE_MODEL_ settings. A model must answer in JSON.",
            )
    usage.record_trial(judged[0].agent, used)


def missing_judge(deployments: list[Deployment], current: cache.Configuration) -> Iterator[Finding]:
    judged = list(filter(_is_judged, deployments))
    if judged and not judge_available(current):
        yield error(f"There is no judge for {', '.join(map(str, judged))}.", _CONNECT_ONE)


def _is_judged(deployment: Deployment) -> bool:
    return bool(policies_of(deployment) & set(JUDGED_POLICIES))


def _judges(used: Usage) -> list[tuple[str, ChannelResponseJudge]]:
    """The plugin, or else the built-in judge on each model that it may ask."""
    return list(plugins.judges.installed.items()) or [
        (model.label or model.name, TitleModelJudge(alone(model), used))
        for model in with_fallbacks(title_model(cache.current()))
    ]
