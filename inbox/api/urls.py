from django.urls import path

from astrabox.api.routing import UUID_PATTERN, routes
from inbox.api import feedback, views

urlpatterns = [
    path("agents/<uuid:agent_id>/inbox", views.Inbox.as_view()),
    path("agents/<uuid:agent_id>/gaps", feedback.Gaps.as_view()),
    path("turns/<str:token>", views.TurnResult.as_view()),
    *routes(
        {
            "admissions": views.Admissions,
            f"agents/(?P<agent_id>{UUID_PATTERN})/answers": feedback.Answers,
            "sessions": views.Sessions,
        }
    ),
]
