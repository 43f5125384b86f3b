"""The state that a connection keeps across restarts, stored as the source cursor."""

import contextlib
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from astrabox.seams.channel import TransientDeliveryError
from channels_app.adapters.discord import snowflakes

# Discord resets a token that identifies 1,000 times in a day. This allows 490: ten at once, then slowly.
_IDENTIFY_EVERY_SECONDS = 180
_IDENTIFY_BURST = 10

# Servers report independently, so a message can arrive a little after a newer one.
_DISORDER = 10 * snowflakes.SECOND
_REMEMBERED_DMS = 50


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Session(_Stored):
    id: str
    url: str
    sequence: int = 0
    reads_content: bool = True
    reads_reactions: bool = False
    """False for a session that an earlier release began."""


class Gap(_Stored):
    """History that is still to be read, channel by channel in the order of their IDs."""

    after: int
    channel: int = 0
    message: int = 0


class Cursor(_Stored):
    account: str
    session: Session | None = None
    heard_until: int | None = None
    """A snowflake. Every earlier message is stored, or is within `gap`."""
    gap: Gap | None = None
    dm_channels: list[str] = []
    """The most recent DM channels. They are kept because Discord does not list a bot's DMs."""
    identify_debt_until: float = 0

    @classmethod
    def load(cls, stored: object, account: str) -> Self:
        with contextlib.suppress(ValidationError):
            cursor = cls.model_validate_json(str(stored))
            if cursor.account == account:
                return cursor
        return cls(account=account)

    def dump(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def check_identify(self, now: float) -> None:
        wait = self.identify_debt_until - now - (_IDENTIFY_BURST - 1) * _IDENTIFY_EVERY_SECONDS
        if wait > 0:
            raise TransientDeliveryError(
                "Too many new Gateway sessions; pausing so that Discord does not reset the token.",
                retry_after=wait,
            )

    def count_identify(self, now: float) -> None:
        self.identify_debt_until = max(self.identify_debt_until, now) + _IDENTIFY_EVERY_SECONDS

    def start_session(self, session: Session, now: float) -> None:
        """Record a new session, and mark the time since the last one as a gap, since it is not replayed."""
        self.session = session
        if self.heard_until is None:
            self.heard_until = snowflakes.at(now)
        else:
            self.gap = Gap(after=self.gap.after if self.gap else self.heard_until)

    def heard(self, message_id: str, dm_channel: str | None) -> None:
        self.heard_until = max(self.heard_until or 0, int(message_id) - _DISORDER)
        if dm_channel:
            others = [channel for channel in self.dm_channels if channel != dm_channel]
            self.dm_channels = [*others, dm_channel][-_REMEMBERED_DMS:]
