"""The routes that machines poll: `/healthz`, `/readyz` and `/metrics`."""

from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.response import SimpleTemplateResponse

from astrabox.db import health
from astrabox.signals import probing
from astrabox.work.runner import stopping

View = Callable[[HttpRequest], HttpResponse]


def alive(request: HttpRequest) -> HttpResponse:
    """Answer that the process is up. This touches no store, because a restart would not fix one."""
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    """Whether a message sent here would be stored.

    Redis and the workers are left out: without them a message is answered late, but with this
    process taken out of the load balancer it might be lost.
    """
    if problem := _why_not_ready():
        return JsonResponse({"status": "unavailable", "reason": problem}, status=503)
    return JsonResponse({"status": "ok"})


def _why_not_ready() -> str | None:
    if stopping.is_set():
        return "stopping"
    try:
        probing.send(None)
    except DatabaseError:
        return "database"
    except ImproperlyConfigured:
        return "encryption_key"
    return None if health.can_write() else "cannot_write"


def metrics(request: HttpRequest) -> HttpResponse:
    from astrabox.operations.metrics import Metrics  # It brings in DRF, which a start need not wait for.

    return Metrics.as_view()(request)


_ROUTES: dict[str, View] = {"/healthz": alive, "/readyz": ready, "/metrics": metrics}


def middleware(get_response: View) -> View:
    """Answer the probes' routes before the host check and the HTTPS redirect.

    Probes use plain HTTP and an internal address.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        view = _ROUTES.get(request.path_info)
        if view is None:
            return get_response(request)
        response = view(request)
        response["Cache-Control"] = "no-store"
        return response.render() if isinstance(response, SimpleTemplateResponse) else response

    return respond
