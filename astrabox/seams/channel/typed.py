"""Reading a message that somebody types into explain, as its platform would have reported it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from astrabox.common.mentions import find_mentions
from astrabox.seams.channel.inbound import ChannelAttention, ChannelInbound, ChannelRoom, ChannelThread

_CODE = re.compile(r"`[^`]*`")


@dataclass(frozen=True)
class ChannelTyped:
    """A message that never was on the platform. `ChannelProvider.read_typed` reads it."""

    text: str
    room: ChannelRoom
    agent_name: str
    thread_id: str | None = None
    """The platform's ID of the topic or thread that it is in."""

    def mentions(self, names: Iterable[str]) -> bool:
        """Whether the text has `@name`, outside code, for one of the names."""
        known = [name for name in names if name]
        return bool(known and find_mentions(_CODE.sub(" ", self.text), known))

    def with_handle(self, handle: str, *, instead_of: Iterable[str]) -> Self:
        """Write other ways of mentioning the bot as the one word `@handle`, so that a command can follow."""
        forms = "|".join(map(re.escape, instead_of))
        return replace(self, text=re.sub(f"(?i){forms}", lambda _: f"@{handle}", self.text))

    def as_inbound(
        self, *, mention: bool = False, thread_key: str = "", kind: Literal["topic", "thread"] = "thread"
    ) -> ChannelInbound:
        """Build the inbound that a platform would send for this text.

        `thread_key` is what comes before a thread's ID in its `conversation_key`.
        """
        return ChannelInbound(
            content=self.text,
            room=self.room,
            attention=ChannelAttention(is_direct_message=self.room.kind == "dm", is_mention=mention),
            conversation_key=thread_key + self.thread_id if self.thread_id else self.room.id,
            thread_root=ChannelThread(self.thread_id, kind) if self.thread_id else None,
        )
