"""The setup form, which has no fields."""

from astrabox.seams.channel import ChannelDescriptor

DESCRIPTOR = ChannelDescriptor(
    name="console",
    label="Console chat",
    participant_format="user: and the number of the console account",
    participant_example="user:1",
)
