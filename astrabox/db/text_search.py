"""Finding words in a column, with the same result on SQLite and PostgreSQL."""

import re

from django.db.models import Q

_TURKISH_I = set("iI\u0130\u0131")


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
