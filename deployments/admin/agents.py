"""Agents and their Teams."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from astrabox import plugins
from deployments import actions
from deployments.admin.base import ConsoleAdmin, SecretBearerAdmin
from deployments.admin.fields import (
    LinesField,
    ObjectField,
    PairsField,
    Textarea,
    TextField,
    WriteOnlyTextarea,
)
from deployments.admin.forms import RowForm, Section
from deployments.admin.knowledge import KnowledgeField
from deployments.models import Agent, Team
from deployments.models.base import new_secret

_RUNTIMES = {
    "model": "A language model",
    "faq": "Its knowledge alone, with no model",
    "http": "Your own service, over HTTP",
    "a2a": "Your own agent, over A2A",
}


class AgentForm(RowForm):
    action = staticmethod(actions.save_agent)
    runtime = forms.ChoiceField(label="Answers come from")
    knowledge = KnowledgeField(label="Knowledge bases", help_text="Add one under Knowledge, in the menu.")
    headers = PairsField(
        label="Headers for your own service",
        required=False,
        widget=WriteOnlyTextarea(),
        help_text="One Name=value on each line. They are stored encrypted and never shown again.",
    )
    sections = [
        Section("Identity", ["name", "instructions"]),
        Section("Answers", ["runtime", "model", "runtime_config", "headers", "clear_headers"]),
        Section(
            "Knowledge and tools",
            ["knowledge", "notes", "knows_manual", "min_confidence", "tools"],
            folded=True,
        ),
        Section(
            "Team and limits",
            ["team", "owner", "daily_token_budget", "monthly_budget", "max_concurrent_turns", "archived"],
            folded=True,
        ),
    ]

    class Meta:
        model = Agent
        fields = [
            *("name", "instructions", "runtime", "model", "runtime_config", "notes", "knows_manual"),
            *("knowledge", "min_confidence"),
            *("tools", "team", "owner", "daily_token_budget", "monthly_budget"),
            *("max_concurrent_turns", "archived"),
        ]
        field_classes = {
            "instructions": TextField,
            "notes": TextField,
            "tools": LinesField,
            "runtime_config": ObjectField,
        }
        widgets = {"instructions": Textarea(7), "notes": Textarea(7), "tools": Textarea(2)}
        labels = {
            "runtime_config": "Runtime settings",
            "knows_manual": "Knows the AstraBox manual",
            "min_confidence": "Confidence needed to answer",
        }
        help_texts = {
            "instructions": "Who it is and how it should answer. Every Turn starts with this.",
            "model": "",
            "knows_manual": "",
            "runtime_config": 'JSON. Your own service needs its address: {"url": "https://…"}.',
            "tools": (
                "Add remind for reminders, remember and forget for a chat's facts, and any plugin or MCP "
                "tools. One name on each line; * matches any text."
            ),
            "team": "Teammates may share rooms and see each other's replies.",
            "owner": "The account that its Deployments run as, unless they name another.",
            "archived": "It keeps its history and answers nobody.",
        }

    def prepare(self) -> None:
        fields: dict[str, Any] = self.fields
        names = dict.fromkeys([self.instance.runtime, *plugins.runtimes.installed])
        fields["runtime"].choices = [(name, _RUNTIMES.get(name, name)) for name in names]
        fields["model"].empty_label, fields["team"].empty_label = "The default model", "No Team"
        fields["min_confidence"].widget.attrs |= {"min": 0, "max": 1, "step": 0.05}
        fields["owner"].disabled = not self.actor.has_perm("deployments.change_execution_mode")
        if self.row is None:
            self.initial["owner"] = self.actor.pk
        if self.instance.headers:
            self.mark_stored("headers", removable=True)

    def changes(self) -> dict[str, Any]:
        return super().changes() | self.entered("headers", empty={})


class AgentAdmin(SecretBearerAdmin):
    """Registered by the console, which adds each Agent's status."""

    purpose = "An Agent is a lasting identity, with instructions and tools. A Deployment puts it in a chat."
    form = AgentForm
    page_template = "console/setup/agent.html"
    list_display = ["name", "answers_from", "team"]
    list_select_related = ["model", "team"]
    search_fields = ["name"]
    ordering = ["archived", "name"]
    deletion_warning = "Its Inbox and usage are deleted with it. To keep them, archive it instead."

    def answers_from(self, agent: Agent) -> object:
        if agent.runtime == "model":
            return agent.model or "The default model"
        return _RUNTIMES.get(agent.runtime, agent.runtime)

    def after_save(self, request: HttpRequest, row: Agent, *, created: bool) -> str:
        if created and row.runtime == "http":
            return self.reveal(request, row)
        return super().after_save(request, row, created=created)

    def rotate(self, row: Agent, actor: User) -> None:
        actions.save_agent(row, {"secret": new_secret()}, actor=actor)


class TeamForm(RowForm):
    action = staticmethod(actions.save_team)
    sections = [Section("Team", ["name"], "An Agent joins a Team on its own page.")]

    class Meta:
        model = Team
        fields = ["name"]


@admin.register(Team)
class TeamAdmin(ConsoleAdmin):
    purpose = "Agents in a Team may share rooms and see each other's replies. Nothing crosses Teams."
    form = TeamForm
    list_display = ["name", "size"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Team]:
        return Team.objects.annotate(size=Count("agents")).order_by("name")

    @admin.display(description="Agents")
    def size(self, team: Any) -> int:
        return int(team.size)
