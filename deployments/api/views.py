from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from astrabox import plugins
from astrabox.api.pagination import invalid_cursor, page_size
from astrabox.api.requests import validated
from astrabox.api.routing import UUID_PATTERN, Resource
from deployments import actions
from deployments.api import serializers
from deployments.knowledge.search import search
from deployments.models import AccountLink, Agent, Deployment, McpServer, ModelEndpoint, Role


class EditableResource(
    mixins.ListModelMixin,
    mixins.RetrieveModelMixin,
    mixins.CreateModelMixin,
    mixins.UpdateModelMixin,
    mixins.DestroyModelMixin,
    Resource,
):
    """Reads rows directly, and writes them through actions."""

    def perform_destroy(self, instance: Any) -> None:
        actions.delete_configured(instance, actor=self.actor)


class ConfiguredResource(EditableResource):
    """Creates and updates through the action `save`."""

    lookup_value_regex = UUID_PATTERN
    ordering = "-created_at"
    save: Any

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = self.save(None, serializer.validated_data, actor=self.actor)
        serializer.context["show_secret"] = self.shows_secret(serializer.instance)

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = self.save(serializer.instance, serializer.validated_data, actor=self.actor)

    def shows_secret(self, instance: Any) -> bool:
        return True


class Agents(ConfiguredResource):
    queryset = Agent.objects.select_related("team")
    serializer_class = serializers.AgentSerializer
    save = staticmethod(actions.save_agent)

    def shows_secret(self, instance: Agent) -> bool:
        return instance.runtime == "http"

    @extend_schema(request=serializers.SearchSerializer, responses=serializers.FoundSerializer)
    @action(["POST"], detail=True, permission="deployments.view_knowledgebase")
    def search(self, request: Request, pk: str) -> Response:
        """The best passages of the Agent's knowledge, and whether they answer the question."""
        found = search(self.get_object(), **validated(serializers.SearchSerializer, request.data))
        return Response(serializers.FoundSerializer(found).data)


class Models(ConfiguredResource):
    lookup_value_regex = Resource.lookup_value_regex
    queryset = ModelEndpoint.objects.all()
    serializer_class = serializers.ModelEndpointSerializer
    save = staticmethod(actions.save_model_endpoint)

    def perform_destroy(self, instance: ModelEndpoint) -> None:
        actions.delete_model_endpoint(instance, actor=self.actor)


class Roles(ConfiguredResource):
    lookup_value_regex = Resource.lookup_value_regex
    queryset = Role.objects.all()
    serializer_class = serializers.RoleSerializer
    filterset_fields = ["name"]
    save = staticmethod(actions.save_role)

    def perform_destroy(self, instance: Role) -> None:
        actions.delete_role(instance, actor=self.actor)


class SuperusersOnly(BasePermission):
    message = "Only a superuser may configure MCP servers: they run programs."

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_superuser


class McpServers(ConfiguredResource):
    lookup_value_regex = Resource.lookup_value_regex
    permission_classes = [SuperusersOnly]
    queryset = McpServer.objects.all()
    serializer_class = serializers.McpServerSerializer
    filterset_fields = ["name"]
    save = staticmethod(actions.save_mcp_server)


class Deployments(ConfiguredResource):
    queryset = Deployment.objects.all()
    serializer_class = serializers.DeploymentSerializer
    filterset_fields = ["name", "scene", "enabled"]
    save = staticmethod(actions.save_deployment)

    @extend_schema(request=None)
    @action(["POST"], detail=True, url_path="rotate-secret", permission="deployments.change_deployment")
    def rotate_secret(self, request: Request, pk: str) -> Response:
        """Replace the trigger secret, and show the new one this once."""
        rotated = actions.rotate_secret(self.get_object(), actor=self.actor)
        return Response(self.serializer_class(rotated, context={"show_secret": True}).data)


class AccountLinks(EditableResource):
    queryset = AccountLink.objects.select_related("user")
    serializer_class = serializers.AccountLinkSerializer

    def get_queryset(self) -> QuerySet[AccountLink]:
        return super().get_queryset().filter(deployment=self._deployment())

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = actions.link_account(
            self._deployment(), **serializer.validated_data, actor=self.actor
        )

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = actions.change_account_link(
            serializer.instance, serializer.validated_data, actor=self.actor
        )

    def _deployment(self) -> Deployment:
        return get_object_or_404(Deployment, pk=self.kwargs["deployment_id"])


class ChannelProviders(APIView):
    permission = "deployments.view_deployment"

    @extend_schema(
        parameters=[serializers.PageQuerySerializer], responses=serializers.DescriptorListSerializer
    )
    def get(self, request: Request) -> Response:
        """The descriptor of every installed adapter, by name."""
        installed = plugins.channels.installed
        cursor, limit = request.query_params.get("cursor", ""), page_size(request)
        if cursor and cursor not in installed:
            raise invalid_cursor()
        names = sorted(name for name in installed if name > cursor)
        following = (
            replace_query_param(request.build_absolute_uri(), "cursor", names[limit - 1])
            if names[limit:]
            else None
        )
        page = {"results": [installed[name].describe() for name in names[:limit]], "next": following}
        return Response(serializers.DescriptorListSerializer(page).data)
