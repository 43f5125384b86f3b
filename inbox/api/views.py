from typing import Any
from uuid import UUID

from django.db.models import BigIntegerField, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from astrabox.api.pagination import page_size
from astrabox.api.requests import validated
from astrabox.api.routing import Resource
from astrabox.common.limits import KEY_CHARS
from astrabox.common.payloads import invalid, storable
from deployments.models import Agent
from inbox import actions, queries
from inbox.api import serializers
from inbox.models import Admission, Session, Turn
from inbox.turns import deferred


class Inbox(APIView):
    permission = "inbox.view_admission"

    @extend_schema(parameters=[serializers.InboxQuerySerializer], responses=serializers.InboxPageSerializer)
    def get(self, request: Request, agent_id: UUID) -> Response:
        """The Agent's Bot Inbox, newest first. Reading it changes nothing."""
        agent = get_object_or_404(Agent, pk=agent_id)
        query = validated(serializers.InboxQuerySerializer, request.query_params)
        page = queries.inbox_page(
            agent, state=query.get("state"), cursor=query.get("cursor"), limit=page_size(request)
        )
        following = page.next_cursor and replace_query_param(
            request.build_absolute_uri(), "cursor", page.next_cursor
        )
        return Response(serializers.InboxPageSerializer({"results": page.items, "next": following}).data)


class Admissions(Resource):
    queryset = Admission.objects.filter(listed=True)
    serializer_class = serializers.AdmissionSerializer

    def retrieve(self, request: Request, pk: str) -> Response:
        """One Inbox item, with the tools that a retry might run again."""
        return Response(_admission_data(self.get_object()))

    @extend_schema(request=serializers.RepairSerializer)
    @action(["POST"], detail=True, permission="inbox.repair_admission")
    def repair(self, request: Request, pk: str) -> Response:
        """Retry or dismiss an item that needs repair."""
        admission = self.get_object()
        retry = validated(serializers.RepairSerializer, request.data)["action"] == "retry"
        (actions.retry_admission if retry else actions.dismiss_admission)(admission, actor=self.actor)
        return Response(_admission_data(admission))


def _admission_data(admission: Admission) -> Any:
    extra = {
        "tools": actions.tools_started(admission),
        "error": admission.turn.error if admission.turn else "",
    }
    return serializers.AdmissionSerializer({**vars(queries.item_of(admission)), **extra}).data


class SessionFilter(filters.FilterSet):
    deployment_id = filters.UUIDFilter()
    agent_id = filters.UUIDFilter("deployment__agent")
    conversation = filters.CharFilter("conversation__key")


def _total(field: str) -> Coalesce:
    turns = Turn.objects.filter(session=OuterRef("pk")).values("session")
    total = Subquery(turns.annotate(total=Sum(field)).values("total"))
    return Coalesce(total, 0, output_field=BigIntegerField())


class Sessions(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    queryset = Session.objects.select_related("deployment", "conversation", "account")
    serializer_class = serializers.SessionSerializer
    filterset_class = SessionFilter

    def get_queryset(self) -> QuerySet[Session]:
        sessions = super().get_queryset()
        if self.action not in ("list", "retrieve"):
            return sessions
        return sessions.annotate(input_tokens=_total("input_tokens"), output_tokens=_total("output_tokens"))

    @extend_schema(
        parameters=[serializers.OutputQuerySerializer],
        responses=serializers.OutputEventSerializer(many=True),
        filters=False,
    )
    @action(["GET"], detail=True, ordering="id")
    def output(self, request: Request, pk: str) -> Response:
        """The output log from a position, oldest first."""
        after = validated(serializers.OutputQuerySerializer, request.query_params)["after"]
        events = self.paginate_queryset(self.get_object().output.filter(pk__gt=after))
        return self.get_paginated_response(serializers.OutputEventSerializer(events, many=True).data)

    @extend_schema(
        request=serializers.WakeSerializer,
        parameters=[OpenApiParameter("Idempotency-Key", location=OpenApiParameter.HEADER)],
        responses={202: serializers.AdmissionSerializer},
    )
    @action(["POST"], detail=True, permission="inbox.wake_session")
    def wake(self, request: Request, pk: str) -> Response:
        """Start a Turn with no inbound message. Without `conversation`, the reply goes to all of them."""
        session = self.get_object()
        asked = validated(serializers.WakeSerializer, request.data)
        key = storable(request.headers.get("idempotency-key", ""))
        if len(key) > KEY_CHARS:
            raise invalid({"Idempotency-Key": [f"It may have at most {KEY_CHARS} characters."]})
        admission = actions.wake_session(session, **asked, key=key, actor=self.actor)
        return Response(_admission_data(admission), status=202)


class TurnResult(APIView):
    """Takes a runtime's posts about a Turn. The token in the address is the only credential."""

    authentication_classes = ()
    permission_classes = ()

    @extend_schema(request=deferred.Posted, responses={204: None})
    def post(self, request: Request, token: str) -> Response:
        """Progress, a question or the result of a Turn that an `http` agent accepted with 202."""
        turn = deferred.turn_of(token)  # Before the body is parsed, as files can make it large.
        deferred.post(turn, dict(request.data))
        return Response(status=204)
