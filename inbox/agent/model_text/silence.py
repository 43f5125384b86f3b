"""Recognising the marker with which a model says that it has nothing to say."""

import re

from inbox.agent.model_text import prose

SILENCE = "NO_REPLY"

_OPENS = r"[*_`~\"'“‘«「【\[(<{]{0,4}"  # noqa: RUF001
_CLOSES = r"(?: ?/)?[*_`~\"'”’»」】\])>}.!。]{0,6}+"  # noqa: RUF001
_WORD = r"NO\\?_REPLY(?![^\W_]|_\w|[=@]|[-./]\w)"
_MARKER = re.compile(rf"(?<![\w\\]){_OPENS}{_WORD}{_CLOSES}")
_FIRST = re.compile(rf"[\W_]{{0,12}}?(?i:{_WORD}){_CLOSES}")
# In a code block or a tag, as a JSON value, or after a label.
_WRAPPER = r"(?i:text|action|reply|response|answer|output|json|message|boxed)"
_ALONE = re.compile(rf"\W*+(?:{_WRAPPER}\W++){{0,2}}NO\\?_REPLY(?:\s*+</{_WRAPPER})?\W*")
_PARAPHRASE = re.compile(
    r"[\W_]*+(?i:no[ _-]?(?:reply|response)(?: needed)?|(?:(?:stay|remain)(?:s|ing)? )?silen(?:ce|t))[\W_]*\Z"
    r"|[\W_]*+NO[ _](?:REPLY|RESPONSE)[\]*.]*+(?:\n|:| [(—–-])"  # noqa: RUF001
)
# The decision as a JSON object, with its reason in another field.
_IN_AN_OBJECT = re.compile(
    rf'(?:```\w*+\s*+)?\{{[^{{}}]*?"(?:{_WRAPPER}|decision)"\s*:\s*"NO_REPLY"[^{{}}]*+\}}\s*+(?:```)?'
)
# "Final answer:", or the Agent's own name as the prompt writes other speakers'.
_LABEL = re.compile(r"[^\n:：]{1,30}[:：][*_ ]{0,3}")  # noqa: RUF001
_USED_AS_A_WORD = re.compile(r" (?!because|since|as\b)[a-z]| ?[\u3040-\u9fff]")
_REASON_OR_NOTHING = re.compile(r"\s*+(?:[(—–-].*)?\Z")  # noqa: RUF001
_NO_MORE_WORDS = re.compile(r"[^\w|]*+\Z")  # A bar would end a table's cell.
_ONE_MORE_LINE = re.compile(r"(?:[^\w\n]*+\n\s*+|,? (?:because|since)\b).*+\Z")
_AFTER_A_SENTENCE = re.compile(r"\D[.!?。]\s*+\Z")
# The marker belongs to the text after a word, after a colon, or as a heading or an item of a list.
_LEADS_TO_IT = re.compile(
    r"(?:(?:\w|\be\.g\.|\bi\.e\.|[A-Z`\"'],|=|\n *+(?:[-*•]|#+|\d\.)) |[\u3040-\u9fff=/]|[:：]\s*+)\Z"  # noqa: RUF001
)
# Unless those words draw a conclusion, or are about the model's own reply.
_DECIDES = re.compile(
    r"(?:\b(?:so|thus|hence|therefore|(?:for|to|at) me|silent|quiet|to (?:add|say)|decision|verdict"
    r"|I(?:['’]ll| will| should| must| choose)(?: \w++){0,4}"  # noqa: RUF001
    r"|(?:my|final|right|correct|best|appropriate) (?:reply|response|answer)(?: here)?(?: is)?)"
    r"|(?<=\n)(?:output|reply|response|action)|所以|因此|回复|回覆)[\s:：*]*+\Z",  # noqa: RUF001
    re.IGNORECASE,
)
# A citation, a link or a block of code: a reason for silence has none.
_SIGN_OF_AN_ANSWER = re.compile(r"[\[【]\d{1,3}[\]】,]|https?://|```")
_NEARBY = 200


def without_silence(text: str, *, expected: bool) -> str | None:
    """Return None if the text means silence, or else the text without a marker that was added to it.

    `expected` says that the model was told it may stay silent, so a doubtful case is read as silence.
    """
    if _ALONE.fullmatch(text) or (expected and _is_paraphrased(text)):
        return None
    if (first := _FIRST.match(text)) and (expected or not _USED_AS_A_WORD.match(text, first.end())):
        return None
    last = _last_marker(text)
    if last is None:
        return text
    before, after = text[: last.start()], text[last.end() :]
    ends_text = _REASON_OR_NOTHING.match(after)
    if expected and (ends_text or _only_a_reason_follows(before, after)) and _is_a_reason(before):
        return None
    return before.rstrip() if ends_text and prose.starts_sentence(text, last.start()) else text


def _is_paraphrased(text: str) -> bool:
    return bool(
        _IN_AN_OBJECT.fullmatch(text) or (_PARAPHRASE.match(text) and not _SIGN_OF_AN_ANSWER.search(text))
    )


def _only_a_reason_follows(before: str, after: str) -> bool:
    """Whether the marker is a decision with at most one line after it, and not a part of a list or table."""
    if _NO_MORE_WORDS.match(after):
        return True
    end = before[-100:]
    stands_apart = _LABEL.fullmatch(before) or _DECIDES.search(end) or _AFTER_A_SENTENCE.search(end)
    return bool(stands_apart and _ONE_MORE_LINE.match(after) and not _SIGN_OF_AN_ANSWER.search(after))


def _is_a_reason(before: str) -> bool:
    """Whether the marker after this text is the model's decision. A reason may be in any words."""
    if _SIGN_OF_AN_ANSWER.search(before):
        return False
    end = before[-_NEARBY:]
    return bool(_LABEL.fullmatch(before) or _DECIDES.search(end) or not _LEADS_TO_IT.search(end))


def _last_marker(text: str) -> re.Match[str] | None:
    markers = list(_MARKER.finditer(text)) if "_REPLY" in text else ()
    return markers[-1] if markers else None
