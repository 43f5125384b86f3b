"""The setup form."""

from astrabox.seams.channel import ChannelDescriptor, ChannelField

DESCRIPTOR = ChannelDescriptor(
    name="generic_json",
    label="Webhook (JSON)",
    config_fields=(
        ChannelField(
            "callback_url",
            "Callback URL",
            required=False,
            placeholder="https://example.com/replies",
            help="Replies are posted here, signed. Without it, read them from the API.",
        ),
        ChannelField(
            "shared_scope",
            "Shared scope",
            required=False,
            help="Give teammates one name here if they receive the same rooms and message IDs.",
        ),
    ),
    participant_format="The payload's sender, unchanged",
    participant_example="user-42",
)
