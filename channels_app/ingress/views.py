"""The routes that platforms call. They need no login: the adapter authenticates each request."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    ChannelCallbackContext,
    ChannelCallbackResponse,
    ChannelInbound,
    ChannelIngressReceipt,
)
from astrabox.seams.channel.callback import current_callback
from astrabox.work import aio
from channels_app.ingress.hooks import read_event
from channels_app.ingress.receive import ingest
from deployments import cache
from deployments.bindings import verifying_binding
from deployments.models import Deployment
from inbox.models import EventHook
from inbox.schedules import hooks


class AcknowledgementSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(["accepted", "duplicate", "ignored", "recalled", "linked"])
    id = serializers.IntegerField(allow_null=True)
    reason = serializers.CharField(required=False)


class _AlwaysJson(BaseContentNegotiation):
    """Ignores the `Accept` header, which is no reason to refuse a platform's message."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class _PlatformView(APIView):
    authentication_classes = ()
    permission_classes = ()
    content_negotiation_class = _AlwaysJson


class Trigger(_PlatformView):
    @extend_schema(request={"application/json": {"type": "object"}}, responses=AcknowledgementSerializer)
    def post(self, request: Request, deployment_id: UUID) -> Response:
        """Receive one event from the platform. A 200 means that it is stored."""
        deployment = _enabled(deployment_id)
        inbound = deployment.provider.verify_and_resolve(
            headers=_headers(request), raw_body=request.body, binding=verifying_binding(deployment)
        )
        receipt = ingest(deployment, inbound)
        answer = {
            "status": receipt.status,
            "id": receipt.id,
            **({"reason": receipt.reason} if receipt.reason else {}),
        }
        return Response({**answer, **storable(inbound.ack_extra or {})})


class HookTrigger(_PlatformView):
    @extend_schema(request={"application/json": {}}, responses=AcknowledgementSerializer)
    def post(self, request: Request, hook_id: UUID) -> Response:
        """Receive any JSON for an event hook. A 200 means that it is stored."""
        hook = EventHook.objects.filter(pk=hook_id, enabled=True).first()
        if hook is None:
            raise hooks.not_found()
        event = read_event(hook, _headers(request), request.body)
        deployment = cache.current().deployment(hook.deployment_id) or hook.deployment
        run, is_new = hooks.receive(deployment, hook, event)
        return Response({"status": "accepted" if is_new else "duplicate", "id": run.pk})


@extend_schema(exclude=True)
class Callback(_PlatformView):
    def forward(self, request: Request, deployment_id: UUID, path: str = "") -> HttpResponse:
        deployment = _enabled(deployment_id)
        if not deployment.provider.describe().callback_path:
            raise APIError("NOT_FOUND", f"{deployment.scene} has no callback. Use the trigger route.", 404)
        arguments = {
            "deployment_id": str(deployment.pk),
            "method": request.method,
            "path": path,
            "query": request.META.get("QUERY_STRING", ""),
            "headers": _headers(request),
            "raw_body": request.body,
        }
        answer = aio.run(_forward(deployment, arguments), timeout=settings.PLUGIN_TIMEOUT_SECONDS)
        response = HttpResponse(answer.body, status=answer.status_code, content_type="text/plain")
        for name, value in dict(answer.headers).items():
            response[name] = value
        # It shares the console's origin, and often echoes a challenge that anyone can choose.
        response["Content-Security-Policy"], response["X-Content-Type-Options"] = "sandbox", "nosniff"
        return response

    get = post = put = patch = delete = head = options = forward  # type: ignore[assignment]
    # Where the framework sends every other method.
    http_method_not_allowed = forward  # type: ignore[assignment]


async def _forward(deployment: Deployment, arguments: dict[str, Any]) -> ChannelCallbackResponse:
    async def store(inbound: ChannelInbound) -> ChannelIngressReceipt:
        return await aio.in_caller(ingest, deployment, inbound)

    current_callback.set(ChannelCallbackContext(verifying_binding(deployment), store))
    return await deployment.provider.forward_callback(**arguments)


def _enabled(deployment_id: UUID) -> Deployment:
    deployment = cache.current().deployment(deployment_id)
    if deployment is None or not deployment.enabled:
        raise APIError("NOT_FOUND", "There is no enabled Deployment with this ID.", 404)
    return deployment


def _headers(request: Request) -> Mapping[str, str]:
    return {name.lower(): value for name, value in request.headers.items()}
