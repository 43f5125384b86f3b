"""Messages, Deliveries and connection health in the API."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from astrabox.api.requests import StrictSerializer, validated
from astrabox.api.routing import Resource
from channels_app.actions import approve_draft, dismiss_delivery, resend_delivery
from channels_app.models import Delivery
from channels_app.queries import cost_of, deliveries_of, votes_of, with_story
from channels_app.sources.health import health_of
from deployments.models import Deployment
from inbox.actions import mark_message
from inbox.models import Message
from judges.actions import answer_now


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    deployment_id = serializers.UUIDField()
    turn_id = serializers.IntegerField(allow_null=True)
    receipts = serializers.ListField(child=serializers.CharField())
    is_draft = serializers.BooleanField()
    next_attempt_at = serializers.DateTimeField(source="due_at", allow_null=True)

    class Meta:
        model = Delivery
        fields = [
            "id",
            "deployment_id",
            "turn_id",
            "kind",
            "part",
            "text",
            "state",
            "is_draft",
            "attempts",
            "error",
            "receipts",
            "possible_duplicate",
            "history",
            "next_attempt_at",
            "created_at",
            "delivered_at",
        ]


class CitationSerializer(serializers.Serializer[Any]):
    document = serializers.CharField()
    title = serializers.CharField(allow_blank=True)
    url = serializers.CharField(allow_blank=True)


class VotesSerializer(serializers.Serializer[Any]):
    up = serializers.IntegerField()
    down = serializers.IntegerField()


class MessageSerializer(serializers.ModelSerializer[Message]):
    conversation = serializers.CharField(source="conversation.key", allow_null=True)
    text = serializers.CharField()
    reply = serializers.CharField(source="turn.text", allow_null=True)
    citations = serializers.SerializerMethodField()
    votes = serializers.SerializerMethodField()
    session_id = serializers.IntegerField(source="turn.session_id", allow_null=True)
    turn_id = serializers.IntegerField(allow_null=True)
    answered_by_id = serializers.IntegerField(allow_null=True)
    input_tokens = serializers.IntegerField(source="turn.input_tokens", allow_null=True)
    output_tokens = serializers.IntegerField(source="turn.output_tokens", allow_null=True)
    cost = serializers.SerializerMethodField()
    deliveries = serializers.SerializerMethodField()

    class Meta:
        model = Message
        fields = [
            "id",
            "dedup_key",
            "conversation",
            "participant",
            "text",
            "outcome",
            "reason_code",
            "reason",
            "steps",
            "error",
            "reply",
            "waits_until",
            "answered_by_id",
            "citations",
            "votes",
            "session_id",
            "turn_id",
            "input_tokens",
            "output_tokens",
            "cost",
            "deliveries",
            "should_answer",
            "received_at",
            "recalled_at",
        ]

    @extend_schema_field(CitationSerializer(many=True))
    def get_citations(self, message: Message) -> Any:
        return (message.turn and message.turn.citations) or []

    @extend_schema_field(VotesSerializer)
    def get_votes(self, message: Message) -> Any:
        return votes_of(message)._asdict()

    def get_cost(self, message: Message) -> float | None:
        return cost_of(message)

    @extend_schema_field(DeliverySerializer(many=True))
    def get_deliveries(self, message: Message) -> Any:
        return DeliverySerializer(deliveries_of(message), many=True).data


class MarkSerializer(StrictSerializer):
    should_answer = serializers.BooleanField(allow_null=True)


class MessageFilter(filters.FilterSet):
    dedup_key = filters.CharFilter(strip=False)
    conversation = filters.CharFilter("conversation__key", strip=False)

    class Meta:
        model = Message
        fields = ["outcome", "reason_code", "participant"]


class Messages(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    queryset = with_story(Message.objects.all())
    serializer_class = MessageSerializer
    filterset_class = MessageFilter

    def get_queryset(self) -> QuerySet[Message]:
        deployment = get_object_or_404(Deployment.objects.only("id"), pk=self.kwargs["deployment_id"])
        return super().get_queryset().filter(deployment=deployment.pk)

    @extend_schema(request=None)
    @action(["POST"], detail=True, permission="inbox.run_message")
    def answer(self, request: Request, **_: str) -> Response:
        """Have the Agent answer a message that it passed over."""
        answer_now(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=MarkSerializer)
    @action(["POST"], detail=True, permission="inbox.mark_message")
    def mark(self, request: Request, **_: str) -> Response:
        """Record whether the Agent should have answered, for backtests."""
        mark_message(self.get_object(), **validated(MarkSerializer, request.data), actor=self.actor)
        return self.retrieve(request)


class ApproveSerializer(StrictSerializer):
    text = serializers.CharField(required=False, allow_null=True)


class DeliveryFilter(filters.FilterSet):
    deployment_id = filters.UUIDFilter()
    state = filters.ChoiceFilter(choices=Delivery.State.choices, method="in_state")

    def in_state(self, rows: QuerySet[Delivery], name: str, state: str) -> QuerySet[Delivery]:
        # The second condition lets the index of undelivered rows serve.
        return rows.filter(state=state, delivered_at__isnull=state != Delivery.State.DELIVERED)


class Deliveries(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    queryset = Delivery.objects.all()
    serializer_class = DeliverySerializer
    filterset_class = DeliveryFilter

    @extend_schema(request=None)
    @action(["POST"], detail=True, permission="channels_app.resend_delivery")
    def resend(self, request: Request, pk: str) -> Response:
        """Try a failed, held or waiting Delivery again now."""
        resend_delivery(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=ApproveSerializer)
    @action(["POST"], detail=True, permission="inbox.run_message")
    def approve(self, request: Request, pk: str) -> Response:
        """Send a draft, with `text` in place of the Agent's if it is given."""
        approve_draft(self.get_object(), **validated(ApproveSerializer, request.data), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["POST"], detail=True, permission="channels_app.resend_delivery")
    def dismiss(self, request: Request, pk: str) -> Response:
        """Close a draft, or a failed or held Delivery, without sending it."""
        dismiss_delivery(self.get_object(), actor=self.actor)
        return self.retrieve(request)


class HealthSerializer(serializers.Serializer[Any]):
    state = serializers.CharField()
    detail = serializers.CharField()
    last_received_at = serializers.DateTimeField(allow_null=True)


class ConnectionHealth(APIView):
    permission = "deployments.view_deployment"

    @extend_schema(responses=HealthSerializer)
    def get(self, request: Request, deployment_id: UUID) -> Response:
        """How the Deployment's source connection is doing."""
        return Response(HealthSerializer(health_of(get_object_or_404(Deployment, pk=deployment_id))).data)
