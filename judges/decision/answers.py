"""The rules that say which questions a person's line answers. See docs/help-channel.md.

They use only what the chat shows: a quote, a thread, or the asker's name. The judge decides the rest.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from astrabox.seams.channel import ChannelThread
from inbox.messages.facts import Facts
from inbox.messages.small_talk import SmallTalk, small_talk

LINES_SEARCHED = 1000
"""How far back in a chat a line can answer a question by naming its asker."""

_LINK = re.compile(r"\b\w{1,20}://\S+")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_SHORTEST_NAME = 3
_GREETING = re.compile(r"\W{0,8}(?:(?:hi|hey|hello|ok|okay|yes|yeah|no|so|well|and|but|oh|sorry)\W{1,8})?")
_CLOSING = re.compile(r"\W*")
# Names that often open or close an English sentence as ordinary words. They count only when marked.
_ALSO_WORDS = re.compile(
    "will|mark|max|may|bill|grant|chase|drew|pat|rob|art|ray|sue|hope|read|don|can|the|new|not|just|one"
    "|user|guest|admin|root|test|help|dev|support|team|linux|anyone|someone|nobody"
)
# "Okay" or "that works" may well be an answer.
_NO_ANSWERS = (SmallTalk.SAME_HERE, SmallTalk.THANKS, SmallTalk.GREETING)


class Asked(NamedTuple):
    """A question that no person has answered yet."""

    id: int
    key: str
    participant: str
    name: str | None
    username: str | None
    reference: str | None
    """The key of the message that it quotes."""
    thread: str | None
    """The platform's ID of the thread that it was asked in."""


def as_asked(id: int, key: str, participant: str, facts: Facts) -> Asked:
    thread = str(facts.thread_root.message_id) if facts.thread_root else None
    return Asked(id, key, participant, facts.sender.name, facts.sender.username, facts.reference, thread)


def answered_by(participant: str, text: str, facts: Facts, questions: Sequence[Asked]) -> list[Asked]:
    """Return the earlier `questions` of the chat that this line answers.

    A quote or a thread picks out one of an asker's questions, and a name alone answers them all.
    """
    if facts.from_bot or facts.addressed or facts.automatic_forward:
        return []
    others = [question for question in questions if question.participant != participant]
    pointed_at = _with_follow_ups([each for each in others if _points_at(facts, each)], others)
    rest = {(each.participant, each.name, each.username) for each in others}
    words = _LINK.sub(" ", text).casefold()
    named = {asker[0] for asker in rest if any(_calls(words, name) for name in _names(*asker))}
    named -= {question.participant for question in pointed_at}
    found = [*pointed_at, *(question for question in others if question.participant in named)]
    askers = {(each.participant, each.name, each.username) for each in found}
    names = (name for asker in askers for name in _names(*asker))
    return [] if found and small_talk(text, names) in _NO_ANSWERS else found


def thread_of(facts: Facts) -> ChannelThread | None:
    """Return the thread that the line is in.

    A forum's topic and the comments under a channel's post hold unrelated talk, so they do not count.
    """
    thread = facts.thread_root
    return thread if thread and thread.kind == "thread" and not thread.channel_post else None


def _points_at(facts: Facts, question: Asked) -> bool:
    """Whether the line quotes the question, or is in its thread."""
    if facts.reference == question.key:
        return True
    thread = thread_of(facts)
    return thread is not None and (thread.key == question.key or str(thread.message_id) == question.thread)


def _with_follow_ups(found: list[Asked], questions: Sequence[Asked]) -> list[Asked]:
    """Add the lines that an asker tied to a found one by a quote, such as "anyone?"."""
    keys = {(each.participant, each.key) for each in found}
    tied = keys | {(each.participant, each.reference) for each in found}
    return [
        each
        for each in questions
        if (each.participant, each.key) in tied or (each.participant, each.reference) in keys
    ]


def _names(participant: str, name: str | None, username: str | None) -> set[str]:
    """What a person may be called: by ID, with or without its platform's prefix, by handle or by name."""
    own_id = participant.rpartition(":user:")[2].removeprefix("@")
    handles = (own_id, own_id.partition(":")[0], (username or "").removeprefix("@"))
    return {each.casefold() for each in (*handles, name, *(name or "").split()[:1]) if each}


def _calls(text: str, name: str) -> bool:
    """Whether the text uses the name as a name. The more it looks like a word, the more that takes."""
    if name not in text:
        return False
    if _UNSPACED_SCRIPT.match(name):
        return len(name) > 1
    whole = rf"(?<![\w/.-]){re.escape(name)}(?![/@]|['\u2019.-]?\w)"
    return any(_is_a_call(text, name, *match.span()) for match in re.finditer(whole, text))


def _is_a_call(text: str, name: str, start: int, end: int) -> bool:
    if text[start - 1 : start] == "@":
        return True
    if name.isdigit():
        return False
    opens = _GREETING.fullmatch(text, 0, start) is not None
    if len(name) < _SHORTEST_NAME or _ALSO_WORDS.fullmatch(name):
        return opens and text.startswith((":", ","), end)
    closes = _CLOSING.fullmatch(text, end) is not None
    return opens or closes or not name.isalpha() or text.startswith((":", ","), end)
