"""The Deployment form, whose platform section is built from the adapter's descriptor."""

import json
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from astrabox.common import limits
from astrabox.seams.channel import ChannelDescriptor, ChannelField
from channels_app.console.setup import platforms
from deployments import actions
from deployments.access import HELP_FIELDS, JUDGED_POLICIES
from deployments.admin.fields import Cards, LinesField, SecretField, Textarea, TextField
from deployments.admin.forms import RowForm, Section
from deployments.models import AccessMode, Agent, Deployment, ExecutionMode, Policy
from deployments.models.deployments import timezone_names

DEFAULT_SCENE = "channel:generic_json"
INSTRUCTION_HELP = "The judge follows this. For example: Answer questions about billing. Ignore small talk."
ACCESS_HINTS = {
    AccessMode.OPEN: "Whoever can reach the bot can use it, and spend your tokens.",
    AccessMode.RULES: "Others are listed when they write, and one click lets them in.",
}
HELP_LABELS = {
    "wait_for_people_seconds": "Wait for people, in seconds",
    "require_sources": "Speak only with a source",
    "review_unprompted": "Review unasked replies before they are posted",
    "helpers": "Helpers",
}
HELP_CHANNEL = {
    "attention_policy": Policy.PROACTIVE,
    "screen_chatter": True,
    "wait_for_people_seconds": 180,
    "require_sources": True,
    "review_unprompted": True,
}
_POLICY_HINTS = {
    Policy.ALL: "Each message in a group starts a reply.",
    Policy.PROACTIVE: "A model reads each group message, and your instruction says when to join in.",
    Policy.PARTICIPATED: "It follows up in topics that it has joined, and stays out of the rest.",
    Policy.DIGEST: "One Turn reads several messages at once.",
    Policy.MENTIONS: "The usual choice. Other messages are context for its next answer.",
    Policy.SILENT: "Other messages are stored, but reach the model only if the Agent looks them up.",
    Policy.NEVER: "Messages are only recorded, even direct ones.",
}


class DeploymentForm(RowForm):
    action = staticmethod(actions.save_deployment)
    secret = SecretField(
        label="Trigger secret",
        max_length=limits.KEY_CHARS,
        help_text="Only for a platform that posts to us and gives you its own signing secret.",
    )
    timezone = forms.ChoiceField(
        label="Time zone",
        choices=lambda: [(name, name) for name in timezone_names()],
        initial="UTC",
        required=False,
        help_text="The Agent is told the date and time in this zone.",
    )
    help_channel = forms.BooleanField(
        label="Help channel",
        required=False,
        widget=forms.CheckboxInput({"data-preset": json.dumps(HELP_CHANNEL)}),
        help_text="A preset for the choices below: a judge decides, chatter is skipped, people get three "
        "minutes to answer first, and a reply needs a source and your approval.",
    )

    class Meta:
        model = Deployment
        fields = [
            *("scene", "name", "agent", "enabled", "access_mode", "attention_policy", "response_instruction"),
            *("screen_chatter", "digest_size", "digest_seconds", "unprompted_per_hour", "debounce_seconds"),
            *("question_answerers", "on_unknown_delivery", "execution_mode", "execution_account", "timezone"),
            *HELP_FIELDS,
        ]
        field_classes = {"response_instruction": TextField, "helpers": LinesField}
        widgets = {
            "scene": forms.HiddenInput,
            "attention_policy": Cards(_POLICY_HINTS),
            "access_mode": Cards(ACCESS_HINTS),
            "response_instruction": Textarea(4),
            "helpers": Textarea(2),
        }
        labels = {
            "attention_policy": "In a group",
            "access_mode": "It answers",
            "response_instruction": "When should it answer?",
            "screen_chatter": "Skip the judge for plain chatter",
            "digest_size": "Messages in a batch",
            "digest_seconds": "Longest wait for a batch, in seconds",
            "unprompted_per_hour": "Unprompted replies an hour",
            "debounce_seconds": "Wait for a burst, in seconds",
            "question_answerers": "Who may answer its questions and approve its tools",
            "on_unknown_delivery": "If a reply may or may not have arrived",
            "execution_mode": "Runs as",
            "execution_account": "Account",
            **HELP_LABELS,
        }
        help_texts = {
            "response_instruction": INSTRUCTION_HELP,
            "enabled": "While this is off, work that has not started is held.",
            "screen_chatter": "Declines the likes of “thanks” by rule, which saves a call to the model.",
            "execution_mode": "Only an administrator may change this.",
        }

    def prepare(self) -> None:
        self.subject = self.row or Deployment(scene=self._chosen_scene())
        self.descriptor: ChannelDescriptor | None = (
            self.subject.provider.describe() if self.subject.provider_installed else None
        )
        self.settings: dict[str, ChannelField] = {}
        self.credentials: dict[str, ChannelField] = {}
        if self.descriptor:
            self._add_platform_fields(self.descriptor)
        self.fields["wait_for_people_seconds"].required = False
        self._fit_secret()
        self._fit_execution()
        self._fit_editing() if self.row else self._fit_adding()
        self.sections = self._sections()

    def _chosen_scene(self) -> str:
        scene = self.data.get("scene") or self.query.get("scene")
        return str(scene) if scene in platforms.choosable() else DEFAULT_SCENE

    def _add_platform_fields(self, descriptor: ChannelDescriptor) -> None:
        self.settings = {f"config_{spec.key}": spec for spec in descriptor.config_fields if not spec.derived}
        for name, spec in self.settings.items():
            self.fields[name] = platforms.setting_field(spec, self.subject.channel_config.get(spec.key))
        self.credentials = {
            f"credential_{spec.key}": spec for spec in descriptor.credential_fields if not spec.derived
        }
        for name, spec in self.credentials.items():
            self.fields[name] = platforms.credential_field(spec)
            if spec.key in self.subject.credentials:
                self.mark_stored(name, removable=not spec.required)

    def _fit_secret(self) -> None:
        if not (self.descriptor and self.subject.provider.uses_trigger_secret):
            del self.fields["secret"]
        elif self.row:
            self.mark_stored("secret")
        else:
            self.fields["secret"].widget.attrs["placeholder"] = "Leave empty to have one made."

    def _fit_execution(self) -> None:
        modes = self.descriptor.execution_modes if self.descriptor else ExecutionMode.values
        mode: Any = self.fields["execution_mode"]
        mode.choices = [choice for choice in ExecutionMode.choices if choice[0] in modes]
        if self.row is None and ExecutionMode.OWNER not in modes:
            self.initial["execution_mode"] = modes[0]
        if not self.actor.has_perm("deployments.change_execution_mode"):
            mode.disabled = self.fields["execution_account"].disabled = True

    def _fit_adding(self) -> None:
        agent: Any = self.fields["agent"]
        agent.queryset = Agent.objects.filter(archived=False).order_by("-created_at")
        agent.empty_label = None
        agent.help_text = "It cannot be changed later, as the history belongs to it."
        self.initial.update(scene=self.subject.scene, agent=self.query.get("agent__id__exact"))
        if "guided" in self.query and self.subject.scene != DEFAULT_SCENE:
            # Anyone can find a bot on a chat platform, and the guide's next step lets the first people in.
            self.initial["access_mode"] = AccessMode.RULES
        self.fields["name"].required = False
        self.fields["name"].widget.attrs["placeholder"] = "Leave empty to have one made."

    def _fit_editing(self) -> None:
        del self.fields["access_mode"]
        self.fields["scene"].disabled = self.fields["agent"].disabled = True

    def _sections(self) -> list[Section]:
        credentials = [name for each in self.credentials for name in (each, f"clear_{each}")]
        plain = [name for name, spec in self.settings.items() if spec.default is None]
        tuning = [name for name in self.settings if name not in plain]
        label = platforms.label_of(self.subject)
        return [
            Section("Deployment", ["name", "agent", "timezone", "enabled"]),
            Section(
                label, [*plain, *credentials], "Saving checks these with the platform." * bool(credentials)
            ),
            Section("More platform settings", [*tuning, "secret"], folded=True),
            Section("Who may talk to it", ["access_mode"]),
            Section(
                "When it speaks",
                [
                    "help_channel",
                    "attention_policy",
                    "response_instruction",
                    "screen_chatter",
                    "digest_size",
                    "digest_seconds",
                ],
                "Under all but the last choice, it answers direct messages, mentions and replies to it.",
            ),
            Section("People first", list(HELP_FIELDS)),
            Section(
                "Limits, delivery and account",
                [
                    *("unprompted_per_hour", "debounce_seconds", "question_answerers"),
                    *("on_unknown_delivery", "execution_mode", "execution_account"),
                ],
                folded=True,
            ),
        ]

    def clean_timezone(self) -> str:
        return str(self.cleaned_data["timezone"] or self.subject.timezone)

    def clean_scene(self) -> str:
        if self.cleaned_data["scene"] != self.subject.scene:
            raise ValidationError("No adapter for this platform is installed. Choose another.")
        return self.subject.scene

    def clean_wait_for_people_seconds(self) -> float:
        return self.cleaned_data["wait_for_people_seconds"] or 0

    def changes(self) -> dict[str, Any]:
        preset = HELP_CHANNEL if self.cleaned_data["help_channel"] else {}
        changes = super().changes() | preset | self.entered("secret")
        if (self.cleaned_data | preset)["attention_policy"] not in JUDGED_POLICIES:
            changes.pop("response_instruction", None)
        if self.row is None or set(self.settings) & set(self.changed_data):
            given = {spec.key: self.cleaned_data[name] for name, spec in self.settings.items()}
            merged = self.subject.channel_config | given
            changes["channel_config"] = {
                key: value for key, value in merged.items() if value not in (None, "")
            }
        if credentials := self._entered_credentials():
            changes["credentials"] = credentials
        return changes

    def _entered_credentials(self) -> dict[str, Any]:
        entered: dict[str, Any] = {}
        for name, spec in self.credentials.items():
            entered |= self.entered(name, key=spec.key)
        return entered

    def field_for(self, path: str, problem: str) -> str | None:
        """Find the form field that a problem is about.

        Adapters refuse their settings as a whole, but usually name the key at fault.
        """
        if path not in ("channel_config", "credentials"):
            return super().field_for(path, problem)
        words = re.findall(r"\w+", problem)
        candidates = self.credentials if path == "credentials" else self.settings
        named = [name for name, spec in candidates.items() if spec.key in words]
        if not named and path == "credentials":
            named = list(candidates)
        return named[0] if named else None
