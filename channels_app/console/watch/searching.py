"""What the search boxes of the lists match."""

import re

from django.db.models import Q

from deployments.models import Deployment
from inbox.models import Alias

_NUMBERED = re.compile(r"(?:(message|turn|session) *|#)?([0-9]{1,18})", re.IGNORECASE)
_TURKISH_I = set("iI\u0130\u0131")
_ID_FIELDS = {"message": "pk", "turn": "turn", "session": "turn__session"}


def matching_words(words: str) -> Q:
    """Match the text, the sender's name, or any ID that a message's page shows.

    It skips text that `Message.text` hides, since a match would give that away.
    """
    if not words:
        return Q()
    said = containing("event__text", words) | containing("event__sender_name", words)
    return (said & ~Q(tier="")) | _has_id(words)


def containing(field: str, words: str) -> Q:
    """Match a field that holds the words, in any letter case."""
    if words.isascii():
        return Q(**{f"{field}__icontains": words})
    # SQLite's LIKE, and PostgreSQL in the C locale, know the case of ASCII letters only.
    return Q(**{f"{field}__regex": "".join(map(_in_any_case, words))})


def _in_any_case(character: str) -> str:
    cases = {character, character.lower(), character.upper(), character.upper().lower()}
    cases |= {"ς"} if character.upper() == "Σ" else set()
    cases |= _TURKISH_I if character in _TURKISH_I else set()
    return f"(?:{'|'.join(map(re.escape, sorted(cases)))})"


def _has_id(words: str) -> Q:
    receipts = Alias.objects.filter(deployment__in=Deployment.objects.all(), key=words)
    found = Q(participant=words) | Q(dedup_key=words) | Q(channel__key=words) | Q(conversation__key=words)
    if numbered := _NUMBERED.fullmatch(words):
        found |= Q(**{_ID_FIELDS[(numbered[1] or "message").lower()]: int(numbered[2])})
    return found | Q(turn__in=receipts.values("turn"))
