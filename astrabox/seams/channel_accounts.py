"""Maps a platform's sender to the account that its messages run as."""

from abc import ABC, abstractmethod

from astrabox.seams import SEAMS_API_VERSION


class ChannelAccountResolver(ABC):
    name: str = ""
    seams_api_version: int = SEAMS_API_VERSION

    @abstractmethod
    async def resolve(self, *, deployment_id: str, channel: str, participant: str) -> int | str | None:
        """Return the ID of the sender's Django user, or None to refuse.

        `channel` names the provider. An exception is retried.
        """
