"""Which feature contexts a Turn is about."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astrabox.seams.chat_policy import Attach
from deployments.cache import Configuration
from inbox.messages.facts import Terms
from inbox.models import Admission, Session, SourceEvent

logger = logging.getLogger(__name__)

_SEARCHED_CHARS = 4000
_ENTITY_CHARS = 200


class _Held(NamedTuple):
    """An entry of `Session.attached`."""

    entity: str | None
    turns_left: int
    source: int | None = None
    """The SourceEvent that brought it in."""


_Link = tuple[Attach, int | None]


def attach(
    configuration: Configuration, session: Session, terms: Terms, batch: Sequence[Admission]
) -> dict[str, str | None]:
    """Return the new Turn's feature contexts, each with its entity, and count the Turn against `keep`."""
    admitted = [name for name in configuration.role(terms.role).contexts if name in configuration.contexts]
    state = _still_held(session, admitted)
    engaged = _engaged(batch) if terms.attach else ()
    pinned = [(Attach(name, entity), None) for name, entity in terms.pins.items()]
    # Later links win, so a pin holds its context to its entity whatever the message names.
    for link, source in (*_matched(configuration, admitted, batch), *engaged, *pinned):
        if link.context in admitted:
            state[link.context] = _Held(link.entity, configuration.contexts[link.context].keep, source)
        else:
            why = (
                f"the role {terms.role} does not admit it"
                if link.context in configuration.contexts
                else "it is unknown"
            )
            logger.warning("The feature context %r is dropped: %s.", link.context, why)
    remaining = {
        name: [entity, left - 1, source] for name, (entity, left, source) in state.items() if left > 1
    }
    if remaining != session.attached:
        session.attached = remaining
        session.save(update_fields=["attached"])
    return {name: held.entity for name, held in state.items()}


def _still_held(session: Session, admitted: Sequence[str]) -> dict[str, _Held]:
    """Return the Session's attached contexts, without those whose message was recalled.

    An entity is a piece of that message's text.
    """
    state = {name: _Held(*held) for name, held in session.attached.items() if name in admitted}
    if sources := [held.source for held in state.values() if held.source]:
        wiped = {
            *SourceEvent.objects.filter(pk__in=sources).exclude(wiped_at=None).values_list("pk", flat=True)
        }
        return {name: held for name, held in state.items() if held.source not in wiped}
    return state


def _engaged(batch: Sequence[Admission]) -> Iterator[_Link]:
    for admission in batch:
        for link in admission.message.terms.attach if admission.message else ():
            yield link, admission.event_id


def _matched(
    configuration: Configuration, names: Sequence[str], batch: Sequence[Admission]
) -> Iterator[_Link]:
    for name in names:
        pattern = configuration.contexts[name].when
        for admission in batch if pattern else ():
            if match := re.search(pattern, admission.event.text[:_SEARCHED_CHARS]):
                entity = match[1] if match.re.groups else None
                yield Attach(name, entity and entity[:_ENTITY_CHARS]), admission.event_id
