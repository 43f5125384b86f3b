"""Searching the Agent's knowledge for a Turn, and numbering what is found. See docs/knowledge.md."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase

from astrabox.common import values
from astrabox.common.payloads import storable
from astrabox.seams.agent_runtime import Exchange, Passage, Search, TurnMessage
from deployments.knowledge.search import Found, has_knowledge, search
from deployments.models import Agent, Role
from inbox.feedback import answers
from inbox.locks import assert_team_locked, team_lock
from inbox.messages.quotes import FORWARD_NOTE
from inbox.models import Turn

TOOL_NAME = "search_notes"
PASSAGES_PER_SEARCH = 5

_PASSAGES_PER_TURN = 10


def search_for_messages(
    agent: Agent, role: Role, turn: Turn, current: Exchange, history: Sequence[Exchange]
) -> list[Search]:
    """Search for each of the Turn's messages, and record it. Without knowledge, this does nothing."""
    searched = as_searched_under(agent, role)
    has_documents = has_knowledge(searched, role)
    if not (has_documents or agent.has_answers):
        return []
    channel_id = turn.session.channel_id
    limit = min(max(_PASSAGES_PER_TURN // max(len(current.messages), 1), 1), PASSAGES_PER_SEARCH)
    with turn.kept():  # A first search loads the index and the model.
        results = [
            (
                message.id,
                search(searched, _question(message), earlier, role=role, channel_id=channel_id, limit=limit),
            )
            for message, earlier in _with_earlier(current, history)
        ]
    if not (has_documents or any(found.answerable for _, found in results)):
        return []  # One correction must not tell a general assistant to answer only from documents.
    with team_lock(agent):
        return record(turn, results)


def record(turn: Turn, results: Sequence[tuple[int | None, Found]]) -> list[Search]:
    """Number the passages and store the searches.

    A passage keeps its number for the whole Turn, so a tool's stored result is still right after a retry.
    """
    assert_team_locked()
    stored = searches_of(turn)
    numbers = {(each.document, each.url, each.text): each.number for old in stored for each in old.passages}
    searches = []
    for message_id, found in results:
        passages = []
        for hit in found.hits:
            number = numbers.setdefault((hit.document, hit.url, hit.text), len(numbers) + 1)
            passages.append(
                Passage(number, hit.document, hit.title, hit.url, hit.text, hit.headings, hit.base_id)
            )
        searches.append(Search(message_id, found.answerable, round(found.confidence, 3), tuple(passages)))
    answers.note_copies(turn, searches)
    turn.write(searches=storable([asdict(each) for each in dict.fromkeys([*stored, *searches])]))
    return searches


def searches_of(turn: Turn) -> list[Search]:
    return [values.load(Search, each) for each in turn.searches or ()]


def as_searched_under(agent: Agent, role: Role) -> Agent:
    """The Agent, without its notes if the role keeps them from a model by withholding the tool."""
    if (
        agent.runtime == "faq"
        or not agent.notes
        or (_names_tool(role.tools) and not _names_tool(role.approve))
    ):
        return agent
    without_notes = copy.copy(agent)
    without_notes.notes = ""
    return without_notes


def _names_tool(patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(TOOL_NAME, pattern) for pattern in patterns)


def _with_earlier(current: Exchange, history: Sequence[Exchange]) -> Iterator[tuple[TurnMessage, list[str]]]:
    """Each message, with what a follow-up leans on: the line that it replies to, or its sender's last."""
    last = {each.participant: each.text for past in history for each in past.messages}
    for message in current.messages:
        quoted = [quote.text for quote in message.quotes if quote.kind == "reply" and quote.participant]
        yield message, quoted or ([last[message.participant]] if message.participant in last else [])
        last[message.participant] = message.text


def _question(message: TurnMessage) -> str:
    """Its text and what it forwards, or else what it brought, such as a voice message's transcript."""
    forwarded = [quote.text for quote in message.quotes if quote.kind == "forward"]
    text = "\n".join([message.text.removesuffix(FORWARD_NOTE), *forwarded])
    return text.strip() or "\n".join(file.text for file in message.files if file.text)
