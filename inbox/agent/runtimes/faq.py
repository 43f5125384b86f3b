"""The `faq` runtime: answers with the best passage of the Agent's knowledge, with no model."""

from collections.abc import Mapping
from typing import Any

from astrabox.seams.agent_runtime import AgentRuntime, Passage, Reply, TurnHost, TurnRequest
from deployments.models import SavedAnswer
from inbox.agent.model_text import citing

NO_MATCH = "Nothing in my notes matches that. Try asking in other words."


class FaqRuntime(AgentRuntime):
    name = "faq"

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        if config:
            raise ValueError("The faq runtime has no settings. Give the Agent `knowledge` or `notes`.")
        return {}

    async def run(self, *, turn: TurnRequest, host: TurnHost) -> Reply:
        best = dict.fromkeys(search.passages[0] for search in turn.searches if search.answerable)
        if not best:
            return Reply("" if turn.may_stay_silent else NO_MATCH, no_answer=True)
        return Reply("\n\n".join(map(_written, best)), citations=citing.citations_of(best))


def _written(passage: Passage) -> str:
    if SavedAnswer.id_in(passage.document, passage.knowledge_base):
        return passage.text  # Its heading is what somebody asked in another chat.
    heading = f"**{passage.headings[-1]}**" if passage.headings else ""
    return "\n\n".join(filter(None, [heading, passage.text, _source(passage)]))


def _source(passage: Passage) -> str:
    if passage.knowledge_base is None:
        return ""
    title = citing.escaped(passage.title)
    return f"Source: {citing.link(title, passage.url) if passage.url else title}"
