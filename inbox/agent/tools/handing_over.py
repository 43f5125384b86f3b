"""The built-in tool with which the Agent calls a person."""

from typing import ClassVar

from pydantic import Field

from astrabox.seams.tool import ToolError
from inbox.agent.tools.base import InChatOnly, Scope
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message
from inbox.turns import handovers, queries
from inbox.turns.overtaking import is_overtaken


class HandOver(InChatOnly):
    """Notify this chat's human helpers, and leave the conversation to them. Use it when somebody asks for
    a person, or needs something that only a person can do.
    """

    name: ClassVar[str] = "hand_over"
    need: str = Field(min_length=1, description="One line that tells the helpers what is needed.")

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return bool(scope.turn.terms.helpers and scope.turn.message_id) and super().offered(scope)

    def run(self, scope: Scope) -> str:
        turn = scope.turn
        assert turn.message is not None
        if is_overtaken(turn):
            raise ToolError("a person has already answered, so nobody was notified.")
        if not handovers.begin(scope.deployment, turn.message, turn.terms.helpers, self.need, by=turn):
            return "This conversation is already with the helpers. Nobody was notified again."
        queries.pending_messages_of_turn(turn).update(**Message.ending(Outcome.PENDING, Reason.HANDED_OVER))
        return "The helpers have been notified in the chat. End your reply with one short sentence."
