"""Calling a language model, whichever vendor serves it. See docs/models.md.

`pydantic-ai` speaks to the vendors. It is slow to import, so only `connection` and the modules
behind it use it, and `client` loads them in a thread of its own.
"""

from inbox.agent.llm.client import complete, preload
from inbox.agent.llm.errors import ContentRefused, ModelFailure, PromptTooLong
from inbox.agent.llm.shapes import (
    Call,
    ChatMessage,
    Completion,
    Image,
    Prompt,
    estimate_tokens,
    is_signed,
    prompt_tokens,
)

__all__ = [
    "Call",
    "ChatMessage",
    "Completion",
    "ContentRefused",
    "Image",
    "ModelFailure",
    "Prompt",
    "PromptTooLong",
    "complete",
    "estimate_tokens",
    "is_signed",
    "preload",
    "prompt_tokens",
]
