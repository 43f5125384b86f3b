"""Callbacks for platforms that need their own path, method or response body."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from astrabox.seams.channel.inbound import ChannelInbound, ChannelIngressReceipt


@dataclass(frozen=True)
class ChannelCallbackResponse:
    status_code: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class ChannelCallbackContext:
    binding: Mapping[str, Any]
    """What the request is verified against. It holds no credentials."""
    ingest: Callable[[ChannelInbound], Awaitable[ChannelIngressReceipt]]
    """Stores a verified event. Await it before answering the platform."""


current_callback: ContextVar[ChannelCallbackContext] = ContextVar("current_callback")


def callback_context() -> ChannelCallbackContext:
    """Return what is needed to verify and store the request that `forward_callback` is handling."""
    return current_callback.get()
