"""The built-in tool with which a member sets, lists and cancels their own reminders."""

from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal

from django.utils import timezone
from pydantic import Field

from astrabox.common import limits
from astrabox.seams.tool import ToolError
from inbox.agent.tools.asker import request_of
from inbox.agent.tools.base import Builtin, Scope
from inbox.models import Schedule
from inbox.schedules import reminders, times


class Remind(Builtin):
    """Set a reminder for the person who asks, to be posted once in this chat. Or list or cancel theirs."""

    name: ClassVar[str] = "remind"
    action: Literal["set", "list", "cancel"] = "set"
    text: str = Field(default="", max_length=1000)
    in_minutes: float | None = Field(default=None, gt=0, le=limits.REMINDER_DAYS * 24 * 60)
    at: datetime | None = Field(default=None, description="Instead of in_minutes.")
    id: int | None = Field(default=None, description="The one to cancel.")

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        """Offer it when somebody asked and can be answered."""
        asked, terms = scope.turn.message, scope.turn.terms
        has_route = asked is not None and asked.reply_context is not None
        return has_route and terms.may_post_later and not terms.unprompted

    def run(self, scope: Scope) -> Any:
        asked = request_of(scope, "reminder")
        if self.action == "set":
            return _shown(reminders.add(scope.deployment, asked, self._text(), self._time()))
        own = list(reminders.pending_here(asked))
        if self.action == "list":
            return [_shown(reminder) for reminder in own]
        chosen = next((reminder for reminder in own if reminder.pk == self.id), None)
        if chosen is None:
            raise ToolError("They have no reminder with this id in this chat. List theirs to find it.")
        chosen.delete()
        return "Cancelled."

    def _text(self) -> str:
        if not self.text.strip():
            raise ToolError("Give the text to remind them of.")
        return self.text.strip()

    def _time(self) -> datetime:
        if self.at and not self.in_minutes:
            return self.at
        if self.in_minutes and not self.at:
            return timezone.now() + timedelta(minutes=self.in_minutes)
        raise ToolError("Give either in_minutes or at.")


def _shown(reminder: Schedule) -> dict[str, Any]:
    assert reminder.at is not None
    return {"id": reminder.pk, "when": times.in_words(reminder.at, reminder.zone), "text": reminder.text}
