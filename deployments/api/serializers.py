"""The shapes of configuration in the API. The rules for saving it are in `deployments.actions`."""

from typing import Any

from django.contrib.auth.models import User
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from astrabox.api.requests import StrictSerializer
from astrabox.common import limits
from deployments import bindings
from deployments.models import POLICY_NAMES, AccountLink, Agent, Deployment, McpServer, ModelEndpoint, Role


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}]})
class UserField(serializers.RelatedField[User, Any, int]):
    """A user, given by ID or by username and shown by ID."""

    queryset = User.objects.all()

    def to_internal_value(self, data: Any) -> User:
        user = User.objects.filter(username=data).first() if isinstance(data, str) else None
        if user is None and str(data).isdecimal() and len(str(data)) < 10:
            user = User.objects.filter(pk=int(data)).first()
        if user is None:
            raise serializers.ValidationError("There is no user with this ID or username.")
        return user

    def to_representation(self, value: Any) -> int:
        return value.pk

    def use_pk_only_optimization(self) -> bool:
        return True


class NameList(serializers.ListField):
    child = serializers.CharField(max_length=limits.KEY_CHARS, trim_whitespace=False)


class SecretPairs(serializers.DictField):
    """Secret texts by name. A request replaces all of them, and no answer shows them."""

    child = serializers.CharField(allow_blank=True, max_length=10_000)

    def __init__(self) -> None:
        super().__init__(required=False, write_only=True)


class SecretBearer(StrictSerializer):
    """Shows `secret` only in the answer to the request that made it."""

    secret = serializers.CharField(required=False, max_length=limits.KEY_CHARS)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        if not self.context.get("show_secret"):
            del data["secret"]
        return data


def _model_id() -> "serializers.PrimaryKeyRelatedField[ModelEndpoint]":
    return serializers.PrimaryKeyRelatedField(
        queryset=ModelEndpoint.objects.all(),
        pk_field=serializers.IntegerField(),
        required=False,
        allow_null=True,
    )


class ModelEndpointSerializer(StrictSerializer, serializers.ModelSerializer[ModelEndpoint]):
    api_key = serializers.CharField(required=False, allow_blank=True, write_only=True, max_length=10_000)
    key_configured = serializers.SerializerMethodField()
    # Declared, so that a second default replaces the first and is not refused as a duplicate.
    is_default = serializers.BooleanField(required=False)
    fallback = _model_id()

    class Meta:
        model = ModelEndpoint
        fields = [
            *("id", "name", "provider", "model_name", "base_url", "api_key", "key_configured"),
            *("context_window", "max_output_tokens", "is_default", "fallback"),
            *("input_price", "output_price", "created_at"),
        ]

    def get_key_configured(self, endpoint: ModelEndpoint) -> bool:
        return bool(endpoint.api_key)


class AgentSerializer(SecretBearer, serializers.ModelSerializer[Agent]):
    team = serializers.CharField(max_length=100, required=False, allow_null=True, allow_blank=True)
    runtime_config = serializers.DictField(required=False)
    headers = SecretPairs()
    headers_configured = serializers.SerializerMethodField()
    model = _model_id()
    tools = NameList(
        required=False, help_text="Any of remind, remember and forget, and plugin and MCP tools, by name."
    )
    knowledge = serializers.ListField(child=serializers.IntegerField(), required=False)
    owner = UserField(required=False, allow_null=True)

    class Meta:
        model = Agent
        fields = [
            "id",
            "name",
            "instructions",
            "notes",
            "knows_manual",
            "knowledge",
            "min_confidence",
            "runtime",
            "runtime_config",
            "headers",
            "headers_configured",
            "secret",
            "model",
            "tools",
            "team",
            "owner",
            "archived",
            "max_concurrent_turns",
            "daily_token_budget",
            "monthly_budget",
            "created_at",
        ]

    def get_headers_configured(self, agent: Agent) -> bool:
        return bool(agent.headers)


class RoleSerializer(StrictSerializer, serializers.ModelSerializer[Role]):
    tools = NameList(required=False)
    approve = NameList(required=False)
    contexts = NameList(required=False)
    channels = NameList(required=False)
    knowledge = serializers.ListField(child=serializers.IntegerField(), required=False, allow_null=True)

    class Meta:
        model = Role
        fields = [
            *("id", "name", "instructions", "tools", "approve", "contexts", "channels", "knowledge"),
            "created_at",
        ]


class McpServerSerializer(StrictSerializer, serializers.ModelSerializer[McpServer]):
    command = NameList(required=False)
    secrets = SecretPairs()
    secrets_configured = serializers.SerializerMethodField()

    class Meta:
        model = McpServer
        fields = [
            *("id", "name", "transport", "url", "command", "secrets", "secrets_configured"),
            *("needs_approval", "timeout_seconds", "created_at"),
        ]

    def get_secrets_configured(self, server: McpServer) -> bool:
        return bool(server.secrets)


class SearchSerializer(StrictSerializer):
    question = serializers.CharField()
    history = serializers.ListField(child=serializers.CharField(allow_blank=True), default=list)
    role = serializers.SlugRelatedField("name", queryset=Role.objects.all(), default=None, allow_null=True)


class HitSerializer(serializers.Serializer[Any]):
    document = serializers.CharField()
    title = serializers.CharField()
    url = serializers.CharField()
    headings = serializers.ListField(child=serializers.CharField())
    text = serializers.CharField()
    score = serializers.FloatField()


class FoundSerializer(serializers.Serializer[Any]):
    answerable = serializers.BooleanField()
    confidence = serializers.FloatField()
    by_meaning = serializers.BooleanField()
    results = HitSerializer(source="hits", many=True)


class DeploymentSerializer(SecretBearer, serializers.ModelSerializer[Deployment]):
    name = serializers.CharField(max_length=100, required=False)
    agent_id = serializers.PrimaryKeyRelatedField(
        source="agent", queryset=Agent.objects.all(), pk_field=serializers.UUIDField()
    )
    attention_policy = serializers.ChoiceField(POLICY_NAMES, required=False)
    response_instruction = serializers.CharField(
        max_length=limits.INSTRUCTION_CHARS, required=False, allow_blank=True, allow_null=True
    )
    chat_policy = serializers.CharField(max_length=100, required=False, allow_blank=True, allow_null=True)
    allowed_participants = NameList(required=False, allow_null=True)
    helpers = NameList(required=False, allow_null=True)
    access = serializers.DictField(required=False, allow_null=True)
    channel_config = serializers.DictField(required=False)
    credentials = serializers.DictField(required=False, write_only=True)
    credentials_configured = serializers.SerializerMethodField()
    execution_account = UserField(required=False, allow_null=True)
    trigger_url = serializers.SerializerMethodField()
    callback_url = serializers.SerializerMethodField()

    class Meta:
        model = Deployment
        exclude = ["agent", "secret_generated", "is_starter"]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Replace a null with the field's empty value, where it has one."""
        for name in ("response_instruction", "chat_policy", "allowed_participants", "helpers", "access"):
            if name in attrs and attrs[name] is None:
                attrs[name] = getattr(Deployment(), name)
        return attrs

    def get_credentials_configured(self, deployment: Deployment) -> bool:
        return bool(deployment.credentials)

    def get_trigger_url(self, deployment: Deployment) -> str:
        return bindings.trigger_url(deployment)

    def get_callback_url(self, deployment: Deployment) -> str | None:
        return bindings.callback_url(deployment)


class AccountLinkSerializer(StrictSerializer, serializers.ModelSerializer[AccountLink]):
    user = UserField()
    username = serializers.CharField(source="user.username", read_only=True)

    class Meta:
        model = AccountLink
        fields = ["id", "participant", "user", "username"]


class FieldSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    required = serializers.BooleanField()  # type: ignore[assignment]
    secret = serializers.BooleanField()
    kind = serializers.CharField()
    options = serializers.ListField()
    default = serializers.JSONField(allow_null=True)
    placeholder = serializers.CharField(allow_null=True)
    help = serializers.CharField(allow_null=True)
    derived = serializers.BooleanField()


class DescriptorSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    config_fields = FieldSerializer(many=True)
    credential_fields = FieldSerializer(many=True)
    callback_path = serializers.CharField(allow_null=True)
    setup_url = serializers.CharField(allow_null=True)
    documentation_url = serializers.CharField(allow_null=True)
    execution_modes = serializers.ListField(child=serializers.CharField())
    participant_format = serializers.CharField(allow_null=True)
    participant_example = serializers.CharField(allow_null=True)


class PageQuerySerializer(serializers.Serializer[Any]):
    cursor = serializers.CharField(required=False, allow_blank=True)
    limit = serializers.IntegerField(min_value=1, required=False)


class DescriptorListSerializer(serializers.Serializer[Any]):
    results = DescriptorSerializer(many=True)
    next = serializers.CharField(allow_null=True)
