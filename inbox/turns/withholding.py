"""Why a Turn's reply is not posted: a person was faster, or it names no source. See docs/help-channel.md."""

from astrabox.seams.agent_runtime import Reply
from inbox.messages.reasons import Reason
from inbox.messages.small_talk import SmallTalk, small_talk
from inbox.models import SourceEvent, ToolCall, Turn
from inbox.turns.overtaking import is_overtaken

NO_SOURCE = "I have no answer to that in my sources. Send `/human` to reach a person."

_NOTHING_TO_REPORT = ("ask_user", "inbox_ignore")
_COURTESIES: dict[SmallTalk | None, str] = {
    SmallTalk.GREETING: "Hello. Ask me a question, and I will answer it from my sources.",
    SmallTalk.THANKS: "You are welcome.",
    SmallTalk.ACKNOWLEDGEMENT: "All right.",
}


def why_withheld(turn: Turn, reply: Reply) -> Reason | None:
    if is_overtaken(turn):
        return Reason.ANSWERED_BY_PERSON
    if not turn.terms_data.get("needs_source"):
        return None
    unsourced = reply.no_answer or ((reply.text.strip() or reply.files) and not reply.citations)
    return Reason.NOT_IN_KNOWLEDGE if unsourced and not _did_as_asked(turn) else None


def courtesy_for(turn: Turn) -> str:
    """Return a fixed reply if the Turn's one message is only small talk, and so asks nothing."""
    if turn.message is None or turn.asides or len(turn.inputs["messages"]) > 1 or nobody_asked(turn):
        return ""
    plain = SourceEvent.objects.filter(pk=turn.inputs["messages"][0], has_files=False)
    text = plain.values_list("text", flat=True).first() or ""
    return _COURTESIES.get(small_talk(text, [turn.agent.name]), "")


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
    return not nobody_asked(turn) and done.exclude(name__in=_NOTHING_TO_REPORT).exists()
