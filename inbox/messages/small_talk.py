"""Recognising English lines that neither ask nor answer anything. See docs/help-channel.md.

The whole line must be made of these phrases, so "same here, a restart fixed it" is none of them.
"""

import re
from collections.abc import Iterable
from enum import Enum

_LONGEST = 200
_MENTION = re.compile(r"<?@\S+")
_WORD = re.compile(r"\+1|\w+|[👍🙏👌]")
_APOSTROPHE = re.compile("['\u2019]")


class SmallTalk(Enum):
    """Each value matches one phrase. A line of several is of the first kind that it has."""

    SAME_HERE = (
        r"\+1|me too|ditto|bump|following|same here|any (?:updates?|news|luck|solution)(?: on this)?"
        r"|(?:(?:i|im|i am|we|we are) (?:also )?)?(?:(?:have|having|get|getting|see|seeing) )?(?:the )?"
        r"same (?:problem|issue|error|question)(?: here| too| as well)?(?: (?:on|with) \w+)?"
    )
    THANKS = r"(?:(?:many )?thanks|thank you|thx|ty|cheers)(?: a lot| (?:so|very) much| again| anyway)?|🙏"
    GREETING = r"(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there| all| everyone)?"
    ACKNOWLEDGEMENT = (
        r"ok|okay|great|perfect|cool|nice|got it|never ?mind|nvm|👍|👌"
        r"|(?:(?:that|it|this|i) )?(?:worked|works|helped|helps|did it|(?:fixed|solved)(?: it)?)(?: now)?"
    )


_ANY = re.compile("(?:(?:{}) )+".format("|".join(kind.value for kind in SmallTalk)))


def small_talk(text: str, names: Iterable[str]) -> SmallTalk | None:
    """Return the kind of a line that says nothing else, apart from mentions and these names."""
    if len(text) > _LONGEST:
        return None
    named = {word for name in names for word in _words(name)}
    words = _words(_MENTION.sub(" ", text))
    # A name may also be a word of a phrase, as in "Help Me Bot".
    for kept in (words, [word for word in words if word not in named]):
        line = "".join(f"{word} " for word in kept)
        if _ANY.fullmatch(line):
            return next(kind for kind in SmallTalk if re.search(rf"(?<!\S)(?:{kind.value}) ", line))
    return None


def _words(text: str) -> list[str]:
    return _WORD.findall(_APOSTROPHE.sub("", text.casefold()))
