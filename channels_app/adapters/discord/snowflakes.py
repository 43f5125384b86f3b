"""Converts between times and Discord's IDs, whose upper bits count milliseconds since 2015."""

from datetime import UTC, datetime

_EPOCH_SECONDS = 1_420_070_400
SECOND = 1000 << 22


def at(unix_seconds: float) -> int:
    return int((unix_seconds - _EPOCH_SECONDS) * 1000) << 22


def time_of(snowflake: str) -> datetime:
    return datetime.fromtimestamp(_EPOCH_SECONDS + (int(snowflake) >> 22) / 1000, UTC)
