"""Noticing that Ollama cut a prompt to fit its window, which it does without saying so."""

import httpx2

from astrabox.common import http
from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent.llm.errors import ModelFailure
from inbox.agent.llm.shapes import Prompt

_DEFAULT_WINDOWS = (2048, 4096)


async def check_window(model: ModelSettings, prompt: Prompt, tokens_read: int) -> None:
    """Raise if the prompt is larger than the window that the model was loaded with."""
    sent = prompt.tokens
    if sent <= min(_DEFAULT_WINDOWS):
        return
    window = await _loaded_window(model) or _apparent_window(sent, tokens_read)
    if window and window < sent:
        raise ModelFailure(
            f"Ollama reads only {window} tokens, and cuts a longer prompt: this one has about {sent}. "
            f"Start Ollama with OLLAMA_CONTEXT_LENGTH={model.context_window}, or set num_ctx in the model's "
            f"Modelfile, or lower the model's context window here to {window}.",
            retry=False,
        )


async def _loaded_window(model: ModelSettings) -> int | None:
    url = f"{model.base_url.rstrip('/').removesuffix('/v1')}/api/ps"
    headers = {"authorization": f"Bearer {model.api_key}"} if model.api_key else {}
    try:
        loaded = (await http.client().get(url, headers=headers, timeout=5)).json()["models"]
        windows = {entry["name"]: int(entry["context_length"]) for entry in loaded}
    except (httpx2.HTTPError, ValueError, LookupError, TypeError):
        return None
    return windows.get(model.name) or windows.get(f"{model.name}:latest")


def _apparent_window(sent: int, tokens_read: int) -> int | None:
    """Guess the window of a server that does not report it.

    The signs are that it read exactly a default window, or far less than was sent.
    """
    full = any(window - 1 <= tokens_read <= window for window in _DEFAULT_WINDOWS)
    # Our estimate is high, but not by a factor of three.
    return tokens_read if full or min(_DEFAULT_WINDOWS) // 2 <= tokens_read < sent // 3 else None
