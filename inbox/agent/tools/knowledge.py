"""The built-in tool that searches the Agent's knowledge again."""

from typing import ClassVar

from deployments.knowledge.search import Found, has_knowledge, search
from inbox.agent import knowledge, passages
from inbox.agent.tools.base import Builtin, Scope
from inbox.models import ToolCall


class SearchNotes(Builtin):
    """Search your documents and notes, and get the numbered passages that match best."""

    name: ClassVar[str] = knowledge.TOOL_NAME
    read_only: ClassVar[bool] = True
    query: str

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return has_knowledge(scope.deployment.agent, scope.configuration.role(scope.turn.terms.role))

    def run(self, scope: Scope) -> Found:
        role = scope.configuration.role(scope.turn.terms.role)
        channel_id = scope.turn.session.channel_id
        with scope.turn.kept():
            return search(scope.deployment.agent, self.query, role=role, channel_id=channel_id, limit=3)

    def accept(self, scope: Scope, call: ToolCall, result: Found) -> str:
        (recorded,) = knowledge.record(scope.turn, [(None, result)])
        return passages.written(recorded.passages, answerable=recorded.answerable)
