"""How a prompt names the author of a message."""

from typing import Any

from deployments.cache import Configuration
from deployments.models import Agent
from inbox.models import SourceEvent


def author_of(event: Any, configuration: Configuration, reader: Agent) -> str:
    if event.agent_id == reader.pk:
        return own_name(reader)
    if event.agent_id:
        return configuration.agent_names.get(event.agent_id, "")
    if event.kind == SourceEvent.Kind.REPORT:
        return f"Assignment {event.assignment_id} ({event.sender_name}) reports {event.report_state}"
    return speaker_of(event.sender_name, event.participant)


def speaker_of(name: str, participant: str) -> str:
    """Return how a prompt names a sender. It always has the ID, as anyone can take any name."""
    return " ".join((f"{name} ({participant})" if name else participant or "someone").split())


def own_name(reader: Agent) -> str:
    return f"{reader.name} (you)"
