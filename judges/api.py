import dataclasses
from typing import Any, cast
from uuid import UUID

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from astrabox.api.requests import StrictSerializer, validated
from astrabox.common import limits
from deployments.models import POLICY_NAMES, Deployment, ModelEndpoint
from inbox.messages.reasons import Reason
from judges.backtest import run_backtest
from judges.consult.model_checks import check_endpoint
from judges.rules.explain import explain

_MOST_BACKTESTED = 1000
_SHOWN_BY_A_BACKTEST = ("deployments.view_deployment", "inbox.view_message")


class ExplainSerializer(StrictSerializer):
    room = serializers.CharField(
        max_length=limits.KEY_CHARS, required=False, allow_null=True, allow_blank=True
    )
    sender = serializers.CharField(
        max_length=limits.KEY_CHARS, required=False, allow_null=True, allow_blank=True
    )
    topic = serializers.CharField(
        max_length=limits.KEY_CHARS, required=False, allow_null=True, allow_blank=True
    )
    text = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    direct = serializers.BooleanField(default=False)
    mention = serializers.BooleanField(default=False)


class StepSerializer(serializers.Serializer[Any]):
    step = serializers.CharField()
    result = serializers.CharField()


class ExplanationSerializer(serializers.Serializer[Any]):
    engage = serializers.BooleanField()
    reason_code = serializers.ChoiceField(Reason.values)
    reason = serializers.CharField()
    steps = StepSerializer(many=True)


class Explain(APIView):
    permission = "deployments.view_deployment"

    @extend_schema(request=ExplainSerializer, responses=ExplanationSerializer)
    def post(self, request: Request, deployment_id: UUID) -> Response:
        """What would happen to this message, and why. It is neither stored nor answered."""
        deployment = get_object_or_404(Deployment, pk=deployment_id)
        asked = validated(ExplainSerializer, request.data)
        explained = explain(deployment, **asked, actor=cast(User, request.user))
        return Response(ExplanationSerializer(explained).data)


class BacktestSerializer(StrictSerializer):
    rule = serializers.CharField(required=False, allow_blank=True)
    policy = serializers.ChoiceField(POLICY_NAMES, required=False)
    instruction = serializers.CharField(max_length=limits.INSTRUCTION_CHARS, required=False, allow_blank=True)
    screen = serializers.BooleanField(required=False)
    wait = serializers.FloatField(min_value=0, max_value=limits.WAIT_FOR_PEOPLE_SECONDS, required=False)
    require_sources = serializers.BooleanField(required=False)
    limit = serializers.IntegerField(min_value=1, max_value=_MOST_BACKTESTED, required=False)


class Backtest(APIView):
    permission = "inbox.run_message"

    @extend_schema(request=BacktestSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, deployment_id: UUID) -> Response:
        """What a draft would have done with the newest stored messages. The judge is really asked."""
        if not request.user.has_perms(_SHOWN_BY_A_BACKTEST):
            raise PermissionDenied(f"This needs the permissions {' and '.join(_SHOWN_BY_A_BACKTEST)}.")
        deployment = get_object_or_404(Deployment, pk=deployment_id)
        report = run_backtest(deployment, **validated(BacktestSerializer, request.data))
        return Response(dataclasses.asdict(report))


class CheckSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    ok = serializers.BooleanField()
    detail = serializers.CharField()


class ModelTestSerializer(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    checks = CheckSerializer(many=True)


class ModelTest(APIView):
    permission = "deployments.change_modelendpoint"

    @extend_schema(request=None, responses=ModelTestSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Try the model with the requests that Turns and the judge make."""
        checks = check_endpoint(get_object_or_404(ModelEndpoint, pk=id), actor=cast(User, request.user))
        return Response(ModelTestSerializer({"ok": all(each.ok for each in checks), "checks": checks}).data)


urlpatterns = [
    path("deployments/<uuid:deployment_id>/explain", Explain.as_view()),
    path("deployments/<uuid:deployment_id>/backtest", Backtest.as_view()),
    path("models/<int:id>/test", ModelTest.as_view()),
]
