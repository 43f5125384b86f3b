"""What the runtimes that call an agent elsewhere share."""

from collections.abc import Mapping
from typing import Any

from astrabox.common import http
from astrabox.seams.agent_runtime import AgentRuntime, RuntimeFailure
from astrabox.seams.channel import DeliveryError, PermanentDeliveryError
from astrabox.seams.channel.descriptor import ChannelField, clean_fields

_CONFIG = (ChannelField("url", "URL"),)


class RemoteRuntime(AgentRuntime):
    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = clean_fields(_CONFIG, config)
        http.check_url("url", cleaned["url"])
        return cleaned


def not_taken(error: DeliveryError) -> RuntimeFailure:
    """Turn a failed request into a failed Turn, which is retried unless the agent refused for good."""
    retry, wait = not isinstance(error, PermanentDeliveryError), getattr(error, "retry_after", None)
    return RuntimeFailure(f"The agent did not take the Turn. {error}", retry=retry, retry_after=wait)
