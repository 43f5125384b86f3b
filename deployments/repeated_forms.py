"""Acting once on a form that arrives twice, as it does after a double click without scripts.

Each drawing of a page has a CSRF token of its own, so equal requests come from one form on one page.
"""

import json
from collections.abc import Callable
from time import sleep
from typing import Any

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.crypto import salted_hmac

from astrabox.db.locks import release_connection
from astrabox.work.leases import after
from deployments.models import SentForm

_REMEMBERED_SECONDS = 30
_POLL_SECONDS = 0.1
_TOKEN = "csrfmiddlewaretoken"


class ActOnceMiddleware:
    """Sends a repeat to the page that the first request led to. A form that was shown again is forgotten.

    It stands before the session's middleware, so the first one's notes are stored before a repeat moves on.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self._get_response(request)
        if digest := vars(request).get("sent_form"):
            sent = SentForm.objects.filter(digest=digest)
            if isinstance(response, HttpResponseRedirect):
                sent.update(led_to=response.url)
            else:
                sent.delete()
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponseBase | None:
        if not _is_console_form(request):
            return None
        digest = _digest(request)
        while True:  # A first request that never ends is forgotten in time.
            SentForm.objects.filter(created_at__lt=after(-_REMEMBERED_SECONDS)).delete()
            sent, is_first = SentForm.objects.get_or_create(digest=digest)
            if is_first:
                vars(request)["sent_form"] = digest
                return None
            if sent.led_to:
                return HttpResponseRedirect(sent.led_to)
            release_connection()
            sleep(_POLL_SECONDS)


def _is_console_form(request: HttpRequest) -> bool:
    """Whether a logged-in browser is submitting a console form.

    A script's request is left alone: its page stays, and may well send the same words again.
    """
    in_console = request.resolver_match is not None and request.resolver_match.app_name == "admin"
    by_browser = request.method == "POST" and "x-fragment" not in request.headers
    return in_console and by_browser and request.user.is_authenticated and _TOKEN in request.POST


def _digest(request: HttpRequest) -> str:
    files = [(file.name, file.size) for _, each in request.FILES.lists() for file in each]
    sent = [request.user.pk, request.get_full_path(), list(request.POST.lists()), files]
    return salted_hmac("sent form", json.dumps(sent), algorithm="sha256").hexdigest()
