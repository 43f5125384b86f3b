"""Fetching, as a Turn starts, the messages that it points at and that we never received.

A failure is stored on the Quote, and the Turn runs without the text.
"""

import dataclasses
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError

from astrabox.common.redaction import ExplainedError, describe_error
from astrabox.seams.channel import ChannelCopy, ChannelRoom
from astrabox.seams.channel.checks import implements
from astrabox.work.leases import LeaseLost
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from inbox.agent.quoted.sources import Source
from inbox.agent.retrying import with_retries
from inbox.locks import team_lock
from inbox.messages import quotes
from inbox.messages.originals import originals_of
from inbox.models import Message, Quote, Turn
from inbox.signals import tier_wanted

logger = logging.getLogger(__name__)

THREAD_REPLIES = 50
"""How many of a thread's latest replies are fetched, beside its root."""

T = TypeVar("T")


def fetch_thread(deployment: Deployment, turn: Turn) -> None:
    """Store what was said in the Turn's thread before the Agent was there. It is fetched only once."""
    message = turn.message
    if not (message and _can(deployment, message, "fetch_thread")):
        return
    if not message.quotes.filter(kind=Quote.Kind.THREAD).exists():
        fetch = partial(_thread, deployment, turn, message)
        _store(deployment, message, _attempt(turn, fetch, message, Quote.Kind.THREAD))


def complete(deployment: Deployment, turn: Turn, sources: Iterable[Source], *, fetch: bool) -> bool:
    """Settle the tier of each copy's author, and with `fetch` get the missing texts. True if any changed."""
    changed = False
    for quote in (source.quote for source in sources if source.original is None):
        if quote.state == Quote.State.COPIED and not quote.tier:
            changed |= _settle_tier(deployment, turn, quote)
        elif fetch and quote.state == Quote.State.NAMED and quote.key:
            changed |= _fetch_original(deployment, turn, quote)
    return changed


def _can(deployment: Deployment, message: Message, method: str) -> bool:
    routed = message.reply_context is not None
    return routed and deployment.provider_installed and implements(deployment.provider, method)


def _thread(deployment: Deployment, turn: Turn, message: Message) -> list[quotes.Draft]:
    facts, kind, most = message.facts, Quote.Kind.THREAD, THREAD_REPLIES
    assert facts.thread_root is not None
    fetching = deployment.provider.fetch_thread(
        binding=trusted_binding(deployment),
        reply_context=message.reply_context,
        room=facts.room or ChannelRoom(facts.chat),
        thread=facts.thread_root,
        before=str(facts.message_id or message.dedup_key),
        limit=most + 1,  # One more than is kept shows whether there are others.
    )
    copies = _wait(turn, fetching)
    root = [copy for copy in copies if copy.key == facts.thread_root.key]
    # Only the first message's files are fetched.
    replies = [dataclasses.replace(copy, attachments=()) for copy in copies if copy not in root]
    tiers: dict[str | None, str] = {}

    def drafts(wanted: Sequence[ChannelCopy]) -> Iterable[quotes.Draft]:
        known = originals_of(message, [copy.key or "" for copy in wanted])
        for copy in (copy for copy in wanted if copy.content and copy.key not in known):
            if copy.participant not in tiers:
                tiers[copy.participant] = _tier(deployment, turn, message, copy)
            yield quotes.copied(message, kind, copy, tiers[copy.participant])

    cut = [quotes.bare(message, kind, Quote.State.CUT)] if len(replies) > most else []
    return [*drafts(root), *cut, *drafts(replies[-most:])]


def _fetch_original(deployment: Deployment, turn: Turn, quote: Quote) -> bool:
    message, kind = quote.message, Quote.Kind(quote.kind)
    if not _can(deployment, message, "fetch_message"):
        return False

    def fetch() -> list[quotes.Draft]:
        fetching = deployment.provider.fetch_message(
            binding=trusted_binding(deployment), reply_context=message.reply_context, key=quote.key
        )
        copy = _wait(turn, fetching)
        if copy is None or not copy.content:
            raise ExplainedError("The platform has no such message, or does not show it to the bot.")
        copy = dataclasses.replace(copy, key=quote.key)
        return [quotes.copied(message, kind, copy, _tier(deployment, turn, message, copy))]

    _store(deployment, message, _attempt(turn, fetch, message, kind, quote.key), replacing=quote)
    return True


def _wait(turn: Turn, fetching: Awaitable[T]) -> T:
    try:
        return turn.wait_for(fetching, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
    except TimeoutError:
        raise ExplainedError(f"No answer came within {settings.PLUGIN_TIMEOUT_SECONDS:g} s.") from None


def _attempt(
    turn: Turn, fetch: Callable[[], list[quotes.Draft]], message: Message, kind: Quote.Kind, key: str = ""
) -> list[quotes.Draft]:
    """Run `fetch`, or return a Quote that says why it failed."""
    try:
        return with_retries(fetch, turn)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        failed, files = quotes.bare(message, kind, Quote.State.FAILED, key)
        failed.error = describe_error(error)
        logger.warning("An earlier message could not be fetched: %s", failed.error)
        return [(failed, files)]


def _store(
    deployment: Deployment, message: Message, drafts: list[quotes.Draft], replacing: Quote | None = None
) -> None:
    """Save what was fetched, apart from anything that was recalled or erased meanwhile."""
    with team_lock(deployment.agent):
        if not Message.objects.filter(pk=message.pk, event__isnull=False, event__wiped_at=None).exists():
            return
        if replacing and not Quote.objects.filter(pk=replacing.pk, state=Quote.State.NAMED).delete()[0]:
            return
        known = originals_of(message, [quote.key for quote, _ in drafts])
        barred = {key for key, original in known.items() if original.is_barred}
        quotes.save(message, [draft for draft in drafts if draft[0].key not in barred])


def _tier(deployment: Deployment, turn: Turn, message: Message, copy: ChannelCopy) -> str:
    ((_, tier),) = tier_wanted.send(Quote, deployment=deployment, message=message, copy=copy, lease=turn)
    return str(tier)


def _settle_tier(deployment: Deployment, turn: Turn, quote: Quote) -> bool:
    """Look up and store the tier of a quote's author.

    If the chat policy or the platform fails, the text stays hidden.
    """
    author = ChannelCopy(participant=quote.participant, sender_name=quote.sender_name)
    try:
        tier = _tier(deployment, turn, quote.message, author)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.warning("The author of a quoted message could not be checked: %s", describe_error(error))
        return False
    row = Quote.objects.filter(pk=quote.pk, state=Quote.State.COPIED)
    with team_lock(deployment.agent):
        if tier == "blocked":
            quotes.clear(row, Quote.State.REFUSED)
        else:
            row.update(tier=tier)
    return True
