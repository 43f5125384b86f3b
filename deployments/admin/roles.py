from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User

from deployments import actions
from deployments.admin.base import ConsoleAdmin
from deployments.admin.fields import LinesField, Textarea, TextField
from deployments.admin.forms import RowForm, Section
from deployments.admin.knowledge import KnowledgeField
from deployments.models import FeatureContext, Role

_TOOLS = "One name on each line. * matches any text."


class RoleForm(RowForm):
    action = staticmethod(actions.save_role)
    contexts = forms.MultipleChoiceField(
        label="Feature contexts that it admits", required=False, widget=forms.CheckboxSelectMultiple
    )
    narrows_knowledge = forms.BooleanField(
        label="Search only the knowledge bases ticked below", required=False
    )
    bases = KnowledgeField(
        label="Knowledge bases", help_text="An Agent searches only those that it has itself."
    )
    sections = [
        Section("Role", ["name", "instructions"]),
        Section("What it may do", ["tools", "approve", "contexts", "channels"]),
        Section("What it may know", ["narrows_knowledge", "bases"]),
    ]

    class Meta:
        model = Role
        fields = ["name", "instructions", "tools", "approve", "contexts", "channels"]
        field_classes = {
            "instructions": TextField,
            **dict.fromkeys(("tools", "approve", "channels"), LinesField),
        }
        widgets = {
            "instructions": Textarea(6),
            **dict.fromkeys(("tools", "approve", "channels"), Textarea(2)),
        }
        labels = {"approve": "Tools that need approval", "channels": "Other groups that it may read"}
        help_texts = {
            "instructions": "Added to the Agent's own, in the chats whose rule names this role.",
            "tools": f"Which of the Agent's tools it may use. {_TOOLS}",
            "approve": _TOOLS,
            "channels": "One chat ID on each line.",
        }

    def prepare(self) -> None:
        field: Any = self.fields["contexts"]
        names = FeatureContext.objects.order_by("name").values_list("name", flat=True)
        field.choices = [(name, name) for name in names]
        field.help_text = "" if field.choices else "There are no feature contexts yet."
        chosen = self.instance.knowledge
        self.initial.update(narrows_knowledge=chosen is not None, bases=chosen or [])

    def changes(self) -> dict[str, Any]:
        if not {"narrows_knowledge", "bases"}.intersection(self.changed_data):
            return super().changes()
        # Ticking a base, and forgetting the box above it, must not leave the role with every base.
        bases = self.cleaned_data["bases"]
        narrows = self.cleaned_data["narrows_knowledge"] or (bases and "bases" in self.changed_data)
        return {**super().changes(), "knowledge": bases if narrows else None}


@admin.register(Role)
class RoleAdmin(ConsoleAdmin):
    purpose = "A role is what an Agent is told, and may do, in the chats whose rule names it."
    form = RoleForm
    list_display = ["name", "may_use", "feature_contexts"]
    ordering = ["name"]

    def may_use(self, role: Role) -> str:
        return "All of the Agent's tools" if "*" in role.tools else ", ".join(role.tools) or "No tools"

    def feature_contexts(self, role: Role) -> str:
        return ", ".join(role.contexts)

    def remove(self, row: Role, actor: User) -> None:
        actions.delete_role(row, actor=actor)


class FeatureContextForm(RowForm):
    action = staticmethod(actions.save_feature_context)
    sections = [
        Section("Feature context", ["name", "instructions", "tools"]),
        Section("When it applies", ["when", "keep"]),
    ]

    class Meta:
        model = FeatureContext
        fields = ["name", "instructions", "tools", "when", "keep"]
        field_classes = {"instructions": TextField, "tools": LinesField}
        widgets = {"instructions": Textarea(6), "tools": Textarea(2)}
        labels = {"when": "Pattern", "keep": "Turns to keep it for"}
        help_texts = {"tools": _TOOLS}


@admin.register(FeatureContext)
class FeatureContextAdmin(ConsoleAdmin):
    purpose = "A feature context adds instructions and tools only while a conversation is about one subject."
    form = FeatureContextForm
    list_display = ["name", "when", "keep"]
    ordering = ["name"]

    def remove(self, row: FeatureContext, actor: User) -> None:
        actions.delete_feature_context(row, actor=actor)
