"""The "Get started" page. Each step is read from the configuration, however that was made."""

from dataclasses import dataclass

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from channels_app.console.setup import platforms
from deployments.cache import current
from deployments.model_choice import default_model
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


def has_replied() -> bool:
    return Turn.objects.filter(state=Turn.State.SETTLED).exclude(text="").exists()


def guide(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm("deployments.add_deployment"):
        raise PermissionDenied
    agent = Agent.objects.filter(archived=False).order_by("created_at").last()
    own = Deployment.objects.filter(is_starter=False).exclude(scene=f"channel:{platforms.CONSOLE}")
    deployment = own.order_by("created_at").last()
    steps = [
        _model_step(request),
        _agent_step(agent),
        _documents_step(request),
        _platform_step(deployment),
        _access_step(deployment),
        _reply_step(deployment.agent if deployment else agent),
    ]
    to_do = (step for step in steps if not (step.done or step.optional))
    context = {"title": "Get started", "steps": steps, "next": next(to_do, None)}
    return TemplateResponse(request, "console/setup/guide.html", admin.site.each_context(request) | context)


def _add_page(model: str) -> str:
    return reverse(f"admin:deployments_{model}_add") + "?guided"


def _model_step(request: HttpRequest) -> Step:
    model = default_model(current())
    return Step(
        "Connect a model",
        "OpenAI, Anthropic, or any compatible server such as Ollama. You can test it before you save it.",
        f"The default model is {model.name}." if model else "",
        "Connect a model",
        _add_page("modelendpoint") if request.user.has_perm("deployments.add_modelendpoint") else "",
    )


def _agent_step(agent: Agent | None) -> Step:
    own = agent is not None and not agent.deployments.filter(is_starter=True).exists()
    return Step(
        "Make an Agent",
        "Give it a name, and tell it who it is and how to answer.",
        f"You have made {agent}." if own else "",
        "Make an Agent",
        _add_page("agent"),
    )


def _documents_step(request: HttpRequest) -> Step:
    base = KnowledgeBase.objects.filter(document_count__gt=0).order_by("created_at").last()
    return Step(
        "Add your documents",
        "Optional. Upload files or give a site's address. The Agent answers from them, with links.",
        f"“{base}” has been learnt." if base else "",
        "Add documents",
        _add_page("knowledgebase") if request.user.has_perm("deployments.add_knowledgebase") else "",
        optional=True,
    )


def _platform_step(deployment: Deployment | None) -> Step:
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
    if deployment.access_mode == AccessMode.OPEN:
        return (
            "Its allowed senders may." if deployment.allowed_participants else "Anyone who can reach it may."
        )
    rules = deployment.rules
    return "The people in its rules may." if rules.owners or any(r.members for _, r in rules.tiers()) else ""


def _reply_step(agent: Agent | None) -> Step:
    return Step(
        "Get a first reply",
        "Write to the bot on its platform, or try the Agent here.",
        "It has replied. Messages shows what became of each one, and why." if has_replied() else "",
        "Open the chat",
        reverse("admin:console_chat_agent", args=[agent.pk]) if agent else "",
    )
