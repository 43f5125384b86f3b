"""`doctor`'s checks of the keys, the knowledge bases, and each Deployment's settings with its platform."""

from collections.abc import Iterator

from django.conf import settings
from django.db.models import QuerySet

from astrabox import plugins
from astrabox.common.redaction import describe_error
from astrabox.common.utils.errors import APIError
from astrabox.operations.checks import Finding, check, error, ok, warning
from astrabox.seams.channel import ChannelDiagnosis
from astrabox.work import aio
from deployments.access import canonical_policy
from deployments.actions.platform import sharing_account_with
from deployments.actions.subjects import ids_that_match_nobody
from deployments.bindings import trusted_binding
from deployments.encryption import keys
from deployments.encryption.rotation import read_secrets
from deployments.first_start import LINKS_RESOLVER
from deployments.models import (
    AccessMode,
    Agent,
    Deployment,
    ExecutionMode,
    Installation,
    KnowledgeBase,
    Policy,
)

_HEAR_EVERYTHING = {Policy.ALL, Policy.PROACTIVE, Policy.PARTICIPATED, Policy.DIGEST}


def enabled_deployments() -> QuerySet[Deployment]:
    return Deployment.objects.filter(enabled=True).select_related("agent").order_by("name")


def policies_of(deployment: Deployment) -> set[str]:
    """Return the Deployment's own policy and those that its rules set for any chat."""
    by_rule = (canonical_policy(rule.engage) for _, rule in deployment.rules.tiers() if rule.engage)
    return {deployment.attention_policy, *by_rule}


@check("keys", needs=("database",))
def encryption_keys() -> Iterator[Finding]:
    in_use = Installation.objects.values_list("key_fingerprint", flat=True).first()
    try:
        count = read_secrets()
        if in_use and keys.active_key() != keys.ring()[0]:
            yield warning("The newest key is not in use yet.", "Run `astrabox rotate_keys`.")
    except keys.EncryptionKeyError as failure:
        yield error(str(failure), f"A backup with the keys inside has it, as keys/{keys.key_file().name}.")
    else:
        yield ok(f"All {count} stored secrets can be decrypted.")


@check("knowledge", needs=("database",))
def knowledge_bases() -> Iterator[Finding]:
    bases = KnowledgeBase.objects.order_by("name")
    troubled = bases.exclude(error="")
    for base in troubled:
        yield from knowledge_error(base)
    if not troubled:
        yield ok(f"Knowledge bases: {bases.count()}, with no errors.")


def knowledge_error(base: KnowledgeBase) -> Iterator[Finding]:
    if base.error:
        yield warning(
            f"The knowledge base {base.name}: {base.error}", "Fix the cause, then sync or learn it again."
        )


@check("plugins in use", needs=("keys", "plugins"))
def plugins_in_use() -> Iterator[Finding]:
    resolvers = [LINKS_RESOLVER, *plugins.account_resolvers.installed]
    if settings.CHANNEL_ACCOUNT_RESOLVER not in resolvers:
        yield _missing("ASTRABOX_CHANNEL_ACCOUNT_RESOLVER", "resolver", settings.CHANNEL_ACCOUNT_RESOLVER)
    for agent in Agent.objects.filter(archived=False):
        yield from missing_runtime(agent)
    for deployment in enabled_deployments():
        yield from missing_plugins(deployment)


def missing_runtime(agent: Agent) -> Iterator[Finding]:
    if agent.runtime not in plugins.runtimes.installed:
        yield _missing(f"The Agent {agent}", "runtime", agent.runtime)


def missing_plugins(deployment: Deployment) -> Iterator[Finding]:
    if not deployment.provider_installed:
        yield _missing(f"The Deployment {deployment}", "adapter", deployment.provider_name)
    if deployment.chat_policy and deployment.chat_policy not in plugins.chat_policies.installed:
        yield _missing(f"The Deployment {deployment}", "chat policy", deployment.chat_policy)


def _missing(user: str, kind: str, name: str) -> Finding:
    return error(
        f"{user} names the {kind} {name!r}, which is not installed.",
        "Install it in AstraBox's environment and restart, or choose another.",
    )


@check("platforms", needs=("keys", "plugins"))
def platforms() -> Iterator[Finding]:
    for deployment in enabled_deployments():
        if not deployment.provider_installed:
            continue
        try:
            diagnosis = aio.run(_diagnose(deployment), timeout=settings.PLUGIN_TIMEOUT_SECONDS)
        except Exception as failure:
            why = failure.message if isinstance(failure, APIError) else describe_error(failure)
            yield error(
                f"{deployment}: its settings could not be confirmed with the platform. {why}",
                "Check that the platform can be reached, or enter the credentials again in the console.",
            )
        else:
            yield from list(_findings_of(deployment, diagnosis)) or [
                ok(f"{deployment}: its settings are accepted.")
            ]


async def _diagnose(deployment: Deployment) -> ChannelDiagnosis:
    provider = deployment.provider
    await provider.validate_configuration(
        config=deployment.channel_config, credentials=deployment.credentials
    )
    return await provider.diagnose(binding=trusted_binding(deployment))


def _findings_of(deployment: Deployment, diagnosis: ChannelDiagnosis) -> Iterator[Finding]:
    for problem in diagnosis.problems:
        yield warning(f"{deployment}: a setting on the platform needs changing.", problem)
    unmet = sorted(policies_of(deployment) & _HEAR_EVERYTHING)
    if diagnosis.hears_only_mentions and unmet:
        yield warning(
            f"{deployment}: the policy {', '.join(unmet)} needs every message of a group, "
            "but the bot hears only mentions.",
            diagnosis.hears_only_mentions,
        )


@check("stored settings", needs=("keys", "plugins"))
def stored_settings() -> Iterator[Finding]:
    for deployment in enabled_deployments():
        for problem, fix in outdated_settings(deployment):
            yield warning(f"{deployment}: {problem}", fix)


def outdated_settings(deployment: Deployment) -> Iterator[tuple[str, str]]:
    """Yield each stored setting that a save would now refuse, as the problem and its fix."""
    if others := ", ".join(f"“{other}”" for other in sharing_account_with(deployment)):
        yield (
            f"It competes for messages with {others}, on the same platform account.",
            "Disable all but one, or give each an account of its own.",
        )
    if ids := ", ".join(f"“{each}”" for each in ids_that_match_nobody(deployment)):
        yield f"These IDs never match: {ids}.", "Write each as a message's page shows it."


@check("access", needs=("keys",))
def open_to_anyone() -> Iterator[Finding]:
    for deployment in enabled_deployments().filter(access_mode=AccessMode.OPEN):
        vetted = deployment.allowed_participants or deployment.execution_mode == ExecutionMode.LINKED
        if deployment.agent.tools and not vetted:
            yield warning(
                f"{deployment}: anyone who can reach the bot can have {deployment.agent} use its tools "
                f"({', '.join(deployment.agent.tools)}).",
                "Set access rules or allowed senders on the Deployment, or take the tools off the Agent.",
            )
