"""Saved answers and gaps in the API."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from astrabox.api.requests import StrictSerializer
from deployments.api.views import EditableResource
from deployments.models import Agent, SavedAnswer
from inbox.feedback import actions
from inbox.feedback.gaps import gaps_of


class SavedAnswerSerializer(StrictSerializer, serializers.ModelSerializer[SavedAnswer]):
    dm_only = serializers.SerializerMethodField()

    class Meta:
        model = SavedAnswer
        fields = [
            "id",
            "question",
            "answer",
            "approved",
            "dm_only",
            "made_by",
            "author",
            "uses",
            "created_at",
        ]

    def get_dm_only(self, saved: SavedAnswer) -> bool:
        return saved.dm_channel is not None


class Answers(EditableResource):
    queryset = SavedAnswer.objects.select_related("agent")
    serializer_class = SavedAnswerSerializer
    filterset_fields = ["approved"]

    def get_queryset(self) -> QuerySet[SavedAnswer]:
        return super().get_queryset().filter(agent=self._agent())

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = SavedAnswer(agent=self._agent())
        self.perform_update(serializer)

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = actions.save_answer(
            serializer.instance, serializer.validated_data, actor=self.actor
        )

    def perform_destroy(self, instance: SavedAnswer) -> None:
        actions.delete_answer(instance, actor=self.actor)

    def _agent(self) -> Agent:
        return get_object_or_404(Agent, pk=self.kwargs["agent_id"])


class GapSerializer(serializers.Serializer[Any]):
    question = serializers.CharField()
    count = serializers.IntegerField()
    suggested_answer = serializers.CharField(allow_null=True)
    causes = serializers.DictField(child=serializers.IntegerField())
    message_id = serializers.IntegerField(source="asked.pk")
    last_asked_at = serializers.DateTimeField()


class GapsSerializer(serializers.Serializer[Any]):
    results = GapSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class Gaps(APIView):
    permission = "inbox.view_message"

    @extend_schema(responses=GapsSerializer)
    def get(self, request: Request, agent_id: UUID) -> Response:
        """The questions that the Agent's knowledge does not answer, most asked first, on one page."""
        found = gaps_of(get_object_or_404(Agent, pk=agent_id))
        return Response(GapsSerializer({"results": found, "next": None}).data)
