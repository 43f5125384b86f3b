"""Builds the keys of users, chats, conversations and messages from Slack's IDs."""


def user(user_id: str) -> str:
    return f"slack:user:{user_id}"


def room(channel: str) -> str:
    return f"slack:chat:{channel}"


def conversation(channel: str, thread_ts: str | None) -> str:
    return f"{room(channel)}/thread/{thread_ts}" if thread_ts else room(channel)


def message(channel: str, ts: str) -> str:
    return f"{channel}:{ts}"


def platform_id(key: str) -> str:
    """The user ID of a participant, or the `ts` of a message."""
    return key.rpartition(":")[2]
