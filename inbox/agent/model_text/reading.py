"""Reading a model's text: when it is finished, and while it streams."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from astrabox.common import limits
from inbox.agent.model_text import prose, reasoning, silence, written_calls

_LONGEST_TAG = 80
_BRACKET = re.compile(r"[<\[{◁]")
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\u2800\u3164\ufeff]")
_LAST_SENTENCE = re.compile(r"(?:\A|(?<=[\n.!?。]))(?=[^\n]*\Z)")
_DECORATION = " \t*_`~\"'“‘«「【(#>"  # noqa: RUF001
_STARTS_OF_CALLS = ("functools", "functions.", "default_api.", "commentary to=functions.", "print(", "call:")
_GROWTH = 1.1
# What `inbox.agent.prompt` writes before a message. Small models begin their answer in the same way.
_COPIED_HEADERS = r"(?:\[Time: [^\]\n]+, time zone \S+\]\s*)?(?:\[Now\](?! [a-z])\s*)?"
_LINE_NUMBER_SO_FAR = re.compile(r"#\d+(?: [^:\n]{0,80})?")


class Reading(NamedTuple):
    text: str
    """What may be shown in a chat."""
    silent: bool = False
    """The model chose to say nothing."""
    wrote_call: bool = False
    """It wrote a tool call as text. `text` is what came before."""


@dataclass(frozen=True)
class Reader:
    tools: Sequence[str] = ()
    """The names of the tools that the model was offered."""
    may_stay_silent: bool = False
    agent_name: str = ""

    def read(self, raw: str, *, finished: bool = True) -> Reading:
        text = self._without_copied_prefix(reasoning.without_reasoning(raw, finished=finished))
        call = written_calls.first_call(text, self.tools)
        said = silence.without_silence(text[:call].rstrip(), expected=self.may_stay_silent)
        shown = said if said and _VISIBLE.search(said) else ""
        return Reading(shown, silent=said is None, wrote_call=call is not None)

    def read_so_far(self, raw: str) -> str:
        """The part of an unfinished text that cannot turn out to be reasoning, a marker or a call."""
        # What is doubtful is read as silence, until the rest has come.
        text = replace(self, may_stay_silent=True).read(raw, finished=False).text
        if _LINE_NUMBER_SO_FAR.fullmatch(text):
            return ""
        text = text[: written_calls.possible_call(text)]
        tail = max(len(text) - _LONGEST_TAG, 0)
        if bracket := _BRACKET.search(prose.masked(text), tail):
            text = text[: bracket.start()].rstrip()
        text = text[: written_calls.possible_call(text)]  # Either cut may have left a block at the end.
        for sentence in _LAST_SENTENCE.finditer(text, tail):
            if self._may_become_markup(text[sentence.start() :]):
                return text[: sentence.start()].rstrip()
        return text.rstrip()

    def _without_copied_prefix(self, text: str) -> str:
        return re.sub(rf"\A{_COPIED_HEADERS}(?:#\d+ {re.escape(self.agent_name)}:\s*)?", "", text)

    def _may_become_markup(self, sentence: str) -> bool:
        begun = sentence.strip().lstrip(_DECORATION).replace("\\", "")
        for prefix in ("Action:", *written_calls.LABELS, *_STARTS_OF_CALLS):
            if prefix.startswith(begun):
                return True
            begun = begun.removeprefix(prefix).lstrip(" \t*")
        words = (silence.SILENCE, *reasoning.OPENING_WORDS)
        return any(word.startswith(begun) for word in words) or any(
            tool.startswith(begun) or begun.startswith(tool) for tool in self.tools
        )


class Progress:
    """Follows one streaming answer.

    It is read again only when it has grown by a tenth, so the work is in proportion to its length.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._counted = self._length = self._length_read = 0
        self._text = ""

    def text(self, pieces: Sequence[str]) -> str:
        """What may be shown, given all the pieces so far."""
        self._length += sum(map(len, pieces[self._counted :]))
        self._counted = len(pieces)
        if self._length > self._length_read * _GROWTH and len(self._text) <= limits.REPLY_CHARS:
            self._length_read = self._length
            self._text = self._reader.read_so_far("".join(pieces))
        return self._text
