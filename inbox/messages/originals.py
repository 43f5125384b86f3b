"""Finding, in our own log, the messages that others point at."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Q

from inbox.models import Alias, ChannelPlacement, Exposure, Message, Quote, SourceEvent


@dataclass(frozen=True)
class Original:
    """A message that this Deployment received, or a reply by it or a teammate."""

    event: SourceEvent | None = None
    """None if its text cannot be shown."""
    tier: str = ""
    participant: str = ""
    why_not: str = ""
    is_barred: bool = False
    """It was removed or refused, so no copy of it may be stored either."""


_REMOVED = Original(why_not=Quote.State.REMOVED.label, is_barred=True)
_REFUSED = Original(why_not=Quote.State.REFUSED.label, is_barred=True)
_NOTICE = Original(why_not="it is a notice that AstraBox posted")


def originals_of(quoting: Message, keys: Collection[str]) -> dict[str, Original]:
    """Look up the keys that `quoting` points at. One that names nothing we know is left out."""
    if not (keys := set(keys) - {""}):
        return {}
    receipts = Alias.objects.filter(deployment=quoting.deployment_id, key__in=keys, same_as="")
    replies = ChannelPlacement.objects.filter(
        channel=quoting.channel_id, key__in=keys, event__agent__isnull=False
    )
    received = Message.objects.filter(
        Q(facts_data__isnull=False) | Q(recalled_at__isnull=False),
        deployment=quoting.deployment_id,
        dedup_key__in=keys,
    )
    return {
        **dict.fromkeys(receipts.values_list("key", flat=True), _NOTICE),
        **{message.dedup_key: _received(message, quoting) for message in received.select_related("event")},
        **{
            reply.key: _REMOVED if reply.event.wiped_at else Original(reply.event)
            for reply in replies.select_related("event")
        },
    }


def _received(message: Message, quoting: Message) -> Original:
    if message.recalled_at or (message.event and message.event.wiped_at):
        return _REMOVED
    if message.event is None:
        return _REFUSED
    if message.channel_id != quoting.channel_id:
        return Original(participant=message.participant, why_not="it is in another chat")
    if message.exposure == Exposure.NONE:
        why_not = "it is a command or an answer to a question" if message.tier else "it is yet to be decided"
        return Original(participant=message.participant, why_not=why_not)
    return Original(message.event, message.tier, message.participant)
