"""`doctor`'s checks of source connections, of whether each Deployment can answer, and of stuck Deliveries."""

from collections.abc import Iterator

from django.db.models import Count, QuerySet

from astrabox.operations.checks import Finding, check, error, ok, warning
from channels_app import obstacles
from channels_app.models import Delivery
from channels_app.sources.health import health_of
from deployments.doctor import enabled_deployments
from deployments.models import Deployment

_STUCK = {
    Delivery.State.FAILED: (
        "Deliveries that failed",
        "Fix the cause, then run `astrabox replay deliveries --state failed`.",
    ),
    Delivery.State.HELD: (
        "Deliveries that are held because they may have been posted",
        "Look in the chat, and run `astrabox replay deliveries ID` for each that is not there.",
    ),
}


@check("connections", needs=("keys", "plugins"))
def connections() -> Iterator[Finding]:
    for deployment in enabled_deployments().select_related("source"):
        health = health_of(deployment)
        if health.needs_attention:
            yield from lost_connection(deployment)
        elif health.state != "unused":
            yield ok(f"{deployment}: {health.detail}")


def lost_connection(deployment: Deployment) -> Iterator[Finding]:
    health = health_of(deployment)
    if health.state == "unheld":
        yield error(f"{deployment}: no process holds its connection.", "Run `astrabox serve`.")
    elif health.state == "failing":
        yield error(
            f"{deployment}: its connection keeps failing. {health.detail}",
            "Check the platform and the credentials. It reconnects by itself.",
        )


@check("answering", needs=("keys",))
def able_to_answer() -> Iterator[Finding]:
    deployments = list(enabled_deployments())
    for agent in dict.fromkeys(deployment.agent for deployment in deployments):
        yield from obstacles.stopped_agent(agent)
    for deployment in deployments:
        yield from obstacles.no_audience(deployment)
        yield from obstacles.no_account(deployment)
        yield from obstacles.no_sources(deployment)


@check("deliveries", needs=("database",), finds_stuck_work=True)
def undelivered() -> Iterator[Finding]:
    unsent = Delivery.objects.without_drafts().filter(delivered_at=None).exclude(text="")
    for state, (what, fix) in _STUCK.items():
        for name, count in _by_deployment(unsent.filter(state=state)):
            yield warning(f"{name}: {what}: {count}.", fix)
    for name, count in _by_deployment(unsent.filter(due_at__isnull=False, deployment__enabled=False)):
        yield warning(f"{name}: Deliveries that wait while it is disabled: {count}.", "Enable it.")


def _by_deployment(rows: QuerySet[Delivery]) -> list[tuple[str, int]]:
    return list(rows.values_list("deployment__name").annotate(Count("pk")).order_by("deployment__name"))
