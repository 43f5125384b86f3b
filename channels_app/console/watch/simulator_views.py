"""Trying a message, or a new policy, without the Agent saying anything."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from channels_app.console.setup.rules import rule_rows
from channels_app.console.watch.pages import READ, WRITE, Request, cleaned, fragment, needs, page, reporting
from deployments.access import JUDGED_POLICIES
from deployments.actions import save_deployment
from deployments.admin.fields import Textarea, TextField
from deployments.models import Deployment, Policy
from inbox.models import Channel
from judges.backtest.drafts import draft_changes
from judges.backtest.report import ENOUGH_MARKS, Report
from judges.rules.explain import explain

VIEW = "deployments.view_deployment"
BACKTEST = (VIEW, READ, WRITE)
"""A backtest shows messages and spends the judge's tokens."""

_MOST_MESSAGES = 1000
_RECENT_MESSAGES = 200


class DeploymentForm(forms.Form):
    deployment = forms.ModelChoiceField(
        Deployment.objects.order_by("name"),
        empty_label=None,
        error_messages={"invalid_choice": "There is no such Deployment."},
    )


class TrialForm(DeploymentForm):
    text = forms.CharField(label="Message", required=False, widget=Textarea())
    room = forms.CharField(
        label="Group",
        required=False,
        max_length=limits.KEY_CHARS,
        help_text="Its ID. Leave it empty for a direct message.",
        widget=forms.TextInput(attrs={"list": "recent-rooms"}),
    )
    sender = forms.CharField(required=False, max_length=limits.KEY_CHARS, help_text="Their ID.")
    mention = forms.BooleanField(required=False)


class PolicyForm(DeploymentForm):
    rule = forms.CharField(label="Try it on", required=False)
    policy = forms.ChoiceField(choices=Policy.choices)
    instruction = TextField(
        label="Instruction for the judge",
        required=False,
        max_length=limits.INSTRUCTION_CHARS,
        widget=Textarea(4),
    )

    wait = forms.FloatField(
        label="Wait for people, in seconds",
        required=False,
        min_value=0,
        max_value=limits.WAIT_FOR_PEOPLE_SECONDS,
    )
    require_sources = forms.BooleanField(required=False)

    def clean_wait(self) -> float:
        return self.cleaned_data["wait"] or 0

    def clean_instruction(self) -> str:
        return self.cleaned_data["instruction"] if self.cleaned_data.get("policy") in JUDGED_POLICIES else ""


class BacktestForm(PolicyForm):
    limit = forms.IntegerField(label="Recent messages", min_value=1, max_value=_MOST_MESSAGES)


class ApplyForm(PolicyForm):
    revision = forms.IntegerField()


@needs(VIEW)
def simulator(request: Request) -> HttpResponse:
    chooser = DeploymentForm(request.GET if "deployment" in request.GET else None)
    if chooser.is_bound:
        deployment = chooser.cleaned_data["deployment"] if chooser.is_valid() else None
    else:
        deployment = Deployment.objects.order_by("is_starter", "name").first()
    shown = _forms_for(deployment) if deployment else {}
    return page(
        request,
        "simulator",
        "Simulator",
        chooser=chooser,
        deployment=deployment,
        may_backtest=request.user.has_perms(BACKTEST),
        **shown,
    )


def _forms_for(deployment: Deployment) -> dict[str, Any]:
    recent = deployment.messages.order_by("-id").values_list("channel", flat=True)[:_RECENT_MESSAGES]
    rooms = list(Channel.objects.filter(pk__in=set(recent), kind=Channel.Kind.GROUP).order_by("-id"))
    current = {
        "policy": deployment.attention_policy,
        "instruction": deployment.response_instruction,
        "wait": f"{deployment.wait_for_people_seconds:g}",
        "require_sources": deployment.require_sources,
    }
    backtest = BacktestForm(initial={**current, "limit": _RECENT_MESSAGES})
    rules = _rule_titles(deployment)
    backtest.fields["rule"].widget = forms.Select(choices={"": "The Deployment's own settings", **rules})
    return {
        "has_rules": bool(rules),
        "rooms": rooms,
        "judged": " ".join(JUDGED_POLICIES),
        "trial": TrialForm(initial={"room": rooms[0].key if rooms else "general", "sender": "someone"}),
        "backtest": backtest,
    }


def _rule_titles(deployment: Deployment) -> dict[str, str]:
    stored = (row for row in rule_rows(deployment) if row.key.rule_in(deployment))
    return {row.key.path: f"The rule for “{row.title}”" for row in stored}


def report_context(deployment: Deployment, report: Report) -> dict[str, Any]:
    titles = _rule_titles(deployment)
    # A draft for one chat, or for DMs, is not meant to reach the others.
    overriding = report.overriding_rules if report.rule in ("", "default") else {}
    return {
        "deployment": deployment,
        "report": report,
        "rows": sorted(
            report.rows, key=lambda row: (row.changed or bool(row.error), row.sent_at), reverse=True
        ),
        "tried_on": titles.get(report.rule),
        "overriding": [(rule, titles[rule], count) for rule, count in overriding.items() if rule in titles],
        "enough_marks": ENOUGH_MARKS,
    }


@needs(VIEW)
@require_POST
def try_message(request: Request) -> HttpResponse:
    return fragment(request, "explanation", explanation=explain(**cleaned(TrialForm(request.POST))))


@needs("deployments.change_deployment")
@require_POST
def apply_policy(request: Request, deployment_id: UUID) -> HttpResponse:
    deployment = get_object_or_404(Deployment, pk=deployment_id)
    with reporting(request, "Applied. It decides from the next message on."):
        tried = cleaned(ApplyForm({**request.POST.dict(), "deployment": deployment.pk}))
        if tried["revision"] != deployment.revision:
            raise APIError(
                "CONFLICT", "The Deployment has been edited since this backtest. Run it again.", 409
            )
        draft = {name: tried[name] for name in PolicyForm.base_fields}
        save_deployment(deployment, draft_changes(**draft), actor=request.user)
    return redirect(f"{reverse('admin:console_simulator')}?deployment={deployment.pk}")
