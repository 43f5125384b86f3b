"""The AGENT argument that this app's commands share."""

from contextlib import suppress
from uuid import UUID

from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from deployments.models import Agent


def agent_named(name_or_id: str) -> Agent:
    named = Agent.objects.filter(name=storable(name_or_id))
    found = list(named.filter(archived=False) or named)
    with suppress(ValueError):
        found = found or list(Agent.objects.filter(pk=UUID(name_or_id)))
    if len(found) > 1:
        ids = ", ".join(str(agent.pk) for agent in found)
        raise APIError("AMBIGUOUS", f"Several Agents are named {name_or_id!r}. Give one of their IDs: {ids}.")
    if not found:
        raise APIError("NOT_FOUND", f"No Agent has the name or ID {name_or_id!r}. There are: {_names()}.")
    return found[0]


def starter_agent() -> Agent:
    if agent := Agent.objects.filter(deployments__is_starter=True).first():
        return agent
    raise APIError("NOT_FOUND", f"The starter has been deleted. Choose an Agent with --agent: {_names()}.")


def _names() -> str:
    return ", ".join(Agent.objects.order_by("name").values_list("name", flat=True)) or "none"
