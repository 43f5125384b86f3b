"""Reading a chat from JSON Lines. Reply links are never read, as labels are often derived from them."""

from datetime import UTC, datetime
from pathlib import Path

from django.utils import timezone
from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from astrabox.common.files import read_text
from astrabox.common.payloads import parse_json_object, problems_by_path, summarise
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelRoom, ChannelSender
from inbox.messages.facts import Facts
from judges.backtest.history import Line


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    text: str | None
    sender: str
    room: str | None
    """Null for a DM. It must be given, as a misspelt key would turn every line into one."""
    id: str | None = None
    sender_name: str | None = None
    sender_is_bot: bool | None = None
    sent_at: datetime | None = None
    conversation_id: str | None = None
    mention: bool | None = None
    label: StrictBool | None = None

    def as_line(self, number: int, undated: datetime) -> Line:
        chat, sent_at = self.room or self.sender, self.sent_at or undated
        return Line(
            id=self.id or f"line {number}",
            sender=self.sender,
            sender_name=self.sender_name or "",
            text=self.text or "",
            sent_at=sent_at.replace(tzinfo=sent_at.tzinfo or UTC),
            conversation=self.conversation_id or chat,
            label=self.label,
            facts=Facts(
                chat,
                direct=not self.room,
                mention=bool(self.mention),
                room=ChannelRoom(self.room) if self.room else None,
                sender=ChannelSender(name=self.sender_name, is_bot=bool(self.sender_is_bot)),
                message_id=self.id,
            ),
        )


def read_transcript(path: Path) -> list[Line]:
    """Read the file's messages, in order. Raises an `APIError` that names the first faulty line."""
    # Not `splitlines`, which also breaks at characters that JSON allows inside a text.
    numbered = enumerate(read_text(path).split("\n"), 1)
    now = timezone.now()
    lines = [_record(path, number, text).as_line(number, now) for number, text in numbered if text.strip()]
    if not lines:
        raise APIError("INVALID_TRANSCRIPT", f"{path} holds no message.")
    return lines


def _record(path: Path, number: int, text: str) -> _Record:
    try:
        return _Record.model_validate(parse_json_object(text))
    except APIError:
        problem = "each line must be one whole JSON object"
    except ValidationError as error:
        problem = summarise(problems_by_path(error))
    raise APIError("INVALID_TRANSCRIPT", f"{path}, line {number}: {problem}.")
