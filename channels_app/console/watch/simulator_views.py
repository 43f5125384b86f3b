"""Trying a message, or a new policy, without the Agent saying anything."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from heapq import nlargest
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
from judges.backtest import Line, run_backtest
from judges.backtest.drafts import draft_changes
from judges.backtest.exports.files import MOST_BYTES
from judges.backtest.history import stored_lines
from judges.backtest.pitch import pitch_for
from judges.backtest.questions import questions_in
from judges.backtest.report import ENOUGH_MARKS, Report, Row
from judges.backtest.samples import MOST_SAMPLES, Plan, check_can_write
from judges.rules.explain import explain

VIEW = "deployments.view_deployment"
BACKTEST = (VIEW, READ, WRITE)
"""A backtest shows messages and spends the judge's tokens."""

_MOST_MESSAGES = 1000
_RECENT_MESSAGES = 200
_ROWS_OF_AN_EXPORT = 50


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
    topic = forms.CharField(
        label="Topic or thread", required=False, max_length=limits.KEY_CHARS, help_text="Its ID, if any."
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
    answers = forms.IntegerField(
        label="Replies to write", required=False, min_value=0, max_value=MOST_SAMPLES
    )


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
    backtest = BacktestForm(initial={**current, "limit": _RECENT_MESSAGES, "answers": 0})
    rules = _rule_titles(deployment)
    choices = [("", "The Deployment's own settings"), *rules.items()]
    backtest.fields["rule"].widget = forms.Select(choices=choices)
    return {
        "has_rules": bool(rules),
        "rooms": rooms,
        "judged": " ".join(JUDGED_POLICIES),
        "trial": TrialForm(initial={"room": rooms[0].key if rooms else "general", "sender": "someone"}),
        "backtest": backtest,
        "most_bytes": MOST_BYTES,
    }


def _rule_titles(deployment: Deployment) -> dict[str, str]:
    stored = (row for row in rule_rows(deployment) if row.key.rule_in(deployment))
    return {row.key.path: f"The rule for “{row.title}”" for row in stored}


def backtest(
    form: dict[str, Any], export: list[Line] | None, progress: Callable[[str, int, int], None]
) -> tuple[dict[str, Any], Plan | None]:
    """Run the form's backtest. Returns the report's context, and any replies that wait to be written."""
    deployment, limit = form["deployment"], None if export else form["limit"]
    if form["answers"]:
        check_can_write(deployment)
    draft = {name: form[name] for name in PolicyForm.base_fields}
    report = run_backtest(**draft, transcript=export, limit=limit, on_progress=partial(progress, "Deciding"))
    context, plan = _report_context(deployment, report), None
    questions = questions_in(export or stored_lines(deployment, limit))
    if export:
        context["pitch"] = pitch_for(deployment, export, questions, partial(progress, "Searching"))
    if form["answers"]:
        plan = Plan(deployment, questions, form["answers"], sourced=report.require_sources)
        context["estimate"] = plan.estimate() if plan else ""
    return {**context, "wants_answers": bool(form["answers"])}, plan


def _report_context(deployment: Deployment, report: Report) -> dict[str, Any]:
    titles, is_stored = _rule_titles(deployment), all(row.old for row in report.rows)
    # A draft for one chat, or for DMs, is not meant to reach the others.
    overriding = report.overriding_rules if report.rule in ("", "default") else {}
    return {
        "deployment": deployment,
        "report": report,
        "rows": nlargest(_MOST_MESSAGES if is_stored else _ROWS_OF_AN_EXPORT, report.rows, key=_notability),
        "is_stored": is_stored,
        "tried_on": titles.get(report.rule),
        "overriding": [(rule, titles[rule], count) for rule, count in overriding.items() if rule in titles],
        "enough_marks": ENOUGH_MARKS,
    }


def _notability(row: Row) -> tuple[bool, datetime]:
    """Rank changes and errors first or, in an export, what would be answered. Then rank by time."""
    is_notable = row.changed if row.old else bool(row.new and row.new.engage)
    return is_notable or bool(row.error), row.sent_at


@needs(VIEW)
@require_POST
def try_message(request: Request) -> HttpResponse:
    explanation = explain(**cleaned(TrialForm(request.POST)), actor=request.user)
    return fragment(request, "explanation", explanation=explanation)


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
