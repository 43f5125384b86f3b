"""What a source connection yields."""

from collections.abc import Sequence

from astrabox.seams.channel.inbound import ChannelInbound, ChannelIngressReceipt


class ChannelSourceEnvelope:
    """One event from a source. Core stores it with the cursor, then calls `ack`, then asks for the next.

    An envelope without an `inbound` is a sign of life, and saves its cursor if it has one.
    Subclass it where the platform expects an acknowledgement.
    """

    inbound: ChannelInbound | None = None
    source_cursor: int | str | None = None

    def __init__(self, inbound: ChannelInbound | None = None, source_cursor: int | str | None = None) -> None:
        self.inbound = inbound
        self.source_cursor = source_cursor

    async def ack(self, receipt: ChannelIngressReceipt) -> None:
        """Tell the platform that the event is stored. It is not called for an envelope that holds none."""

    async def nack(self, error: Exception) -> None:
        """Tell the platform that the event was not stored.

        Core then closes the source and reopens it at the saved cursor.
        """


class ChannelSourceBatch(ChannelSourceEnvelope):
    """Events that share one cursor and are stored in one transaction. `ack` gets the last receipt."""

    def __init__(self, inbounds: Sequence[ChannelInbound], source_cursor: int | str | None = None) -> None:
        super().__init__(source_cursor=source_cursor)
        self.inbounds = inbounds
