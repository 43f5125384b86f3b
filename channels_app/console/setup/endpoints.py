"""Connecting a model, and trying it before it is saved."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import User

from astrabox import plugins
from channels_app.console.setup.trials import TestableAdmin
from deployments import actions
from deployments.access import JUDGED_POLICIES
from deployments.admin.base import badge
from deployments.admin.fields import SecretField
from deployments.admin.forms import RowForm, Section
from deployments.cache import current
from deployments.doctor import enabled_deployments, policies_of
from deployments.model_choice import default_model
from deployments.models import Agent, ModelEndpoint
from judges.consult.model_checks import Check, check_endpoint


class EndpointForm(RowForm):
    action = staticmethod(actions.save_model_endpoint)
    api_key = SecretField(label="API key", help_text="Stored encrypted. A local server may need none.")
    sections = [
        Section(
            "Connection",
            ["name", "provider", "model_name", "base_url", "api_key", "clear_api_key", "is_default"],
        ),
        Section("Fallback and prices", ["fallback", "input_price", "output_price"], folded=True),
        Section("Limits", ["context_window", "max_output_tokens"], folded=True),
    ]

    class Meta:
        model = ModelEndpoint
        fields = [
            *("name", "provider", "model_name", "base_url", "is_default"),
            *("fallback", "input_price", "output_price", "context_window", "max_output_tokens"),
        ]
        labels = {"model_name": "Model ID", "is_default": "Use as the default model"}
        help_texts = {
            "name": "What the console calls it.",
            "base_url": "Empty for the provider's own, or for Ollama on this host. Azure needs yours.",
            "is_default": "It judges messages, and answers for every Agent that names no other.",
        }

    def prepare(self) -> None:
        fallback: Any = self.fields["fallback"]
        fallback.empty_label = "None"
        fallback.queryset = ModelEndpoint.objects.exclude(pk=self.instance.pk).order_by("name")
        if self.row is None:
            self.initial["is_default"] = default_model(current()) is None
        elif self.row.api_key:
            self.mark_stored("api_key", removable=True)

    def changes(self) -> dict[str, Any]:
        return super().changes() | self.entered("api_key")


@admin.register(ModelEndpoint)
class EndpointAdmin(TestableAdmin):
    purpose = "The language models that Agents answer with. The default one also judges whether to speak."
    form = EndpointForm
    list_display = ["name", "model_name", "provider", "used_as"]
    ordering = ["-is_default", "name"]

    def used_as(self, endpoint: ModelEndpoint) -> str:
        return badge("Default", "accent") if endpoint.is_default else ""

    def run_checks(self, form: EndpointForm) -> list[Check]:
        return check_endpoint(actions.checked_model_endpoint(form.row, form.changes()), actor=form.actor)

    def consequence_of_deleting(self, row: ModelEndpoint) -> str:
        if not row.is_default:
            return super().consequence_of_deleting(row)
        if settings.MODEL_NAME:
            return f"It is the default model. “{settings.MODEL_NAME}”, from the environment, takes its place."
        return " ".join(
            ["It is the default model, and no other takes its place.", *_losses_without_a_model()]
        )

    def remove(self, row: ModelEndpoint, actor: User) -> None:
        actions.delete_model_endpoint(row, actor=actor)


def _losses_without_a_model() -> list[str]:
    agents = Agent.objects.filter(archived=False, runtime="model", model=None).order_by("name")
    has_other_judge = plugins.judges.installed or settings.TITLE_MODEL_NAME
    judged = [each for each in enabled_deployments() if policies_of(each) & set(JUDGED_POLICIES)]
    losses: dict[str, Any] = {
        "These Agents will stop answering": agents.filter(follows_default_model=False),
        "These Agents will answer from their notes alone": agents.filter(follows_default_model=True),
        "These Deployments will have no judge to say when to speak": [] if has_other_judge else judged,
    }
    return [f"{loss}: {', '.join(map(str, rows))}." for loss, rows in losses.items() if rows]
