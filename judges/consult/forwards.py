"""Finding who wrote a forwarded message, where the platform leaves that out of the forward.

It happens once the forward is stored and before it is decided. Until then its text is shown to nobody.
"""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError

from astrabox.common import values
from astrabox.common.redaction import describe_error
from astrabox.seams.channel import ChannelCopy
from astrabox.work.leases import LeaseLost
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from inbox.locks import team_lock
from inbox.messages import quotes
from inbox.models import Message, Quote
from judges.consult.authors import tier_by_rules

logger = logging.getLogger(__name__)


def find_authors(deployment: Deployment, message: Message) -> None:
    """Give each of a leased message's forwards its author, and apply the chat's rules to them."""
    origins = message.facts.forward_origins or {}
    originals = {key: _fetch(deployment, message, key, origin) for key, origin in origins.items()}
    with team_lock(deployment.agent):
        message.write(facts_data=values.dump(dataclasses.replace(message.facts, forward_origins=None)))
        for quote in message.quotes.filter(
            kind=Quote.Kind.FORWARD, state=Quote.State.COPIED, key__in=origins
        ):
            known = ChannelCopy(participant=quote.participant, sender_name=quote.sender_name)
            _attribute(deployment, message, quote, originals[quote.key] or known)


def _fetch(
    deployment: Deployment, message: Message, key: str, origin: Mapping[str, Any]
) -> ChannelCopy | None:
    """Return None if the bot cannot read the original."""
    try:
        binding = trusted_binding(deployment)
        fetching = deployment.provider.fetch_message(binding=binding, reply_context=origin, key=key)
        return message.wait_for(fetching, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        logger.warning("The author of a forwarded message could not be found: %s", describe_error(error))
        return None


def _attribute(deployment: Deployment, message: Message, quote: Quote, original: ChannelCopy) -> None:
    # With no known author, it counts as its forwarder's.
    tier = tier_by_rules(deployment, message, original) if original.participant else "member"
    row = Quote.objects.filter(pk=quote.pk)
    if tier == "blocked":
        quotes.clear(row, Quote.State.REFUSED)
        return
    named, _ = quotes.copied(message, Quote.Kind.FORWARD, original, tier)
    row.update(participant=named.participant, sender_name=named.sender_name, is_own=named.is_own, tier=tier)
