from django.contrib import admin
from django.urls import path

from channels_app.console.setup import (  # noqa: F401  (for the admin)
    agents,
    deployment_pages,
    endpoints,
    mcp_servers,
    schedules,
)
from channels_app.console.setup.guide import guide
from deployments.admin.users import change_own_password

urlpatterns = [
    path("start/", admin.site.admin_view(guide), name="console_setup"),
    path("password_change/", admin.site.admin_view(change_own_password)),
]
