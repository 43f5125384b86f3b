"""Renders a Turn's rows into what its runtime is handed.

History holds the IDs of SourceEvents and is rendered afresh each Turn, so a recalled or erased
text leaves every later prompt.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import cache
from sys import intern
from typing import Any, cast

from django.conf import settings

from astrabox.common import values
from astrabox.db.locks import release_connection
from astrabox.seams.agent_runtime import Answer, Exchange, TurnFile, TurnMessage, TurnQuote, TurnRequest
from astrabox.seams.tool import Account
from deployments.cache import Configuration
from deployments.model_choice import agent_model
from deployments.models import Agent, Deployment
from inbox.agent import downloads, files, knowledge, queries, voice
from inbox.agent.quoted import fetching, showing
from inbox.agent.speakers import author_of
from inbox.agent.tools.memory import memories_for
from inbox.models import Message, Question, Session, Turn
from inbox.turns.deferred import result_url

_HISTORY_TURNS = 40
_TURNS_WITH_IMAGES = 3
_UNFINISHED = {
    Turn.State.FAILED: "(I failed before I could answer this. An operator decides whether to retry it.)",
    Turn.State.STOPPED: "(I was told to stop before I answered this.)",
}

# More would be no quicker, and each takes a connection and holds a whole history twice over.
_readers = threading.Semaphore(2)


def build_request(configuration: Configuration, deployment: Deployment, turn: Turn) -> TurnRequest:
    agent, terms = deployment.agent, turn.terms
    if turn.inputs.get("unheard_thread"):
        fetching.fetch_thread(deployment, turn)
    with _readers:
        past = _past_turns(turn)
        events = _load_events([turn, *past])
        release_connection()
    if terms.context.from_ != "all":
        for pk in _strangers_lines(deployment, past):
            events.pop(pk, None)
    left_out = {pk for row in (turn, *past) for pk in row.inputs.get("left_out", ())}
    for pk in left_out.difference(turn.inputs["messages"]):
        events.pop(pk, None)
    # The reply to a refused message may repeat what the filter objects to.
    past = [row for row in past if left_out.isdisjoint(row.inputs["messages"])]
    # An `Answer` is only text, so one that brought files also joins the Turn's messages.
    own = [*turn.inputs["messages"], *_with_files(_answer_ids(turn.asides), events)]
    said = _messages(configuration, deployment, turn, past, events)
    current = _exchange({**turn.inputs, "messages": own}, said, turn.created_at.astimezone(deployment.zone))
    history = [exchange for row in past for exchange in _exchanges(row, said, deployment.zone)]
    role = configuration.role(terms.role)
    return TurnRequest(
        turn_id=str(turn.uid),
        session_id=turn.session_id,
        deployment_id=str(deployment.pk),
        agent_id=str(agent.pk),
        agent_name=agent.name,
        config=agent.runtime_config,
        secret=agent.secret,
        notes=_notes_of(agent),
        model=agent_model(agent, configuration),
        instructions=_instructions(configuration, agent, turn),
        steer=terms.steer,
        account=account_of(turn.session),
        conversation=turn.conversation.key if turn.conversation else None,
        direct=terms.direct,
        may_stay_silent=terms.may_stay_silent,
        current=current,
        history=history,
        answers=_answers(turn),
        state=turn.saved,
        result_url=result_url(turn),
        searches=knowledge.search_for_messages(agent, role, turn, current, history),
        needs_source=terms.needs_source,
        memories=memories_for(agent, turn),
        headers=agent.headers or {},
        history_key=f"{deployment.pk}:{turn.session_id}:{turn.session.history_after}",
    )


def account_of(session: Session) -> Account | None:
    user = session.account
    return Account(user.pk, user.get_username(), user.email) if user else None


def _notes_of(agent: Agent) -> str:
    return f"{agent.notes}\n\n{_manual()}" if agent.knows_manual else agent.notes


@cache
def _manual() -> str:
    return "\n\n".join(page.read_text(encoding="utf-8") for page in sorted(settings.MANUAL_DIR.rglob("*.md")))


def _instructions(configuration: Configuration, agent: Agent, turn: Turn) -> str:
    parts = [agent.instructions, configuration.role(turn.terms.role).instructions]
    for name, entity in turn.contexts.items():
        if context := configuration.contexts.get(name):
            parts.append(
                f"This conversation is about {name}{f' {entity!r}' if entity else ''}. {context.instructions}"
            )
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _messages(
    configuration: Configuration,
    deployment: Deployment,
    turn: Turn,
    past: Sequence[Any],
    events: Mapping[int, Any],
) -> dict[int, TurnMessage]:
    """Give each event its files and quotes, after fetching those that this Turn is asked about."""
    asked_about = [pk for pk in _asked_about(turn) if pk in events]
    if carrying := _with_files(asked_about, events):
        _fetch_files(deployment, turn, carrying)
    if past and (earlier := _with_files(past[-1].inputs["messages"], events)):
        downloads.fetch_missed(deployment, earlier, lease=turn)
    # An image that the model refused must not fail the following Turns too.
    recent = [turn, *(row for row in past[-_TURNS_WITH_IMAGES:] if row.state != Turn.State.FAILED)]
    with_images = {pk for row in recent for pk in _asked_about(row)}
    attached = files.for_events(deployment, _with_files(events, events), with_images=with_images)
    quoting = [pk for pk, event in events.items() if event.has_quotes]
    quoted = showing.for_events(
        configuration, deployment, turn, quoting, asked_about=asked_about, with_images=with_images
    )
    return {
        pk: _message(event, attached.get(pk, ()), quoted.get(pk, ()), configuration, deployment.agent)
        for pk, event in events.items()
    }


def _asked_about(turn: Any) -> list[int]:
    """A Turn's messages, the answers to its questions, and the root of the thread that it was called into."""
    return [*turn.inputs["messages"], *_answer_ids(turn.asides), *turn.inputs.get("root", ())]


def _past_turns(turn: Turn) -> list[Any]:
    rows = queries.turns_between(turn.session, turn.session.history_after, turn.pk).all(_HISTORY_TURNS)
    return [row for row in rows if row.state != Turn.State.REPLACED][::-1]


def _load_events(turns: Sequence[Any]) -> dict[int, Any]:
    ids = {pk for row in turns for pk in (*row.inputs["messages"], *row.inputs["context"])}
    ids |= {pk for row in turns if row.asides for pk in _answer_ids(row.asides)}
    return {row.id: row for row in queries.events_with_text(list(ids)).all()}


def _strangers_lines(deployment: Deployment, past: Sequence[Any]) -> Iterable[int]:
    """The strangers' lines that earlier Turns were shown, under a rule that allowed them."""
    shown = [pk for row in past if row.context_from == "all" for pk in row.inputs["context"]]
    if not shown:
        return ()
    lines = Message.objects.filter(deployment=deployment, event__in=shown, event__agent=None, turn=None)
    return lines.filter(tier="stranger").values_list("event", flat=True)


def _answer_ids(asides: Sequence[Mapping[str, Any]]) -> list[int]:
    return [aside["answer"] for aside in asides if aside.get("answer")]


def _with_files(ids: Iterable[int], events: Mapping[int, Any]) -> list[int]:
    return [pk for pk in ids if pk in events and events[pk].has_files]


def _fetch_files(deployment: Deployment, turn: Turn, event_ids: Sequence[int]) -> None:
    for message in Message.objects.filter(deployment=deployment, event__in=event_ids).order_by("id"):
        downloads.fetch_all(deployment, message, lease=turn)
        voice.transcribe_and_post(deployment, message, lease=turn)


def _message(
    event: Any,
    attached: Sequence[TurnFile],
    quoted: Sequence[TurnQuote],
    configuration: Configuration,
    agent: Agent,
) -> TurnMessage:
    # A history has hundreds of messages and a few speakers, and every running Turn holds one.
    kind, speaker, participant = map(
        intern, (event.kind, author_of(event, configuration, agent), event.participant)
    )
    return TurnMessage(
        event.id,
        cast(Any, kind),
        speaker,
        participant,
        event.text,
        event.sent_at,
        tuple(attached),
        tuple(quoted),
    )


def _exchange(
    inputs: Mapping[str, Any], said: Mapping[int, TurnMessage], at: datetime | None, reply: str = ""
) -> Exchange:
    return Exchange(
        messages=tuple(said[pk] for pk in inputs["messages"] if pk in said),
        context=tuple(said[pk] for pk in inputs["context"] if pk in said),
        context_header=inputs.get("header", ""),
        reply=reply,
        at=at,
    )


def _exchanges(past: Any, said: Mapping[int, TurnMessage], zone: tzinfo) -> Iterator[Exchange]:
    inputs, at = past.inputs, past.created_at.astimezone(zone)
    for aside in past.asides:
        yield _exchange(inputs, said, at, aside["said"])
        inputs, at = {"messages": [aside.get("answer")], "context": []}, None
    if not past.asides or past.text or any(inputs["messages"]):
        yield _exchange(inputs, said, at, past.text or _UNFINISHED.get(past.state, ""))


def _answers(turn: Turn) -> list[tuple[str, Answer]]:
    answered = turn.questions.filter(state=Question.State.ANSWERED).order_by("id") if turn.asides else ()
    return [(question.ask.title, values.load(Answer, question.answer)) for question in answered]
