"""Recognising English lines that neither ask nor answer anything. See docs/help-channel.md.

The whole line must be made of these phrases, so "same here, a restart fixed it" is none of them.
"""

import re
from collections.abc import Iterable
from enum import Enum

_LONGEST = 200
_EVERYONE = "(?: (?:there|all|everyone|everybody|folks|guys|team))?"
_MENTION = re.compile(r"<?@\S+")
_WORD = re.compile(r"\+1|\w+|[👍🙏👌]")
_PADDING = re.compile(r":[\w+-]{1,60}:|\b(?:please|pls|plz|any ideas?)\b", re.IGNORECASE)
_APOSTROPHE = re.compile("['\u2019]")


class SmallTalk(Enum):
    """Each value matches one phrase. A line of several is of the first kind that it has."""

    SAME_HERE = (
        r"\+1|me too|ditto|bump|following|same here|any (?:updates?|news|luck|solution)(?: on this)?"
        r"|(?:(?:i|im|i am|we|we are) (?:also )?)?(?:(?:have|having|get|getting|see|seeing) )?(?:the )?"
        r"same (?:problem|issue|error|question)(?: here| too| as well)?(?: (?:on|with) \w+)?"
    )
    THANKS = (
        r"(?:(?:many )?thanks|thank you|thx|ty|cheers)"
        rf"(?: a lot| (?:so|very) much| again| anyway| in advance)?{_EVERYONE}|🙏"
    )
    GREETING = rf"(?:hi|hiya|hello|hey|good (?:morning|afternoon|evening)){_EVERYONE}"
    ACKNOWLEDGEMENT = (
        r"ok|okay|great|perfect|cool|nice|got it|never ?mind|nvm|👍|👌"
        r"|(?:(?:that|it|this|i) )?(?:worked|works|helped|helps|did it|(?:fixed|solved)(?: it)?)(?: now)?"
    )


# Each phrase is atomic, because "fixed it fixed it" can be split in many ways.
_ANY = re.compile("(?>(?:{}) )+".format("|".join(kind.value for kind in SmallTalk)))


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
            kinds = [kind for kind in SmallTalk if re.search(rf"(?<!\S)(?:{kind.value}) ", line)]
            asks_if_it_works = "?" in text and SmallTalk.ACKNOWLEDGEMENT in kinds
            return None if asks_if_it_works and kinds[0] != SmallTalk.SAME_HERE else kinds[0]
    return None


def asks_nothing(text: str) -> bool:
    """Whether it is only greetings, thanks and the like, mentions or emoji."""
    text = _PADDING.sub(" ", text)
    has_words = any(map(str.isalnum, _MENTION.sub(" ", text)))
    return not has_words or small_talk(text, ()) not in (None, SmallTalk.SAME_HERE)


def _words(text: str) -> list[str]:
    return _WORD.findall(_APOSTROPHE.sub("", text.casefold()))
