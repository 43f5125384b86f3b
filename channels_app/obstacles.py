"""Settings that are valid, yet leave an Agent unable to answer. `doctor` and the console report them."""

from collections.abc import Iterator

from django.conf import settings

from astrabox.operations.checks import Finding, warning
from astrabox.seams.chat_policy import ChatRule
from deployments.access import fold
from deployments.first_start import LINKS_RESOLVER
from deployments.frame import data_tiers, frame_for
from deployments.knowledge.search import has_knowledge
from deployments.models import AccessMode, Agent, Deployment, ExecutionMode, Policy
from inbox.turns import usage


def stopped_agent(agent: Agent) -> Iterator[Finding]:
    if agent.archived:
        yield warning(f"The Agent {agent} is archived, and answers nobody.", "Restore it, or use another.")
    elif spent := usage.budget_spent(agent):
        yield warning(f"{agent}: {spent.label}", "Raise its budget, or wait until that starts afresh.")
    elif agent.runtime == "faq" and not has_knowledge(agent):
        yield warning(
            f"The Agent {agent} answers only from its knowledge, and has none.",
            "Give it notes or a knowledge base.",
        )


def no_audience(deployment: Deployment) -> Iterator[Finding]:
    """Warn when the rules let nobody get an answer.

    A chat policy may let anybody in, so a Deployment that has one is not reported.
    """
    if deployment.chat_policy:
        return
    rules = list(_served_chats(deployment))
    if not rules:
        yield warning(f"{deployment}: its rules let nobody talk to it.", "Allow a chat or a person.")
    elif all(rule.engage == Policy.NEVER.value for rule in rules):
        yield warning(f"{deployment}: its policy is never in every chat.", "Choose when it should speak.")


def _served_chats(deployment: Deployment) -> Iterator[ChatRule]:
    """Yield the rule of each kind of chat in which somebody may talk. The empty key is an unlisted chat."""
    anyone = deployment.access_mode == AccessMode.OPEN or bool(deployment.rules.owners)
    for chat, direct in [("", True), ("", False), *((chat, False) for chat in deployment.rules.chats)]:
        rule = fold(data_tiers(deployment, chat, direct=direct))[0]
        if frame_for(deployment, chat, "", direct=direct).served and (anyone or rule.members):
            yield rule


def no_account(deployment: Deployment) -> Iterator[Finding]:
    if deployment.execution_mode != ExecutionMode.LINKED:
        account = deployment.execution_account or deployment.agent.owner
        if account and not account.is_active:
            yield warning(
                f"{deployment}: it runs as {account}, whose account is not active.",
                "Give the Agent another owner, or the Deployment another account.",
            )
    elif (
        settings.CHANNEL_ACCOUNT_RESOLVER == LINKS_RESOLVER
        and not deployment.account_links.filter(user__is_active=True).exists()
    ):
        yield warning(
            f"{deployment}: it runs as each sender's account, and nobody is linked to an active one.",
            "Add an account link.",
        )


def no_sources(deployment: Deployment) -> Iterator[Finding]:
    required = any(rule.require_sources for rule in _served_chats(deployment))
    if required and not has_knowledge(deployment.agent):
        yield warning(
            f"{deployment}: it may speak only with a source, and {deployment.agent} has no knowledge.",
            "Give the Agent notes or a knowledge base.",
        )
