"""The built-in tools that keep and drop short facts for one chat."""

from fnmatch import fnmatchcase
from typing import Annotated, ClassVar

from pydantic import Field, StringConstraints

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.seams.agent_runtime import TurnMemory
from astrabox.seams.tool import ToolError
from deployments.models import Agent
from inbox.agent.speakers import speaker_of
from inbox.agent.tools.asker import request_of
from inbox.agent.tools.base import InChatOnly, Scope
from inbox.feedback import memory
from inbox.models import Turn


class _ForAnAsker(InChatOnly):
    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return not scope.turn.terms.unprompted and super().offered(scope)


class Remember(_ForAnAsker):
    """Keep one short fact for later conversations in this chat. Use it only when the person asks you to."""

    name: ClassVar[str] = memory.TOOL_NAME
    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.MEMORY_CHARS)
    ]

    def run(self, scope: Scope) -> str:
        # On one line, so that it cannot pass for another fact or for somebody's message.
        text = storable(" ".join(self.text.split()))
        kept = memory.keep(scope.deployment.agent, scope.turn, request_of(scope, "fact"), text)
        return f"Kept as fact {kept.pk}."


class Forget(_ForAnAsker):
    """Drop a fact that you remember in this chat, when somebody asks you to."""

    name: ClassVar[str] = "forget"
    id: int = Field(ge=0, lt=2**63, description="The fact's number.")

    def run(self, scope: Scope) -> str:
        chosen = memory.kept_in(scope.deployment.agent, scope.turn.session.channel_id).filter(pk=self.id)
        if not chosen.exists():
            raise ToolError("This chat has no fact with that number.")
        memory.remove(chosen)
        return "Forgotten."


def memories_for(agent: Agent, turn: Turn) -> list[TurnMemory]:
    """The facts that are kept for the Turn's chat. For an Agent without `remember`, it costs no statement."""
    if not any(fnmatchcase(Remember.name, pattern) for pattern in agent.tools):
        return []
    return [
        TurnMemory(each.pk, speaker_of(each.event.sender_name, each.event.participant), each.text)
        for each in memory.kept_in(agent, turn.session.channel_id)
    ]
