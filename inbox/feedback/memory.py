"""The short facts that people ask an Agent to keep for their chat. Writes need the Team's lock."""

from django.db.models import QuerySet

from astrabox.common import limits
from astrabox.seams.tool import ToolError
from deployments.models import Agent
from inbox.locks import assert_team_locked
from inbox.models import Memory, Message, ToolCall, Turn

TOOL_NAME = "remember"


def kept_in(agent: Agent, channel_id: int | None) -> QuerySet[Memory]:
    return Memory.objects.filter(agent=agent, channel=channel_id).select_related("event").order_by("pk")


def keep(agent: Agent, turn: Turn, asked: Message, text: str) -> Memory:
    """Keep a fact for the chat in which it was `asked`. Raises a ToolError if that chat's memory is full."""
    assert_team_locked(agent)
    if asked.event is None or asked.event.wiped_at or asked.channel_id is None:
        raise ToolError("The message that asked for this has been deleted, so nothing is kept.")
    kept = list(kept_in(agent, asked.channel_id))
    if same := next((each for each in kept if each.text.casefold() == text.casefold()), None):
        return same
    if len(kept) >= limits.MEMORIES_PER_CHAT:
        raise ToolError(
            f"A chat can have {limits.MEMORIES_PER_CHAT} remembered facts, and this one is full. "
            "Ask which one to forget."
        )
    return Memory.objects.create(
        agent=agent, channel_id=asked.channel_id, event=asked.event, turn=turn, text=text
    )


def remove(rows: QuerySet[Memory]) -> None:
    """Delete memories, and the arguments of the tool calls that made them."""
    ToolCall.objects.filter(turn__in=rows.values("turn"), name=TOOL_NAME).update(arguments={})
    rows.delete()
