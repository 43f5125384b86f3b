"""Turning the quotes of a Turn's messages, and of its history, into what a runtime is handed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

from astrabox.seams.agent_runtime import TurnFile, TurnQuote
from deployments.cache import Configuration
from deployments.models import Agent, Deployment
from inbox.agent import downloads, files, voice
from inbox.agent.quoted import fetching
from inbox.agent.quoted.sources import Source, sources_of
from inbox.agent.speakers import author_of, own_name, speaker_of
from inbox.models import Message, Quote, Turn


def for_events(
    configuration: Configuration,
    deployment: Deployment,
    turn: Turn,
    event_ids: Collection[int],
    *,
    asked_about: Collection[int],
    with_images: Collection[int],
) -> dict[int, list[TurnQuote]]:
    """What each event points at. Missing texts and files are fetched only for those in `asked_about`."""
    if not event_ids:
        return {}
    found = _completed(deployment, turn, event_ids, asked_about)
    rule, agent = turn.terms.context, deployment.agent
    shown = {pk: [s for s in sources if not s.why_hidden(rule, agent.pk)] for pk, sources in found.items()}
    _fetch_files(deployment, turn, _of(shown, asked_about))
    everything, with_image = _of(shown, event_ids), _of(shown, with_images)
    received = files.for_events(deployment, _event_ids(everything), with_images=_event_ids(with_image))
    copied = files.for_quotes(_copy_ids(everything), with_images=_copy_ids(with_image))

    def quote(source: Source) -> TurnQuote:
        if missing := source.why_hidden(rule, agent.pk):
            return TurnQuote(cast(Any, source.quote.kind), missing=missing)
        attached = received.get(source.event.pk) if source.event else copied.get(source.quote.pk)
        return _shown(source, attached or (), configuration, agent)

    return {pk: list(map(quote, sources)) for pk, sources in found.items()}


def _completed(
    deployment: Deployment, turn: Turn, event_ids: Collection[int], asked_about: Collection[int]
) -> dict[int, list[Source]]:
    found = sources_of(deployment, event_ids)
    new = {*asked_about, *turn.inputs["context"]}
    changes = [
        fetching.complete(deployment, turn, found.get(pk, ()), fetch=pk in asked_about) for pk in sorted(new)
    ]
    return sources_of(deployment, event_ids) if any(changes) else found


def _of(sources: Mapping[int, list[Source]], event_ids: Iterable[int]) -> list[Source]:
    return [source for pk in event_ids for source in sources.get(pk, ())]


def _event_ids(sources: Iterable[Source]) -> set[int]:
    return {source.event.pk for source in sources if source.event and source.event.has_files}


def _copy_ids(sources: Iterable[Source]) -> set[int]:
    return {source.quote.pk for source in sources if source.is_copy}


def _fetch_files(deployment: Deployment, turn: Turn, sources: Sequence[Source]) -> None:
    for message in Message.objects.filter(deployment=deployment, event__in=_event_ids(sources)):
        downloads.fetch_all(deployment, message, lease=turn)
        voice.transcribe_and_post(deployment, message, lease=turn)
    for quote in Quote.objects.filter(pk__in=_copy_ids(sources), attachments__isnull=False).distinct():
        downloads.fetch_all(deployment, quote, lease=turn)


def _shown(
    source: Source, attached: Sequence[TurnFile], configuration: Configuration, reader: Agent
) -> TurnQuote:
    quote, event, kind = source.quote, source.event, cast(Any, source.quote.kind)
    if event:
        author = author_of(event, configuration, reader)
        return TurnQuote(kind, event.pk, author, event.participant, event.text, tuple(attached))
    author = own_name(reader) if quote.is_own else speaker_of(quote.sender_name, quote.participant)
    return TurnQuote(kind, None, author, quote.participant, quote.text, tuple(attached))
