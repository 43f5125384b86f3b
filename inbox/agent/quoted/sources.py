"""Finding where the text of each quote comes from, and whether the chat's rule lets it be shown."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from astrabox.seams.chat_policy import ContextRule
from deployments.models import Deployment
from inbox.messages.originals import Original, originals_of
from inbox.models import Quote, SourceEvent


@dataclass(frozen=True)
class Source:
    """A quote, with its original if our own log has the last word on that."""

    quote: Quote
    original: Original | None

    @property
    def event(self) -> SourceEvent | None:
        return self.original.event if self.original else None

    @property
    def is_copy(self) -> bool:
        return self.original is None and self.quote.state == Quote.State.COPIED

    @property
    def why_absent(self) -> str:
        """Why there is no text, or an empty string if there is."""
        if self.original:
            return self.original.why_not
        if not self.is_copy:
            return Quote.State(self.quote.state).label
        return "" if self.quote.tier else "its author is yet to be checked"

    def why_hidden(self, rule: ContextRule, reader_id: UUID) -> str:
        """Why this Agent is not shown the text, or an empty string if it is."""
        if self.why_absent:
            return self.why_absent
        if self.event and self.event.agent_id:
            return "" if rule.peers or self.event.agent_id == reader_id else "it is a teammate's reply"
        stranger = (self.original or self.quote).tier == "stranger"
        return "its author is not a member" if stranger and rule.from_ != "all" else ""


def sources_of(deployment: Deployment, event_ids: Collection[int]) -> dict[int, list[Source]]:
    """Find what each event points at. A reply to a forward points at the forwarded messages too."""
    found = _by_event(Quote.objects.filter(message__deployment=deployment, message__event__in=event_ids))
    events = (source.event for sources in found.values() for source in sources)
    quoted = {event.pk for event in events if event and event.has_quotes}
    forwards = Quote.objects.filter(kind=Quote.Kind.FORWARD, message__deployment=deployment)
    inner = _by_event(forwards.filter(message__event__in=quoted, message__tier__in=("member", "owner")))
    return {
        event_id: [
            each
            for source in sources
            for each in (source, *inner.get(source.event.pk if source.event else 0, ()))
        ]
        for event_id, sources in found.items()
    }


def _by_event(rows: QuerySet[Quote]) -> dict[int, list[Source]]:
    quotes = list(rows.select_related("message").order_by("id"))
    by_chat: dict[int | None, list[Quote]] = defaultdict(list)
    for quote in quotes:
        by_chat[quote.message.channel_id].append(quote)
    found: dict[int, list[Source]] = defaultdict(list)
    for together in by_chat.values():
        originals = originals_of(together[0].message, [quote.key for quote in together])
        for quote in together:
            found[quote.message.event_id or 0].append(_source(quote, originals.get(quote.key)))
    return found


def _source(quote: Quote, original: Original | None) -> Source:
    """Choose where a quote's text comes from.

    A forward shows its own copy, wherever the original is, unless that was removed or refused.
    """
    own_copy = quote.kind == Quote.Kind.FORWARD and quote.state != Quote.State.NAMED
    return Source(quote, None if own_copy and not (original and original.is_barred) else original)
