"""A Deployment's pages: its settings, who may talk to it, and each chat's rule."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.views.decorators.http import require_POST

from astrabox.common.utils.errors import APIError
from channels_app.console.setup import platforms, waiting
from channels_app.console.setup.access_forms import AccessForm, RuleForm
from channels_app.console.setup.deployment_form import DeploymentForm
from channels_app.console.setup.rules import TIER_TITLES, RuleKey, rule_rows, save_access
from channels_app.console.setup.status import StatusAdmin, connection_status
from channels_app.sources.health import health_of
from deployments import actions, bindings
from deployments.admin.base import SecretBearerAdmin, actor_of, confirmation, posted
from deployments.models import AccessMode, Deployment, Policy

_SHORT_POLICIES = {
    Policy.ALL: "To every message",
    Policy.PROACTIVE: "When the judge says",
    Policy.PARTICIPATED: "When the judge says, in its topics",
    Policy.DIGEST: "In batches",
    Policy.MENTIONS: "When addressed",
    Policy.SILENT: "When addressed, without context",
    Policy.NEVER: "Never",
}


@admin.register(Deployment)
class DeploymentAdmin(StatusAdmin, SecretBearerAdmin):
    purpose = "A Deployment is one Agent on one platform account, with its rules for whom to answer and when."
    form = DeploymentForm
    page_template = "console/setup/deployment.html"
    list_display = ["name", "agent", "platform", "speaks", "open_to"]
    list_select_related = ["agent__owner", "agent__model", "execution_account", "source"]
    list_filter = ["enabled", "agent"]
    search_fields = ["name", "agent__name"]
    ordering = ["name"]
    deletion_warning = (
        "Its messages, Sessions, deliveries, schedules, reminders and event hooks are deleted with it. "
        "To keep them, disable it."
    )

    def platform(self, deployment: Deployment) -> str:
        return platforms.label_of(deployment)

    def speaks(self, deployment: Deployment) -> str:
        return _SHORT_POLICIES[Policy(deployment.attention_policy)]

    def open_to(self, deployment: Deployment) -> str:
        if deployment.access_mode == AccessMode.RULES:
            return "Those in its rules"
        return "Allowed senders" if deployment.allowed_participants else "Anyone"

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("access", self.access_view),
            self.route("rule", self.rule_view),
            self.route("allow", require_POST(self.allow_view)),
            self.route("check", require_POST(self.check_view)),
            *super().get_urls(),
        ]

    def form_context(self, request: HttpRequest, form: DeploymentForm) -> dict[str, Any]:
        context = super().form_context(request, form)
        if form.descriptor:
            context["aids"] = platforms.setup_aids(form.subject.provider, form.row)
        if form.row is None:
            return context | {"platforms": platforms.choosable()}
        specs = form.descriptor.config_fields if form.descriptor else ()
        return context | {
            "connection": connection_status(form.row),
            "source": health_of(form.row),
            "derived": [
                (spec.label, form.row.channel_config.get(spec.key)) for spec in specs if spec.derived
            ],
            "trigger_url": platforms.takes_requests(form.row) and bindings.trigger_url(form.row),
            "callback_url": bindings.callback_url(form.row),
            "rotatable": _needs_our_secret(form.row),
        }

    def after_save(self, request: HttpRequest, row: Deployment, *, created: bool) -> str:
        if created and _needs_our_secret(row):
            return self.reveal(request, row)
        if created and row.access_mode == AccessMode.RULES:
            return self.url("access", row)
        return reverse("admin:console_setup") if "guided" in request.GET else self.url("change", row)

    def rotate(self, row: Deployment, actor: User) -> None:
        actions.rotate_secret(row, actor=actor)

    def check_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        deployment = self.row_or_404(request, object_id, to_change=True)
        problems = platforms.problems_at_platform(deployment)
        for problem in problems:
            messages.warning(request, problem)
        if not problems:
            messages.success(request, "The platform reports nothing wrong.")
        return redirect(self.url("change", deployment))

    def access_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        deployment = self.row_or_404(request, object_id, to_change=request.method == "POST")
        form = AccessForm(posted(request), instance=deployment, actor=actor_of(request))
        if form.is_bound and form.submit():
            messages.success(request, "Saved who may talk.")
            return redirect(self.url("access", deployment))
        may_read = actor_of(request).has_perm("inbox.view_message")
        lists = {
            "waiting": waiting.waiting_at(deployment) if may_read else [],
            "rules": rule_rows(deployment),
        }
        return self._subpage(request, "access", form, **lists)

    def rule_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        deployment = self.row_or_404(request, object_id, to_change=request.method == "POST")
        key = _rule_key(request)
        if key and ("remove" in request.GET or "_remove" in request.POST):
            return self._remove_rule(request, deployment, key)
        form = RuleForm(posted(request), deployment=deployment, key=key, actor=actor_of(request))
        if form.is_bound and form.submit():
            messages.success(request, "Saved the rule.")
            return redirect(self.url("access", deployment))
        heading = TIER_TITLES.get(key.tier, key.chat) if key else "A rule for one chat"
        return self._subpage(request, "rule", form, heading=heading, back_url=self.url("access", deployment))

    def _remove_rule(self, request: HttpRequest, deployment: Deployment, key: RuleKey) -> HttpResponse:
        if request.method == "POST":
            without = key.replaced_in(deployment, None)
            return self._apply(request, deployment, "Removed the rule.", save_access, without)
        return confirmation(
            request,
            f"Remove the rule for “{TIER_TITLES.get(key.tier, key.chat)}”?",
            "Its role, members and policy are lost, and inherited ones apply. If the Deployment answers "
            "only those in its rules, a group that is left without a role is no longer served.",
            button="Remove the rule",
            back_url=self.url("access", deployment),
        )

    def allow_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        deployment = self.row_or_404(request, object_id, to_change=True)
        number = request.POST.get("message", "")
        if not number.isdecimal():
            raise Http404
        message = get_object_or_404(deployment.messages, pk=number[:20])
        change = waiting.make_owner if "_owner" in request.POST and message.participant else waiting.allow
        done = "Allowed. Their next message will be heard, unless they are still listed for another reason."
        return self._apply(request, deployment, done, change, message)

    def _apply(
        self, request: HttpRequest, row: Deployment, done: str, change: Any, given: Any
    ) -> HttpResponse:
        try:
            change(row, given, actor=actor_of(request))
        except APIError as error:
            messages.error(request, error.message)
        else:
            messages.success(request, done)
        return redirect(self.url("access", row))

    def _subpage(self, request: HttpRequest, name: str, form: Any, **context: Any) -> HttpResponse:
        editable = self.has_change_permission(request, form.row)
        if not editable:
            form.lock()
        context |= {"form": form, "editable": editable, "delete_url": None}
        return self.page(request, f"console/setup/{name}.html", form.row.name, form.row, **context)


def _needs_our_secret(row: Deployment) -> bool:
    return platforms.takes_requests(row) and row.provider.uses_trigger_secret and row.secret_generated


def _rule_key(request: HttpRequest) -> RuleKey | None:
    if request.GET.get("tier") in TIER_TITLES:
        return RuleKey(request.GET["tier"])
    return RuleKey("chats", request.GET["chat"]) if request.GET.get("chat") else None
