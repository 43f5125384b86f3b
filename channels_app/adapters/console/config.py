"""The setup form, which has no fields."""

from astrabox.seams.channel import ChannelDescriptor, ChannelIdFormat

DESCRIPTOR = ChannelDescriptor(
    name="console",
    label="Console chat",
    participant_format="user: and the number of the console account",
    participant_ids=ChannelIdFormat(r"user:\d+", "user:1", (("user:", r"\d+"),)),
    chat_ids=ChannelIdFormat("room:[0-9a-f-]{36}", "room:0b6f1c1e-5d0a-4c57-9d0e-3f6a2b7c8d90"),
)
