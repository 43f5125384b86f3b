"""An Agent's pages, with its status, which `deployments` cannot work out by itself."""

from django.contrib import admin

from channels_app.console.setup.status import StatusAdmin
from deployments.admin.agents import AgentAdmin
from deployments.models import Agent


@admin.register(Agent)
class AgentWithStatusAdmin(StatusAdmin, AgentAdmin):
    pass
