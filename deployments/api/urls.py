from django.urls import path

from astrabox.api.routing import UUID_PATTERN, routes
from deployments.api import knowledge, views

urlpatterns = [
    path("channel-providers", views.ChannelProviders.as_view()),
    *routes(
        {
            "agents": views.Agents,
            "models": views.Models,
            "roles": views.Roles,
            "mcp-servers": views.McpServers,
            "knowledge-bases": knowledge.KnowledgeBases,
            "knowledge-bases/(?P<base_id>[0-9]{1,18})/documents": knowledge.Documents,
            "deployments": views.Deployments,
            f"deployments/(?P<deployment_id>{UUID_PATTERN})/account-links": views.AccountLinks,
        }
    ),
]
