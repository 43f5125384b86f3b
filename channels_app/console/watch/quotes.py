"""What a message's page shows of the messages that it points at."""

from dataclasses import dataclass

from inbox.agent.quoted.sources import Source, sources_of
from inbox.agent.speakers import speaker_of
from inbox.models import Message


@dataclass(frozen=True)
class Shown:
    relation: str
    author: str
    text: str
    note: str
    """Why there is no text, or why the Agent was not given it."""


def quotes_of(message: Message) -> list[Shown]:
    event = message.event
    if not (event and event.has_quotes and message.tier) or event.wiped_at:
        return []
    return [
        _shown(source, message) for source in sources_of(message.deployment, [event.pk]).get(event.pk, ())
    ]


def _shown(source: Source, message: Message) -> Shown:
    quote, relation = source.quote, source.quote.get_kind_display()
    if source.why_absent:
        return Shown(relation, "", "", f"Not available: {source.why_absent}. {quote.error}".strip())
    said = source.event or quote
    agent = source.event.agent if source.event else None
    author = agent.name if agent else speaker_of(said.sender_name, said.participant)
    hidden = message.terms_data is not None and source.why_hidden(
        message.terms.context, message.deployment.agent_id
    )
    return Shown(relation, author, said.text, f"Not shown to the Agent: {hidden}." if hidden else "")
