"""Whether an Agent, a Deployment or what they rely on can answer, with each cause and where to fix it.

It uses those of `doctor`'s checks that read only the database. What would take a network call, such as
whether a model or an MCP server answers, is read from the last time that it was used or tested.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from astrabox.operations.checks import Finding, warning
from channels_app import obstacles
from channels_app.doctor import lost_connection
from channels_app.models import Delivery
from channels_app.queries import not_delivered
from channels_app.sources.health import health_of
from deployments import cache
from deployments.admin.base import ConsoleAdmin, badge
from deployments.doctor import knowledge_error, missing_plugins, missing_runtime, outdated_settings
from deployments.models import Agent, Deployment, ExecutionMode, KnowledgeBase, McpServer
from inbox.agent.tools.catalogue import could_name
from inbox.doctor import not_listed
from inbox.models import Admission, EventHook, InboxState, McpListing, Schedule, Turn
from inbox.models.admissions import IN_STATE
from judges.doctor import missing_judge, missing_model

Tone = Literal["bad", "warn", "info"]
"""`bad` stops every answer, `warn` stops some, and `info` is not known yet."""

_CONNECTION_WORDS = {
    "unused": ("Ready", "good"),
    "connecting": ("Connecting", "info"),
    "connected": ("Connected", "good"),
    "failing": ("Failing", "bad"),
    "unheld": ("Not connected", "bad"),
}
_WORDS = {"bad": "Cannot answer", "warn": "Has problems"}
_RECENT = 20


@dataclass(frozen=True)
class Problem:
    tone: Tone
    cause: str
    fix: str
    url: str
    is_failed_work: bool = False
    """It is a Turn or a Delivery that failed, and no setting."""


@dataclass(frozen=True)
class Status:
    word: str
    tone: str
    problems: tuple[Problem, ...] = ()
    """The worst first."""


class Survey:
    """Works out the statuses on one page. What they share is read once."""

    def __init__(self) -> None:
        self._current = cache.current()

    def status_of(self, row: Agent | Deployment | McpServer | Schedule | EventHook) -> Status:
        if isinstance(row, Agent):
            return Status("Archived", "") if row.archived else _summed(self._of_agent(row))
        if isinstance(row, McpServer):
            problems = tuple(self._of_server(row))
            worst = problems[0].tone if problems else "good"
            return Status({"good": "Ready", "info": "Not tried", "warn": "Failing"}[worst], worst, problems)
        if not row.enabled:
            return Status("Paused", "warn")
        if isinstance(row, Deployment):
            return _summed(self._of_deployment(row), connection_status(row))
        return _summed(self._of_poster(row))

    def _of_agent(self, agent: Agent) -> Iterator[Problem]:
        current = self._current
        yield from _at(_page(agent), "bad", [*obstacles.stopped_agent(agent), *missing_runtime(agent)])
        yield from _at(
            reverse("admin:deployments_modelendpoint_changelist"), "bad", missing_model(agent, current)
        )
        for server in current.mcp_servers if agent.tools else ():
            if could_name(agent.tools, server):
                yield from self._of_server(server)
        for base in self._troubled_bases:
            if base.pk in agent.knowledge:
                yield from _at(_page(base), "warn", knowledge_error(base))
        if agent.pk in self._agents_with_failures:
            yield from self._last_turn(agent)

    def _of_server(self, server: McpServer) -> Iterator[Problem]:
        error = self._listing_errors.get(server.pk)
        if error is None:
            cause = f"The MCP server {server} has not been tried since it was saved."
            yield Problem("info", cause, "Test it, or wait for a Turn to use it.", _page(server))
        elif error:
            yield from _at(_page(server), "warn", [not_listed(server, error)])

    def _last_turn(self, agent: Agent) -> Iterator[Problem]:
        """Report a failure of the model or the runtime, until a later Turn succeeds or it is dismissed."""
        newest = agent.admissions.order_by("-event_created_at", "-event_id", "-id")[:_RECENT]
        for state, error, handled_at in newest.values_list("turn__state", "turn__error", "handled_at"):
            if state in (Turn.State.FAILED, Turn.State.READY) and error and not handled_at:
                url = f"{reverse('admin:inbox_admission_changelist')}?agent={agent.pk}"
                yield Problem(
                    "warn",
                    f"The last Turn of {agent} failed. {error}",
                    "Fix the cause, then retry.",
                    url,
                    is_failed_work=True,
                )
                return
            if state == Turn.State.SETTLED:
                return

    def _of_deployment(self, deployment: Deployment) -> Iterator[Problem]:
        own, agent = _page(deployment), deployment.agent
        linked = deployment.execution_mode == ExecutionMode.LINKED
        accounts = reverse("admin:deployments_accountlink_changelist") if linked else _page(agent)
        yield from _at(own, "bad", [*missing_plugins(deployment), *lost_connection(deployment)])
        yield from self._of_agent(agent)
        yield from _at(_page(deployment, "access"), "bad", obstacles.no_audience(deployment))
        yield from _at(accounts, "bad", obstacles.no_account(deployment))
        yield from _at(_page(agent), "warn", obstacles.no_sources(deployment))
        models = reverse("admin:deployments_modelendpoint_changelist")
        yield from _at(models, "warn", missing_judge([deployment], self._current))
        yield from _at(own, "warn", [warning(*each) for each in outdated_settings(deployment)])
        yield from self._last_delivery(deployment)

    def _last_delivery(self, deployment: Deployment) -> Iterator[Problem]:
        if deployment.pk not in self._deployments_with_failures:
            return
        newest = deployment.deliveries.order_by("-pk").values_list("pk", flat=True).first()
        if newest and (stuck := _open_failures().filter(pk=newest).first()):
            url = f"{reverse('admin:channels_app_delivery_changelist')}?deployment={deployment.pk}"
            cause = f"Its last reply was not delivered. {stuck.error}".strip()
            yield Problem(
                "warn", cause, "Fix the cause, then resend or dismiss it.", url, is_failed_work=True
            )

    def _of_poster(self, poster: Schedule | EventHook) -> Iterator[Problem]:
        deployment = poster.deployment
        if not deployment.enabled:
            yield Problem("bad", f"The Deployment {deployment} is paused.", "Enable it.", _page(deployment))
        yield from _at(_page(deployment), "bad", missing_plugins(deployment))
        if poster.instruction or deployment.agent.archived:
            yield from self._of_agent(deployment.agent)
        yield from self._last_delivery(deployment)

    @cached_property
    def _listing_errors(self) -> dict[int, str]:
        return dict(McpListing.objects.values_list("server", "error"))

    @cached_property
    def _troubled_bases(self) -> list[KnowledgeBase]:
        return list(KnowledgeBase.objects.exclude(error=""))

    @cached_property
    def _agents_with_failures(self) -> set[UUID]:
        broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR]).values_list("agent", flat=True)
        retried = Turn.objects.filter(due_at__isnull=False).exclude(error="").values_list("agent", flat=True)
        return set(broken.union(retried))

    @cached_property
    def _deployments_with_failures(self) -> set[UUID]:
        return set(_open_failures().values_list("deployment", flat=True).distinct())


def _open_failures() -> QuerySet[Delivery]:
    return not_delivered().exclude(state=Delivery.State.DISMISSED)


def connection_status(deployment: Deployment) -> Status:
    """Select `source` with the Deployment to save a query."""
    if not deployment.enabled:
        return Status("Paused", "warn")
    if not deployment.provider_installed:
        return Status("No adapter", "bad")
    return Status(*_CONNECTION_WORDS[health_of(deployment).state])


def _summed(found: Iterable[Problem], otherwise: Status = Status("Ready", "good")) -> Status:
    problems = tuple(sorted(found, key=lambda problem: ("bad", "warn", "info").index(problem.tone)))
    if otherwise.tone != "bad" and problems and problems[0].tone in _WORDS:
        return Status(_WORDS[problems[0].tone], problems[0].tone, problems)
    return Status(otherwise.word, otherwise.tone, problems)


def _at(url: str, tone: Tone, findings: Iterable[Finding]) -> Iterator[Problem]:
    return (Problem(tone, finding.text, finding.fix, url) for finding in findings)


def _page(row: Model, view: str = "change") -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{view}", args=[row.pk])


class StatusAdmin(ConsoleAdmin):
    """Adds a status column to an admin's list, and puts a row's problems at the top of its pages."""

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        survey = Survey()

        def status(row: Any) -> str:
            found = survey.status_of(row)
            cause = Truncator(found.problems[0].cause).chars(120) if found.problems else ""
            return format_html(
                '<div>{}<p class="ab-help ab-cause">{}</p></div>', badge(found.word, found.tone), cause
            )

        return [*self.list_display, status]

    def page(self, request: HttpRequest, template: str, title: str, row: Any, **context: Any) -> HttpResponse:
        return super().page(request, template, title, row, status=row and Survey().status_of(row), **context)
