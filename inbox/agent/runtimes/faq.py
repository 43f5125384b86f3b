"""The `faq` runtime: answers from the Agent's notes, with no model."""

import asyncio
from collections.abc import Mapping
from typing import Any

from astrabox.seams.agent_runtime import AgentRuntime, TurnHost, TurnRequest
from inbox.agent import notes

NO_MATCH = "Nothing in my notes matches that. Try asking in other words."


class FaqRuntime(AgentRuntime):
    name = "faq"

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        if config:
            raise ValueError("The faq runtime has no settings. Put its Markdown in the Agent's `notes`.")
        return {}

    async def run(self, *, turn: TurnRequest, host: TurnHost) -> str:
        found = [
            await asyncio.to_thread(notes.search, turn.notes, message.text)
            for message in turn.current.messages
        ]
        sections = dict.fromkeys(str(section) for best in found for section in best)
        return "\n\n".join(sections) or ("" if turn.may_stay_silent else NO_MATCH)
