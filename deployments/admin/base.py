"""Django's admin pages, with their writes handed to actions."""

from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.admin.utils import quote, unquote
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST
from unfold.admin import ModelAdmin

from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from deployments import actions
from deployments.admin.forms import RowForm

_NEW_SECRET = "new_secret_of"


def actor_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def badge(text: object, tone: str = "") -> SafeString:
    return format_html('<span class="ab-badge {}">{}</span>', tone, text)


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def confirmation(
    request: HttpRequest, question: str, consequence: str, *, button: str, back_url: str, problem: str = ""
) -> HttpResponse:
    """Ask before something that cannot be undone. The button posts `_confirmed` to the page's own address."""
    asked = {"consequence": consequence, "button": button, "back_url": back_url, "problem": problem}
    context = admin.site.each_context(request) | asked | {"title": question}
    return TemplateResponse(request, "console/confirm.html", context)


class ConsoleAdmin(ModelAdmin):
    """Replaces Django's add, change and delete views, which hold a transaction open around everything."""

    form: type[RowForm]
    actions = None
    list_per_page = 50
    list_before_template = "console/setup/purpose.html"
    page_template = "console/setup/edit.html"
    purpose = ""
    """A sentence above the list, for someone who has not met the term."""
    deletion_warning = "This cannot be undone."
    linked_by: tuple[str, ...] = ()
    """Fields that a link may filter the list by, besides those in `list_filter`."""

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only the filters that the page offers.

        Django allows any column, and `?password__startswith=` would spell out a hash.
        """
        offered = lookup.partition("__")[0] in (*self.list_filter, *self.linked_by)
        return offered and value == storable(value) and super().lookup_allowed(lookup, value, request)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        title = str(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title[0].upper() + title[1:]})

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        row = self.row_or_404(request, object_id) if object_id else None
        editable = self.has_change_permission(request, row) if row else self.has_add_permission(request)
        if not editable and (row is None or request.method == "POST"):
            raise PermissionDenied
        form = self.form(posted(request), instance=row, actor=actor_of(request), query=request.GET)
        if not editable:
            form.lock()
        if form.is_bound and (response := self.handle(request, form)):
            return response
        return self.form_page(request, form, editable=editable)

    def handle(self, request: HttpRequest, form: Any) -> HttpResponse | None:
        """Submit the form and redirect. Returns None when the form must be shown again with its errors."""
        saved = form.submit()
        if saved is None:
            return None
        messages.success(request, f"Saved “{saved}”.")
        return redirect(self.after_save(request, saved, created=form.row is None))

    def after_save(self, request: HttpRequest, row: Any, *, created: bool) -> str:
        return reverse("admin:console_setup") if "guided" in request.GET else self.url("changelist")

    def form_page(self, request: HttpRequest, form: Any, **context: Any) -> HttpResponse:
        title = str(form.row) if form.row else f"New {self.opts.verbose_name}"
        context |= self.form_context(request, form)
        return self.page(request, self.page_template, title, form.row, form=form, **context)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        return {}

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.row_or_404(request, object_id)
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        name, problem = self.name_of(row), None
        if request.method == "POST" and (problem := self._try_to_remove(request, row)) is None:
            messages.success(request, f"Deleted “{name}”.")
            return redirect(self.url("changelist"))
        return confirmation(
            request,
            f"Delete “{name}”?",
            self.consequence_of_deleting(row),
            button="Delete it",
            back_url=self.url("changelist"),
            problem=problem or "",
        )

    def consequence_of_deleting(self, row: Any) -> str:
        return self.deletion_warning

    def _try_to_remove(self, request: HttpRequest, row: Any) -> str | None:
        try:
            self.remove(row, actor_of(request))
        except APIError as error:
            return error.message
        return None

    def remove(self, row: Any, actor: User) -> None:
        actions.delete_configured(row, actor=actor)

    def name_of(self, row: Any) -> str:
        return str(row)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.row_or_404(request, object_id)
        query = urlencode({"target_type": str(self.opts.verbose_name), "target_id": row.pk})
        return redirect(f"{reverse('admin:deployments_auditentry_changelist')}?{query}")

    def row_or_404(self, request: HttpRequest, object_id: str, *, to_change: bool = False) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        row = self.get_object(request, storable(unquote(object_id)))
        if row is None:
            raise Http404
        if to_change and not self.has_change_permission(request, row):
            raise PermissionDenied
        return row

    def url(self, view: str, row: Any = None) -> str:
        name = f"admin:{self.opts.app_label}_{self.opts.model_name}_{view}"
        return reverse(name, args=[quote(str(row.pk))] if row else [])

    def route(self, name: str, view: Any) -> URLPattern:
        return path(
            f"<object_id>/{name}/",
            self.admin_site.admin_view(view),
            name=f"{self.opts.app_label}_{self.opts.model_name}_{name}",
        )

    def page(self, request: HttpRequest, template: str, title: str, row: Any, **context: Any) -> HttpResponse:
        request.current_app = self.admin_site.name
        shared = {"title": title, "opts": self.opts, "original": row, "back_url": self.url("changelist")}
        if row and self.has_delete_permission(request, row):
            shared["delete_url"] = self.url("delete", row)
        if row and actor_of(request).has_perm("deployments.view_auditentry"):
            shared["history_url"] = self.url("history", row)
        return TemplateResponse(request, template, self.admin_site.each_context(request) | shared | context)


class SecretBearerAdmin(ConsoleAdmin):
    """An admin for rows with a `secret`, which is shown once, on the page after it is made."""

    def rotate(self, row: Any, actor: User) -> None:
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        return [self.route("rotate", require_POST(self.rotate_view)), *super().get_urls()]

    def rotate_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row_or_404(request, object_id, to_change=True)
        try:
            self.rotate(row, actor_of(request))
        except APIError as error:
            messages.error(request, f"The secret is unchanged. {error.message}")
            return redirect(self.url("change", row))
        return redirect(self.reveal(request, row))

    def reveal(self, request: HttpRequest, row: Any) -> str:
        """Arrange to show the secret once, and return that page's URL.

        The session holds only the row's ID.
        """
        request.session[_NEW_SECRET] = str(row.pk)
        return self.url("change", row)

    def form_context(self, request: HttpRequest, form: Any) -> dict[str, Any]:
        if form.row is None or request.session.get(_NEW_SECRET) != str(form.row.pk):
            return {}
        del request.session[_NEW_SECRET]
        return {"new_secret": form.row.secret}
