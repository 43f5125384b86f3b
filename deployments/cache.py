"""Each process's cached copy of the configuration.

Every message needs a Deployment, its Agent and its decrypted secrets. One cheap query for the
stamp tells whether the copy still stands, so an edit applies to the very next message.
"""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models.signals import post_delete, post_save

from deployments import queries
from deployments.models import (
    DEFAULT_ROLE,
    Agent,
    Deployment,
    FeatureContext,
    Installation,
    McpServer,
    ModelEndpoint,
    Role,
    Team,
)


class Configuration:
    """The cached configuration.

    Rows load when first asked for. Threads share them, so treat them as read-only.
    """

    def __init__(self, stamp: str = "") -> None:
        self.stamp = stamp
        self._deployments: dict[UUID, Deployment] = {}

    def deployment(self, pk: UUID) -> Deployment | None:
        if pk not in self._deployments:
            related = Deployment.objects.select_related("agent__model", "agent__owner", "execution_account")
            if (deployment := related.filter(pk=pk).first()) is None:
                return None
            self._deployments[pk] = deployment
        return self._deployments[pk]

    def role(self, name: str) -> Role:
        """Return the role with this name.

        A deleted role gives its chats no tools or knowledge bases, rather than all of them.
        """
        return self._roles.get(name) or (
            Role(name=name) if name == DEFAULT_ROLE else Role(name=name, tools=[], knowledge=[])
        )

    @cached_property
    def _roles(self) -> dict[str, Role]:
        return {role.name: role for role in Role.objects.all()}

    @cached_property
    def contexts(self) -> dict[str, FeatureContext]:
        return {context.name: context for context in FeatureContext.objects.all()}

    @cached_property
    def mcp_servers(self) -> list[McpServer]:
        return list(McpServer.objects.order_by("name"))

    @cached_property
    def default_model(self) -> ModelEndpoint | None:
        return ModelEndpoint.objects.filter(is_default=True).first()

    @cached_property
    def agent_names(self) -> dict[UUID, str]:
        return dict(Agent.objects.values_list("pk", "name"))


_current = Configuration()


def current() -> Configuration:
    global _current
    stamp = queries.configuration_stamp().first() or ""
    configuration = _current
    if not stamp or stamp != configuration.stamp:
        configuration = _current = Configuration(stamp)
    return configuration


def _restamp(update_fields: frozenset[str] | None = None, raw: bool = False, **_: Any) -> None:
    if update_fields != frozenset({"last_login"}) and not raw:
        Installation.restamp()


for _model in (Agent, Deployment, FeatureContext, McpServer, ModelEndpoint, Role, Team, User):
    post_save.connect(_restamp, _model)
    post_delete.connect(_restamp, _model)
