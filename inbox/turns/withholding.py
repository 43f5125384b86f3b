"""Why a Turn's reply is not posted: a person was faster, or it names no source. See docs/help-channel.md."""

from astrabox.seams.agent_runtime import Reply
from inbox.messages.reasons import Reason
from inbox.models import ToolCall, Turn
from inbox.turns.overtaking import is_overtaken

NO_SOURCE = "I have no answer to that in my sources. Send `/human` to reach a person."


def why_withheld(turn: Turn, reply: Reply) -> Reason | None:
    if is_overtaken(turn):
        return Reason.ANSWERED_BY_PERSON
    if not turn.terms_data.get("needs_source"):
        return None
    unsourced = reply.no_answer or ((reply.text.strip() or reply.files) and not reply.citations)
    return Reason.NOT_IN_KNOWLEDGE if unsourced and not _did_as_asked(turn) else None


def may_not_ask(turn: Turn) -> bool:
    """Whether a question from the Agent would be an unasked post with no source or review, or talk over
    a person.
    """
    return is_overtaken(turn) or turn.terms.reviewed or (turn.terms.needs_source and nobody_asked(turn))


def nobody_asked(turn: Turn) -> bool:
    """Whether the Turn ran only overheard messages, a schedule or an event hook, and has said nothing.

    After a question or a report, somebody is waiting.
    """
    overheard = turn.message is not None or turn.session.posts_unasked
    return overheard and turn.terms.may_stay_silent and not turn.asides


def _did_as_asked(turn: Turn) -> bool:
    """Whether somebody had the Agent do something with a tool. Its report of that needs no source."""
    done = turn.tool_calls.filter(state=ToolCall.State.FINISHED, read_only=False)
    return not nobody_asked(turn) and done.exists()
