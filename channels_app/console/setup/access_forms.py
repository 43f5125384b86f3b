"""Who may talk to a Deployment, and the rule of one chat."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib.auth.models import User

from astrabox import plugins
from astrabox.common import limits
from astrabox.seams.chat_policy import ChatRule, ContextRule
from channels_app.console.setup.deployment_form import ACCESS_HINTS, HELP_LABELS, INSTRUCTION_HELP
from channels_app.console.setup.rules import RuleKey, save_access
from deployments import actions
from deployments.access import HELP_FIELDS, JUDGED_POLICIES, canonical_policy
from deployments.admin.fields import Cards, LinesField, PairsField, Textarea, TextField
from deployments.admin.forms import ActionForm, RowForm, Section
from deployments.models import DEFAULT_ROLE, AccessMode, Deployment, Policy, Role

_INHERIT = ("", "Inherit")
_PEOPLE = ("owners", "blocked")
_SWITCHES = ("require_sources", "review_unprompted")


def _inherited_switch(name: str) -> forms.TypedChoiceField:
    choices = [_INHERIT, ("True", "On"), ("False", "Off")]
    return forms.TypedChoiceField(
        label=HELP_LABELS[name], required=False, choices=choices, coerce="True".__eq__
    )


def _as_choice(value: bool | None) -> str:
    return "" if value is None else str(value)


class AccessForm(RowForm):
    action = staticmethod(actions.save_deployment)
    owners = LinesField(help_text="They may talk in every served chat, and answer any of its questions.")
    blocked = LinesField(label="Blocked senders", help_text="What they write is not stored.")
    chat_policy = forms.ChoiceField(required=False, help_text="Installed code that can overrule all of this.")

    class Meta:
        model = Deployment
        fields = ["access_mode", "allowed_participants", "chat_policy"]
        field_classes = {"allowed_participants": LinesField}
        widgets = {"access_mode": Cards(ACCESS_HINTS), "allowed_participants": Textarea(2)}
        labels = {"access_mode": "It answers"}
        help_texts = {"allowed_participants": "If anyone is listed, everybody else is refused, owners too."}

    def prepare(self) -> None:
        for name in _PEOPLE:
            self.initial[name] = self.row.access.get(name, [])
            self.fields[name].widget.attrs["placeholder"] = self._example()
        policy: Any = self.fields["chat_policy"]
        names = dict.fromkeys(filter(None, [self.row.chat_policy, *plugins.chat_policies.installed]))
        policy.choices = [("", "None"), *((name, name) for name in names)]
        if not names:
            del self.fields["chat_policy"]
        self.sections = [
            Section(
                "People",
                ["access_mode", *_PEOPLE, "allowed_participants", "chat_policy"],
                "Write one sender ID on each line.",
            )
        ]

    def _example(self) -> str:
        example = self.row.provider_installed and self.row.provider.describe().participant_example
        return f"For example, {example}" if example else ""

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        if people := {name: self.cleaned_data[name] for name in _PEOPLE if name in self.changed_data}:
            changes["access"] = _without_unset(self.row.access | people)
            changes["access_mode"] = self.cleaned_data["access_mode"]
        return changes

    def field_for(self, path: str, problem: str) -> str | None:
        return super().field_for(path.removeprefix("access."), problem)


class RuleForm(ActionForm, forms.Form):
    chat = forms.CharField(
        label="Chat ID", max_length=limits.KEY_CHARS, help_text="As a message's page shows it."
    )
    role = forms.ChoiceField(
        required=False, help_text="Under rules, a group is served only if it has a role."
    )
    members = forms.ChoiceField(
        label="Who may talk here, besides owners",
        required=False,
        choices=[
            _INHERIT,
            ("everyone", "Everyone"),
            ("admins", "The chat's admins"),
            ("list", "These people"),
        ],
    )
    member_ids = LinesField(label="People", help_text="One sender ID on each line. Empty for owners only.")
    engage = forms.ChoiceField(label="Policy", required=False, choices=[_INHERIT, *Policy.choices])
    response_instruction = TextField(
        label="When should it answer?",
        required=False,
        max_length=limits.INSTRUCTION_CHARS,
        widget=Textarea(4),
        help_text=f"Empty to inherit. {INSTRUCTION_HELP}",
    )
    turns_per_hour = forms.IntegerField(label="Turns an hour for each sender", required=False, min_value=0)
    wait_for_people_seconds = forms.FloatField(
        label=HELP_LABELS["wait_for_people_seconds"],
        required=False,
        min_value=0,
        max_value=limits.WAIT_FOR_PEOPLE_SECONDS,
        help_text="Empty to inherit, and 0 for no wait.",
    )
    require_sources = _inherited_switch("require_sources")
    review_unprompted = _inherited_switch("review_unprompted")
    helpers = LinesField(help_text="One sender ID on each line. Empty to inherit.")
    agent = forms.ChoiceField(
        label="History",
        required=False,
        choices=[_INHERIT, ("chat", "One for the whole chat"), ("thread", "One for each thread")],
    )
    thread = forms.IntegerField(label="Earlier messages that a Turn sees", required=False, min_value=0)
    no_context = forms.BooleanField(label="Show it nothing of the room, not even a count", required=False)
    peers = forms.TypedChoiceField(
        label="Teammates' replies",
        required=False,
        choices=[("", "Not set"), ("True", "Shown"), ("False", "Hidden")],
        coerce="True".__eq__,
    )
    heard_from = forms.ChoiceField(
        label="Whose messages it sees",
        required=False,
        choices=[("", "Not set"), ("members", "Members'"), ("all", "Everyone's, strangers included")],
    )
    pins = PairsField(
        label="Pinned feature contexts",
        help_text="What this chat is always about: context=entity on each line.",
    )
    sections = [
        Section("Who", ["chat", "role", "members", "member_ids"]),
        Section("When it speaks", ["engage", "response_instruction", "turns_per_hour"]),
        Section("People first", list(HELP_FIELDS)),
        Section(
            "What it remembers and sees",
            ["agent", "thread", "no_context", "peers", "heard_from", "pins"],
            "Setting any of the messages that it sees replaces all of the inherited choices about them.",
            folded=True,
        ),
    ]

    def __init__(self, data: Any, *, deployment: Deployment, key: RuleKey | None, actor: User) -> None:
        """Build the form for the rule at `key` or, without one, for a chat that has no rule yet."""
        self.row, self.key, self.actor = deployment, key, actor
        self.stored = key.rule_in(deployment) if key else None
        super().__init__(data, initial=_as_fields(self.stored) if self.stored else {})
        if key:
            del self.fields["chat"]
        else:
            self.initial["role"] = DEFAULT_ROLE
        role: Any = self.fields["role"]
        names = dict.fromkeys([DEFAULT_ROLE, *Role.objects.order_by("name").values_list("name", flat=True)])
        role.choices = [_INHERIT, *((name, name) for name in names)]
        if deployment.access_mode == AccessMode.OPEN:
            self.fields["members"].help_text = "This has no effect while the Deployment answers anyone."
        self.fields["engage"].help_text = f"Inherited: {Policy(self._inherited_policy()).label}."
        self.fields["engage"].widget.attrs["data-inherits"] = self._inherited_policy()

    def _inherited_policy(self) -> str:
        above = None if self.key == RuleKey("default") else self.row.rules.default
        return canonical_policy((above and above.engage) or self.row.attention_policy)

    def clean_chat(self) -> str:
        if self.cleaned_data["chat"] in self.row.rules.chats:
            raise forms.ValidationError("This chat has a rule already. Edit that one.")
        return str(self.cleaned_data["chat"])

    def act(self) -> Deployment:
        if self.stored and not self.has_changed():
            return self.row
        key = self.key or RuleKey("chats", self.cleaned_data["chat"])
        return save_access(self.row, key.replaced_in(self.row, self._as_rule()), actor=self.actor)

    def _as_rule(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        if (given["engage"] or self._inherited_policy()) not in JUDGED_POLICIES:
            given["response_instruction"] = ""
        context = {
            "thread": False if given["no_context"] else given["thread"],
            "peers": given["peers"],
            "from": given["heard_from"],
        }
        rule = _without_unset(
            {
                name: given[name]
                for name in (
                    "role",
                    "members",
                    "engage",
                    "response_instruction",
                    "agent",
                    "pins",
                    *HELP_FIELDS,
                )
            }
            | {
                "context": _without_unset(context),
                "limit": _without_unset({"turnsPerHour": given["turns_per_hour"]}),
            }
        )
        if self.stored and self.stored.helpers == ():  # The form cannot tell "nobody" from "inherit".
            rule.setdefault("helpers", [])
        return rule | ({"members": given["member_ids"]} if given["members"] == "list" else {})

    def field_for(self, path: str, problem: str) -> str | None:
        key = self.key or RuleKey("chats", self.data["chat"].strip())
        if path == f"access.{key.path}":
            return super().field_for("chat", problem)
        name = path.removeprefix(f"access.{key.path}.")
        return super().field_for("member_ids" if name == "members" else name, problem)


def _as_fields(rule: ChatRule) -> dict[str, Any]:
    context, listed = rule.context or ContextRule(), isinstance(rule.members, tuple)
    return {field.name: getattr(rule, field.name) for field in dataclasses.fields(rule)} | {
        "members": "list" if listed else rule.members,
        "member_ids": rule.members if listed else (),
        "engage": rule.engage and canonical_policy(rule.engage),
        "turns_per_hour": rule.limit and rule.limit.turns_per_hour,
        "thread": None if context.thread is False else context.thread,
        "no_context": context.thread is False,
        "peers": _as_choice(context.peers),
        **{name: _as_choice(getattr(rule, name)) for name in _SWITCHES},
        "heard_from": context.from_,
    }


def _without_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}
