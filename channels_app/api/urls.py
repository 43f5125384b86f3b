from django.urls import path

from astrabox.api.routing import UUID_PATTERN, routes
from channels_app.api import records, schedules
from channels_app.ingress import views

urlpatterns = [
    path("deployments/<uuid:deployment_id>/trigger", views.Trigger.as_view()),
    path("deployments/<uuid:deployment_id>/callback/<path:path>", views.Callback.as_view()),
    path("deployments/<uuid:deployment_id>/callback/", views.Callback.as_view()),
    path("deployments/<uuid:deployment_id>/health", records.ConnectionHealth.as_view()),
    path("event-hooks/<uuid:hook_id>/trigger", views.HookTrigger.as_view()),
    *routes(
        {
            f"deployments/(?P<deployment_id>{UUID_PATTERN})/messages": records.Messages,
            "deliveries": records.Deliveries,
            "event-hooks": schedules.EventHooks,
            "schedules": schedules.Schedules,
        }
    ),
]
