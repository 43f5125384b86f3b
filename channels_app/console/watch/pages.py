"""What these pages share: who may open them, and how they answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect, JsonResponse
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme

from astrabox.common.utils.errors import APIError

View = Callable[..., HttpResponseBase]

READ = "inbox.view_message"
WRITE = "inbox.run_message"


class Request(HttpRequest):
    """A request that the admin site has authenticated."""

    user: User


def needs(*permissions: str) -> Callable[[View], View]:
    """Admit staff who hold every permission, and report a refusal that escapes the view."""

    def protect(view: View) -> View:
        @wraps(view)
        def checked(request: Request, **arguments: Any) -> HttpResponseBase:
            if not request.user.has_perms(permissions):
                raise PermissionDenied
            try:
                return view(request, **arguments)
            except APIError as error:
                return _refusal(request, error)

        return admin.site.admin_view(checked)

    return protect


def _refusal(request: Request, error: APIError) -> HttpResponse:
    if wants_fragment(request):
        return JsonResponse({"code": error.code, "message": error.message}, status=error.status_code)
    context = {"heading": "This page cannot be shown", "problem": error.message}
    return TemplateResponse(request, "console/error.html", context, status=error.status_code)


def page(request: Request, template: str, title: str, **context: Any) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": title, **context}
    return TemplateResponse(request, f"console/watch/{template}.html", context)


def fragment(request: Request, template: str, **context: Any) -> HttpResponse:
    """Part of a page, for its script to swap in."""
    return HttpResponse(render_to_string(f"console/watch/{template}.html", context, request))


def wants_fragment(request: Request) -> bool:
    return "x-fragment" in request.headers


def cleaned(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        problems = (
            f"{form[name].label}: {problem}" if name in form.fields else str(problem)
            for name, found in form.errors.items()
            for problem in found
        )
        raise APIError("INVALID_REQUEST", " ".join(problems))
    return form.cleaned_data


@contextmanager
def reporting(request: Request, success: str) -> Iterator[None]:
    """Show the action's success or refusal on the next page.

    For a script's request, let the refusal through.
    """
    if wants_fragment(request):
        yield
        return
    try:
        yield
    except APIError as error:
        messages.error(request, error.message)
    else:
        messages.success(request, success)


def back(request: Request, default: str) -> HttpResponse:
    """Redirect to the page whose button was pressed."""
    if wants_fragment(request):
        return HttpResponse(status=204)
    came_from = request.headers.get("referer", "")
    ours = url_has_allowed_host_and_scheme(came_from, request.get_host())
    return HttpResponseRedirect(came_from if ours else default)
