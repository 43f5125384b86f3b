from django.urls import path

from astrabox.api.routing import UUID_PATTERN, routes
from deployments.api import views

urlpatterns = [
    path("channel-providers", views.ChannelProviders.as_view()),
    *routes(
        {
            "agents": views.Agents,
            "models": views.Models,
            "deployments": views.Deployments,
            f"deployments/(?P<deployment_id>{UUID_PATTERN})/account-links": views.AccountLinks,
        }
    ),
]
