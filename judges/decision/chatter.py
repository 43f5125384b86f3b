"""A free screen that declines plain chatter before the judge is paid. docs/backtest.md has its figures.

It declines by the shape of the talk, which is alike in most languages. Its list of English words
only lets more through. A lost question costs more than a model call, so in doubt it keeps a message.
"""

import re
from collections.abc import Sequence
from datetime import timedelta

from judges.decision.case import Case, Said

_SHORTEST_QUESTION = 2
_FEW_WORDS = 4
_MANY_WORDS = 20
_STILL_TALKING = 10
"""For how many of the chat's messages a sender counts as being in the same talk."""
_CHATTING = 3
"""After this many lines that ask for nothing, a sender counts as chatting."""
_SAME_SITTING = timedelta(minutes=5)
"""After a longer silence a sender may be starting something new, however few lines the chat has had since."""

# These scripts put no spaces between words, so each character counts as one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+(?:['\u2019.-]\w+)*")
_OPENING = re.compile(r"\s*@?([^\s,:]+)\s*([,:])?")
_LINK = re.compile(r"\b\w++://\S+")
_HANDLE = re.compile(r"\s*<?@(?!(?:here|channel|everyone|room|all)\b)\w")
_QUESTION_MARK = re.compile("[?\u00bf\u061f\uff1f]")
_ASKS = re.compile(
    r"\b(?:how (?:do|to|can|i)|help|any ?(?:one|body)|some ?(?:one|body)|is there|please|i need|looking for"
    r"|trying to|trouble|problem|question|can['\u2019]?t|cannot|broken|down|fail(?:s|ed|ing)"
    r"|errors?|issues?|stuck|crash\w*|wondering|unable|not working|(?:doesn|won|isn)['\u2019]?t work)\b"
    r"|^\W*(?:what|why|how|where|which|who|does|can|could|should|is|are) \w+ \w",
    re.IGNORECASE,
)


def why_chatter(case: Case) -> str | None:
    """Return why the message is plainly not for the Agent, or None to leave it to the judge."""
    recent = case.lookups.recent()
    if case.facts.media or case.facts.forwards or _in_talk_with_agent(case, recent):
        return None
    text = _LINK.sub("link", case.text)
    words = max(len(_WORD.findall(text)), len(text.split()))
    if _HANDLE.match(text) or _calls(text, _others(recent, case.participant)):
        return "It speaks to somebody else."
    if _ASKS.search(text) or words >= _MANY_WORDS:
        return None
    if _QUESTION_MARK.search(text) and words >= _SHORTEST_QUESTION:
        return None
    if words < _FEW_WORDS:
        return "It is too short to ask for anything."
    if _in_talk_with_people(case, recent):
        return "It carries on the sender's talk with other people, and asks for nothing."
    return None


def has_question_mark(text: str) -> bool:
    return _QUESTION_MARK.search(_LINK.sub("", text)) is not None


def looks_like_a_question(text: str) -> bool:
    """Whether the text asks something of the whole chat, going by its words alone."""
    text = _LINK.sub("link", text)
    words = len(_WORD.findall(text))
    if _HANDLE.match(text) or words <= _SHORTEST_QUESTION:
        return False
    return bool(_QUESTION_MARK.search(text) or (words > _FEW_WORDS and _ASKS.search(text)))


def _in_talk_with_agent(case: Case, recent: Sequence[Said]) -> bool:
    """Whether the sender is already talking with the Agent, when even "yes" may be meant for it."""
    if case.lookups.topic != case.facts.chat and case.lookups.participated(case.revision):
        return True
    if case.deployment.agent.name.casefold() in case.text.casefold():
        return True
    return any(said.to_agent and said.participant == case.participant for said in recent[-_STILL_TALKING:])


def _in_talk_with_people(case: Case, recent: Sequence[Said]) -> bool:
    """Whether the sender spoke a moment ago, and is chatting, or has called somebody or been called.

    Anybody else may be adding to a question that still has no answer.
    """
    own = [said for said in recent if said.participant == case.participant]
    if not own or case.sent_at - own[-1].sent_at > _SAME_SITTING:
        return False
    if len(own) >= _CHATTING and not any(_may_ask(said.text) for said in own[-_CHATTING:]):
        return True
    others, sender = _others(recent, case.participant), _names(own)
    return any(
        _calls(said.text, others if said.participant == case.participant else sender) for said in recent
    )


def _may_ask(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text) or _ASKS.search(text))


def _others(recent: Sequence[Said], sender: str) -> set[str]:
    return _names([said for said in recent if said.participant != sender])


def _names(lines: Sequence[Said]) -> set[str]:
    """What the senders of these lines may be called: their ID, or the first word of their name."""
    called = (name for said in lines for name in (said.participant, *said.name.split()[:1]))
    return {name.casefold() for name in called if len(name) > 2}


def _calls(text: str, names: set[str]) -> bool:
    """Whether it opens with one of the names. "Will it build?" does not call Will."""
    opening = _OPENING.match(text.casefold())
    if opening is None or opening[1] not in names:
        return False
    return bool(opening[2]) or not _may_ask(text)
