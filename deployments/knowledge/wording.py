"""What the wording of two questions says about whether they ask the same. The cues are English."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from deployments.knowledge import words

# A mention stands apart. Within a sentence, "@property" may be what is asked about.
_CHAT_MANNERS = re.compile(
    r"<@\S+|(?:^|(?<=[,.!?] ))(?:@[^\s/]+(?: |$))+"
    r"|(?:^|(?<=[.!?] ))(?:hi|hiya|hey|hello|good (?:morning|afternoon|evening)|morning(?=[,.!]))\b"
    r"(?: (?:all|everyone|everybody|folks|guys|team|there)\b(?=[,.!]))?[,.!]*"
    r"|\b(?:thanks(?: in advance)?|thank you|thx|please|pls|plz|any ideas?)\b[,.!?]*"
)
_RUN_TOGETHER = re.compile(r"\b(what|where|when|who|how)s\b")
_HELPING_VERB = r"(?:am|are|can|could|did|do|does|has|have|is|may|must|should|was|will|would)\b"
# What kind of answer a question expects. "What" can expect any.
_KINDS = {
    "amount": re.compile(r"\bhow (?:many|much)\b"),
    "time": re.compile(
        rf"\bwhen(?: {_HELPING_VERB}|'s)|\bhow (?:long|often|soon|many (?:hours|days|weeks|months|years))\b"
        r"|\b(?:what|which) (?:day|date|time)\b"
    ),
    "way": re.compile(rf"\b(?:where|who|how to)\b|\bhow {_HELPING_VERB}|^(?:can i|is there)\b"),
    "cause": re.compile(r"\bwhy\b"),
}
_YES_OR_NO = re.compile(_HELPING_VERB + r"(?! (?:any|some)(?:one|body)\b| you (?:know|tell)\b)")
_TURNING_PREFIX = re.compile(r"^(?:de|dis|down|en|ex|im|in|un|up)(?=\w{3})")
_OPPOSITES = {"on": "off", "in": "out", "with": "without"}
# Each of these puts one thing before it and another after it: "CSV to JSON", "faster than".
_PIVOTS = {"to", "than", "before", "after"}
_OPPOSITE_SIDES = {"from": "to", "before": "after"}
_ARROW = re.compile(r"-+>|=>|\u2192|\b(?:into|onto)\b")
# Articles, and a "to" that only leads to a verb.
_FILLER = re.compile(
    r"\b(?:an?|the|my|our|your"
    r"|(?:how|where|when|what|want|need|like|have|try|trying|way|able|unable|possible) to)\b"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NUMBER_AFTER = re.compile(rf"([^\d\s]{{0,20}}) ?({_NUMBER.pattern})")
_FLAG = re.compile(r"(?<![\w-])-[A-Za-z]\b")
_SIGNED = re.compile(
    r"\b[a-z]{1,30}[+#]+(?![a-z])|[$\xa3\xa5\u20a0-\u20bf]|(?<![^ `])[!=<>&|+*/%^~]+(?![^ `?])"
)
# "A" is a name in "plan A", but "s" is none in "what's", and "u" is "you".
_LETTER = re.compile(r"(?<![^ (`\"])[B-HJ-Zb-hj-tv-z](?![\w'+#-]|\.\w)|(?<=[a-z] )A\b")
_LONG_WORD = re.compile(r"\b[a-z]{5,20}\b")
_MOST_WORDS = 3000


@dataclass(frozen=True)
class Wording:
    text: str
    """The question in lower case, without greetings, thanks and mentions."""
    words: frozenset[str]
    kinds: frozenset[str]
    """The kinds of answer that would fit. Empty if the wording does not say."""
    literals: frozenset[str]
    """What means something else after any change: "3.12", "C++", "-v", "==" or the "B" of "plan B"."""

    @classmethod
    def of(cls, question: str, spelling: "Spelling | None" = None) -> "Wording":
        question = " ".join(question.replace("\u2019", "'").split())
        text = _RUN_TOGETHER.sub(r"\1 is", question.lower())
        # Twice, as a greeting may follow a mention.
        for _ in range(2):
            text = " ".join(_CHAT_MANNERS.sub(" ", text).split()).strip(" ,.!?") or text
        text = spelling.corrected(text) if spelling else text
        kinds = {kind for kind, cue in _KINDS.items() if cue.search(text)}
        if _YES_OR_NO.match(text):
            kinds.add("whether")
        return cls(
            f"{text}?", frozenset(words.asked(text) or [text]), frozenset(kinds), _literals(question, text)
        )

    def shared(self, other: "Wording") -> float:
        """The share of the longer question's words that the other has."""
        return len(self.words & other.words) / max(len(self.words), len(other.words))

    def contradicts(self, other: "Wording") -> bool:
        """Whether they differ in the kind of answer, a literal, the direction, a "not" or an opposite.

        Neither an embedding model nor the share of words in common sees much difference in any of these.
        """
        if self.kinds and other.kinds and not self.kinds & other.kinds:
            return True
        if self.literals - other.literals and other.literals - self.literals:
            return True
        if _has_opposite(self.text, other.text) or _has_opposite(other.text, self.text):
            return True
        if _is_reversed(self.text, other.text) or _swaps_numbers(self.text, other.text):
            return True
        # Only if nothing else differs, because "I cannot log in" does ask "How do I log in?".
        if (self.words, self.kinds) == (other.words, other.kinds):
            return bool(words.denials(self.text)) != bool(words.denials(other.text))
        ours, theirs = self.words - other.words, other.words - self.words
        return (_has_number(ours) and _has_number(theirs)) or not _roots(ours).isdisjoint(_roots(theirs))


class Spelling:
    """Corrects a one-letter typo, if that gives a word which the known texts use more often.

    A wrong letter is left alone, as it too often makes another word: "charge" and "change".
    """

    def __init__(self, texts: Iterable[str]) -> None:
        uses = Counter(word for text in texts for word in _LONG_WORD.findall(text.lower()))
        self._meant = {
            slip: word
            for word, count in reversed(uses.most_common(_MOST_WORDS))
            for slip in _slips(word)
            if uses[slip] < count
        }

    def corrected(self, text: str) -> str:
        return _LONG_WORD.sub(lambda word: self._meant.get(word[0], word[0]), text)


def _slips(word: str) -> Iterator[str]:
    """The word with an inner letter dropped, doubled or swapped with the next."""
    for n in range(1, len(word) - 1):
        yield word[:n] + word[n + 1 :]
        yield word[: n + 1] + word[n:]
        yield word[:n] + word[n + 1] + word[n] + word[n + 2 :]


def _literals(question: str, text: str) -> frozenset[str]:
    """`text` is the question without its manners. A flag and the letter A need the case that was typed."""
    numbers = [number.removesuffix(".0") for number in _NUMBER.findall(text)]
    letters = [letter.lower() for letter in _LETTER.findall(question)]
    return frozenset([*numbers, *letters, *_FLAG.findall(question), *_SIGNED.findall(text)])


def _is_reversed(one: str, other: str) -> bool:
    """Whether one says "from Jira" and the other "to Jira", or two things change sides around a pivot."""
    ours, theirs = (_FILLER.sub(" ", _ARROW.sub(" to ", text)) for text in (one, other))
    if _has_opposite_side(ours, theirs) or _has_opposite_side(theirs, ours):
        return True
    for pivot in _PIVOTS:
        (our_left, our_right), (their_left, their_right) = _sides(ours, pivot), _sides(theirs, pivot)
        if our_left & their_right and our_right & their_left:
            return True
    return False


def _has_opposite_side(one: str, other: str) -> bool:
    ours, theirs = (set(pairwise(re.findall(r"\w+(?:\.\d+)*[+#]*", text))) for text in (one, other))
    turned = {(_OPPOSITE_SIDES[small], word) for small, word in ours - theirs if small in _OPPOSITE_SIDES}
    return not turned.isdisjoint(theirs - ours)


def _sides(text: str, pivot: str) -> tuple[set[str], set[str]]:
    """The words that stand only before the pivot's last use, and those only after it."""
    left, _, right = text.rpartition(f" {pivot} ")
    before, after = set(words.asked(left)), set(words.asked(right))
    return before - after, after - before


def _swaps_numbers(one: str, other: str) -> bool:
    """Whether the same numbers come in another order, and after other words. This holds in any language."""
    ours, theirs = _NUMBER.findall(one), _NUMBER.findall(other)
    moved = ours != theirs and sorted(ours) == sorted(theirs)
    return moved and set(_NUMBER_AFTER.findall(one)) != set(_NUMBER_AFTER.findall(other))


def _has_number(found: Iterable[str]) -> bool:
    return any(map(str.isdigit, "".join(found)))


def _has_opposite(one: str, other: str) -> bool:
    """Whether only one says "log in", say, and only the other "log out"."""
    ours, theirs = (set(pairwise(re.findall(r"\w+", text))) for text in (one, other))
    turned = {(word, _OPPOSITES[small]) for word, small in ours - theirs if small in _OPPOSITES}
    return not turned.isdisjoint(theirs - ours)


def _roots(found: Iterable[str]) -> set[str]:
    return {_TURNING_PREFIX.sub("", word) for word in found}
