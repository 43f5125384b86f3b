"""The words that a text is indexed and searched by."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import Stemmer

_MOST_ASKED = 64
_COMMON = """
a about also am an and any anybody anyone anything are as at be been being but by can could d did do does
for from get had has have he hello her hey hi him his how i if in into is it its just know ll m many me mean
meant more much my need no not of on or our please re s she should so some t tell than thank thanks that the
their them then there these they this those to us ve very want was we were what when where which who why will
with would you your
"""
_COMMON_WORDS = frozenset(_COMMON.split())
# "Is it going to work?" asks nothing about going.
_HELPING_PHRASE = re.compile(r"\b(?:(?:able|going|supposed|trying) to|gonna|wanna)\b")
_COMMON_CHINESE = re.compile(
    "请问|請問|怎么样|怎么|怎麼|怎样|如何|为什么|什么|什麼|哪里|多少|可以|我们|[我你吗嗎呢的了是]"
)
# Spaces do not part Thai, Chinese, Japanese or Korean words, so those are found by pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_SIGNED_LETTER = r"[a-z](?:\+\+|#)(?![a-z])"  # C++ and C# are not C.
_WORD = re.compile(
    rf"([{_UNSPACED}]+)|({_SIGNED_LETTER}|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)"
)
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_NEGATED_VERB = re.compile(r"\b(?:are|ca|could|did|do|does|has|have|is|should|was|wo|would)n['\u2019]?t\b")
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|without)\b(?=((?: \w{1,40}){1,3}))")
_ACCENTS = re.compile("[\u0300-\u036f]")
_INNER_HYPHEN = re.compile(r"\b([^\W\d_]{1,2})-(?=[^\W\d_]{2})")

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def indexed(text: str) -> list[str]:
    """Each word of a document as often as it occurs, stemmed, without the commonest ones."""
    found = []
    for run, word in _WORD.findall(_folded(text)):
        if run:
            found += [*run, *_pairs(run)]
        elif word not in _COMMON_WORDS:
            found.append(word)
    return _stemmed(found)


def asked(question: str) -> list[str]:
    """The different words of a question."""
    text = _COMMON_CHINESE.sub(" ", _HELPING_PHRASE.sub(" ", _folded(question)))
    # Hiragana mostly spells grammar, so it counts only in a question that has nothing else.
    found = list(_question_words(_HIRAGANA.sub(" ", text))) or list(_question_words(text))
    return list(dict.fromkeys(_stemmed(found)))[:_MOST_ASKED]


def denials(text: str) -> list[str]:
    """What a text says does not happen: "won't connect" and "no connection" both give "not connect"."""
    following = (_WORD.findall(words) for words in _DENIAL.findall(_folded(text)))
    denied = (next((word for _, word in found if word not in _COMMON_WORDS), "") for found in following)
    return [f"not {word}" for word in _stemmed([word for word in denied if word])]


def common_phrases(text: str) -> list[str]:
    """Headings or sentences such as "Who are you?", which have only common words and so are matched whole."""
    parts = (_folded(part).replace("'", " ").split() for part in re.split("[>?!.,]", text))
    return [" ".join(part) for part in parts if part and _COMMON_WORDS.issuperset(part)]


def is_pair(word: str) -> bool:
    """Whether this is two neighbouring characters of an unspaced script, which may not be a word at all."""
    return len(word) == 2 and bool((match := _WORD.match(word)) and match[1])


def _question_words(text: str) -> Iterator[str]:
    for run, word in _WORD.findall(text):
        if run:
            yield from _pairs(run) or [run]
        elif word not in _COMMON_WORDS:
            yield word


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def _folded(text: str) -> str:
    """In lower case and without accents, and with "Wi-Fi" and "e-mail" as one word."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return _INNER_HYPHEN.sub(r"\1", _NEGATED_VERB.sub("not", unicodedata.normalize("NFC", bare)))


def _stemmed(found: list[str]) -> list[str]:
    with _stemmer_lock:
        return _stemmer.stemWords(found)
