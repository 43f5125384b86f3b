"""Finding the person on whose behalf a built-in tool is called."""

from astrabox.seams.tool import ToolError
from inbox.agent.tools.base import Scope
from inbox.models import Message
from inbox.turns import guard


def request_of(scope: Scope, what: str) -> Message:
    """Return the latest message of the one person who asked for this Turn, preferring one with a route."""
    asker = guard.sole_requester(scope.turn)
    theirs = [each for each in guard.messages_of(scope.turn) if each.participant == asker]
    if not theirs:
        raise ToolError(f"It is not clear whose {what} this is. Ask them to say it again by themselves.")
    return ([each for each in theirs if each.reply_context] or theirs)[-1]
