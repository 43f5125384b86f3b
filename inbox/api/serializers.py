from typing import Any

from rest_framework import serializers

from astrabox.api.requests import StrictSerializer
from inbox.models import InboxState, OutputEvent, ReportState, Session


class InboxQuerySerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(InboxState.values, required=False, allow_blank=True)
    cursor = serializers.CharField(required=False, allow_blank=True)
    limit = serializers.IntegerField(min_value=1, required=False)


class InboxItemSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    source_event_id = serializers.IntegerField()
    state = serializers.ChoiceField(InboxState.values)
    kind = serializers.CharField()
    sender = serializers.CharField()
    summary = serializers.CharField()
    created_at = serializers.DateTimeField()
    source_available = serializers.BooleanField()
    channel_id = serializers.IntegerField(allow_null=True)
    message_id = serializers.IntegerField(allow_null=True)
    assignment_id = serializers.IntegerField(allow_null=True)
    assignment_session_id = serializers.IntegerField(allow_null=True)
    report_state = serializers.ChoiceField(ReportState.values, allow_null=True)
    turn_id = serializers.IntegerField(allow_null=True)
    observed_at = serializers.DateTimeField(allow_null=True)
    ignored_at = serializers.DateTimeField(allow_null=True)
    ignored_by_session_id = serializers.IntegerField(allow_null=True)


class InboxPageSerializer(serializers.Serializer[Any]):
    results = InboxItemSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class AdmissionSerializer(InboxItemSerializer):
    error = serializers.CharField(help_text="Why its Turn failed.")
    tools = serializers.ListField(
        child=serializers.DictField(), help_text="The tools that its Turn had started."
    )


class RepairSerializer(StrictSerializer):
    action = serializers.ChoiceField(["retry", "dismiss"])


class SessionSerializer(serializers.ModelSerializer[Session]):
    deployment_id = serializers.UUIDField()
    agent_id = serializers.UUIDField(source="deployment.agent_id")
    channel_id = serializers.IntegerField(allow_null=True)
    conversation = serializers.CharField(source="conversation.key", allow_null=True)
    account_id = serializers.IntegerField(allow_null=True)
    account = serializers.CharField(source="account.username", allow_null=True)
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()

    class Meta:
        model = Session
        fields = [
            "id",
            "deployment_id",
            "agent_id",
            "channel_id",
            "conversation",
            "account_id",
            "account",
            "is_assignment",
            "input_tokens",
            "output_tokens",
            "created_at",
        ]


class OutputQuerySerializer(serializers.Serializer[Any]):
    after = serializers.IntegerField(
        min_value=0, max_value=2**63 - 1, default=0, help_text="A `seq` already read."
    )


class OutputEventSerializer(serializers.ModelSerializer[OutputEvent]):
    seq = serializers.IntegerField(source="id")
    turn_id = serializers.IntegerField()

    class Meta:
        model = OutputEvent
        fields = ["seq", "type", "turn_id", "response_id", "text", "data", "created_at"]


class WakeSerializer(StrictSerializer):
    text = serializers.CharField()
    conversation = serializers.CharField(
        default="", allow_blank=True, help_text="The key of the one conversation to answer in."
    )
