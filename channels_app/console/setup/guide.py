"""The "Get started" page. Each step is read from the configuration, however that was made."""

from dataclasses import dataclass

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from channels_app.console.setup import platforms
from channels_app.console.setup.status import connection_status
from channels_app.models import Delivery
from channels_app.obstacles import no_audience
from deployments.cache import current
from deployments.model_choice import agent_model, default_model
from deployments.models import AccessMode, Agent, Deployment, KnowledgeBase
from inbox.models import Turn


@dataclass(frozen=True)
class Step:
    title: str
    hint: str
    done: str
    """What was set up; empty until then."""
    button: str
    url: str
    """Empty while an earlier step, or a permission, is missing."""
    optional: bool = False


def own_deployments() -> QuerySet[Deployment]:
    """Leave out the starter's, and those that the console's chat makes by itself."""
    return Deployment.objects.filter(is_starter=False).exclude(scene=f"channel:{platforms.CONSOLE}")


def has_replied(deployments: QuerySet[Deployment]) -> bool:
    """Whether a reply has got through. A webhook with no callback has no Deliveries, and its reply counts."""
    turns = Turn.objects.filter(session__deployment__in=deployments, state=Turn.State.SETTLED)
    unsent = Delivery.objects.filter(turn=OuterRef("pk"), delivered_at=None)
    return turns.exclude(text="").exclude(Exists(unsent)).exists()


def guide(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm("deployments.add_deployment"):
        raise PermissionDenied
    deployment = own_deployments().order_by("created_at").last()
    agent = (
        deployment.agent if deployment else Agent.objects.filter(archived=False).order_by("created_at").last()
    )
    steps = [
        _model_step(request, agent),
        _agent_step(agent),
        _documents_step(request, agent),
        _platform_step(deployment),
        _access_step(deployment),
        _reply_step(agent, deployment),
    ]
    to_do = (step for step in steps if not (step.done or step.optional))
    context = {"title": "Get started", "steps": steps, "next": next(to_do, None)}
    return TemplateResponse(request, "console/setup/guide.html", admin.site.each_context(request) | context)


def _add_page(model: str) -> str:
    return reverse(f"admin:deployments_{model}_add") + "?guided"


def _model_step(request: HttpRequest, agent: Agent | None) -> Step:
    own = agent.model if agent else None
    model = agent_model(agent, current()) if agent else default_model(current())
    return Step(
        "Connect a model",
        "OpenAI, Anthropic, or any compatible server such as Ollama. You can test it before you save it.",
        f"{'Its' if own else 'The default'} model is {model.name}." if model else "",
        "Connect a model",
        _add_page("modelendpoint") if request.user.has_perm("deployments.add_modelendpoint") else "",
    )


def _agent_step(agent: Agent | None) -> Step:
    return Step(
        "Make an Agent",
        "Give it a name, and tell it who it is and how to answer.",
        f"You have made {agent}." if agent and not _is_starter(agent) else "",
        "Make an Agent",
        _add_page("agent"),
    )


def _is_starter(agent: Agent) -> bool:
    return agent.deployments.filter(is_starter=True).exists()


def _documents_step(request: HttpRequest, agent: Agent | None) -> Step:
    learnt = KnowledgeBase.objects.filter(pk__in=agent.knowledge if agent else [], document_count__gt=0)
    base = learnt.order_by("created_at").last()
    return Step(
        "Add your documents",
        "Optional. Upload files or give a site's address. The Agent answers from them, with links.",
        f"“{base}” has been learnt." if base else "",
        "Add documents",
        _add_page("knowledgebase") if request.user.has_perm("deployments.add_knowledgebase") else "",
        optional=True,
    )


def _platform_step(deployment: Deployment | None) -> Step:
    if deployment and (connection := connection_status(deployment)).tone in ("bad", "warn"):
        page = reverse("admin:deployments_deployment_change", args=[deployment.pk])
        return Step("Connect a platform", f"{deployment}: {connection.word.lower()}.", "", "See why", page)
    return Step(
        "Connect a platform",
        "Put the Agent where your team talks, or behind a webhook.",
        f"{deployment.agent} is on {platforms.label_of(deployment)}." if deployment else "",
        "Connect a platform",
        _add_page("deployment"),
    )


def _access_step(deployment: Deployment | None) -> Step:
    return Step(
        "Say who may talk to it",
        "Write to the bot. You and the chat then appear in a list, where one click lets you in.",
        _audience(deployment) if deployment else "",
        "Choose who may talk",
        reverse("admin:deployments_deployment_access", args=[deployment.pk]) if deployment else "",
    )


def _audience(deployment: Deployment) -> str:
    if any(no_audience(deployment)):
        return ""
    if deployment.access_mode == AccessMode.OPEN:
        return (
            "Its allowed senders may." if deployment.allowed_participants else "Anyone who can reach it may."
        )
    return "The people in its rules may."


def _reply_step(agent: Agent | None, deployment: Deployment | None) -> Step:
    replied = deployment is not None and has_replied(own_deployments().filter(pk=deployment.pk))
    return Step(
        "Get a first reply",
        "Write to the bot on its platform. You can also try the Agent here first.",
        "It has replied. Messages shows what became of each one, and why." if replied else "",
        "Open the chat",
        reverse("admin:console_chat_agent", args=[agent.pk]) if agent else "",
    )
