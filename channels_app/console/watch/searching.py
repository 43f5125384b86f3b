"""What the search box of the Messages list matches."""

import re

from django.db.models import Q

from astrabox.db.text_search import containing
from deployments.models import Deployment
from inbox.models import Alias

_NUMBERED = re.compile(r"(?:(message|turn|session) *|#)?([0-9]{1,18})", re.IGNORECASE)
_ID_FIELDS = {"message": "pk", "turn": "turn", "session": "turn__session"}


def matching_words(words: str) -> Q:
    """Match the text, the sender's name, or any ID that a message's page shows.

    It skips text that `Message.text` hides, since a match would give that away.
    """
    if not words:
        return Q()
    said = containing("event__text", words) | containing("event__sender_name", words)
    return (said & ~Q(tier="")) | _has_id(words)


def _has_id(words: str) -> Q:
    receipts = Alias.objects.filter(deployment__in=Deployment.objects.all(), key=words)
    found = Q(participant=words) | Q(dedup_key=words) | Q(channel__key=words) | Q(conversation__key=words)
    if numbered := _NUMBERED.fullmatch(words):
        found |= Q(**{_ID_FIELDS[(numbered[1] or "message").lower()]: int(numbered[2])})
    return found | Q(turn__in=receipts.values("turn"))
