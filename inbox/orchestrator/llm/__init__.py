"""A thin client for the two chat protocols: OpenAI's, which most servers speak, and Anthropic's."""

from inbox.orchestrator.llm.client import ContentRefused, PromptTooLong, complete
from inbox.orchestrator.llm.shapes import (
    Call,
    ChatMessage,
    Completion,
    Image,
    Prompt,
    estimate_tokens,
    prompt_tokens,
)

__all__ = [
    "Call",
    "ChatMessage",
    "Completion",
    "ContentRefused",
    "Image",
    "Prompt",
    "PromptTooLong",
    "complete",
    "estimate_tokens",
    "prompt_tokens",
]
