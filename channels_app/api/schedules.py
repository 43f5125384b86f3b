"""The routes of schedules and event hooks, and of their runs."""

from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from astrabox.api.requests import StrictSerializer
from astrabox.api.routing import Resource
from astrabox.common import limits
from channels_app.runs import RunOutcome, reports_of, with_turns
from deployments.api.serializers import SecretBearer
from deployments.api.views import ConfiguredResource
from deployments.models import Deployment, Role
from inbox.models import EventHook, Schedule
from inbox.schedules import actions

_SHARED = ["id", "name", "deployment_id", "room", "enabled", "created_at"]


class _LocalTime(serializers.DateTimeField):
    """Leaves a time with no offset as it is, to be read in the schedule's own zone."""

    def enforce_timezone(self, value: datetime) -> datetime:
        return super().enforce_timezone(value) if value.tzinfo else value


class _OptionalText(serializers.CharField):
    """Takes null for the empty text, which is how a script unsets one of two alternatives."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length=max_length, required=False, allow_blank=True, allow_null=True)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        return super().run_validation(data) or ""


class _PosterSerializer(StrictSerializer):
    deployment_id = serializers.PrimaryKeyRelatedField(
        source="deployment", queryset=Deployment.objects.all(), pk_field=serializers.UUIDField()
    )
    created_at = serializers.DateTimeField(read_only=True)


class ScheduleSerializer(_PosterSerializer, serializers.ModelSerializer[Schedule]):
    instruction = _OptionalText(limits.INSTRUCTION_CHARS)
    text = _OptionalText(limits.REPLY_CHARS)
    at = _LocalTime(required=False, allow_null=True)
    cron = _OptionalText(200)
    timezone = _OptionalText(64)
    next_at = serializers.DateTimeField(source="due_at", read_only=True, allow_null=True)
    message_id = serializers.IntegerField(
        read_only=True, allow_null=True, help_text="For a reminder, the message that asked for it."
    )

    class Meta:
        model = Schedule
        fields = [*_SHARED, "instruction", "text", "at", "cron", "timezone", "next_at", "message_id"]


class EventHookSerializer(_PosterSerializer, SecretBearer, serializers.ModelSerializer[EventHook]):
    role = serializers.SlugRelatedField("name", queryset=Role.objects.all(), required=False, allow_null=True)
    url = serializers.SerializerMethodField()

    class Meta:
        model = EventHook
        fields = [*_SHARED, "instruction", "verification", "role", "url", "secret"]

    def get_url(self, hook: EventHook) -> str:
        return actions.url_of(hook)


class RunSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="run.pk")
    cause = serializers.CharField(source="run.cause")
    outcome = serializers.CharField(help_text=f"One of {', '.join(RunOutcome.values)}.")
    reason = serializers.CharField()
    skip_code = serializers.CharField(source="run.skip_code")
    turn_id = serializers.IntegerField(source="turn.pk", allow_null=True)
    delivery_ids = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField(source="run.created_at")

    def get_delivery_ids(self, report: Any) -> list[int]:
        return [delivery.pk for delivery in report.deliveries]


class _Posters(ConfiguredResource):
    filterset_fields = ["deployment_id", "room", "enabled"]

    def perform_destroy(self, instance: Any) -> None:
        actions.delete(instance, actor=self.actor)

    def _runs(self) -> Response:
        page = self.paginate_queryset(with_turns(self.get_object().runs.all()))
        return self.get_paginated_response(RunSerializer(reports_of(page or ()), many=True).data)


class Schedules(_Posters):
    queryset = Schedule.objects.all()
    serializer_class = ScheduleSerializer
    lookup_value_regex = Resource.lookup_value_regex
    save = staticmethod(actions.save_schedule)

    @extend_schema(request=None, responses={202: RunSerializer})
    @action(["POST"], detail=True, permission="inbox.change_schedule")
    def run(self, request: Request, pk: str) -> Response:
        """Run it once, now. Its next time stays as it is."""
        run = actions.run_now(self.get_object(), actor=self.actor)
        return Response(RunSerializer(reports_of([run])[0]).data, status=202)

    @extend_schema(responses=RunSerializer(many=True), filters=False)
    @action(["GET"], detail=True, ordering="-id", permission="inbox.view_run")
    def runs(self, request: Request, pk: str) -> Response:
        """Its runs, newest first, each with what became of it."""
        return self._runs()


class EventHooks(_Posters):
    queryset = EventHook.objects.select_related("role")
    serializer_class = EventHookSerializer
    save = staticmethod(actions.save_hook)

    @extend_schema(responses=RunSerializer(many=True), filters=False)
    @action(["GET"], detail=True, ordering="-id", permission="inbox.view_run")
    def events(self, request: Request, pk: str) -> Response:
        """The events that it received, newest first, each with what became of it."""
        return self._runs()
