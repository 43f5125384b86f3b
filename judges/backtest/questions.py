"""The questions in a chat's history, and the people's answers to them. No model is asked."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from judges.backtest.history import Line
from judges.decision.answers import Asked, answered_by
from judges.decision.chatter import looks_like_a_question

_SAME_QUESTION = timedelta(minutes=5)
"""An asker's further lines within this time add to their open question."""
_SOON_AFTER = timedelta(minutes=10)
_NAME_REACHES = timedelta(days=1)
_NAME_REACHES_QUESTIONS = 20


@dataclass
class Question:
    line: Line
    answer: Line | None = None
    """The first line by another person that quotes it, is in its thread, or names its asker."""
    next_line: Line | None = None
    """What another person wrote soon after without pointing at anything. It may be an answer."""


def questions_in(lines: Iterable[Line]) -> list[Question]:
    """Find the questions that people put to a group, in the order of the lines."""
    found: list[Question] = []
    chats: defaultdict[str, _Chat] = defaultdict(_Chat)
    for line in lines:
        if not line.facts.direct and (question := chats[line.facts.chat].hear(line)):
            found.append(question)
    return found


class _Chat:
    def __init__(self) -> None:
        self._senders: dict[str, str] = {}
        self._questions: dict[str, Question] = {}
        """By the ID of the question's line, and of each line that its asker added."""
        self._recent: deque[Question] = deque(maxlen=_NAME_REACHES_QUESTIONS)

    def hear(self, line: Line) -> Question | None:
        """Take in the chat's next line. Returns the question that it opens, if any."""
        self._senders[line.id] = line.sender
        if line.facts.from_bot or self._answers(line):
            return None
        if own := self._continued_by(line):
            self._questions[line.id] = own
        elif not self._joins_others(line):
            return self._open(line)
        return None

    def _answers(self, line: Line) -> bool:
        """Note the questions that the line answers. A name alone answers only that person's latest."""
        latest = {each.line.sender: each.line for each in self._recent}.values()
        keys = [each.id for each in latest if line.sent_at - each.sent_at <= _NAME_REACHES]
        keys += _pointed_at(line)
        waiting = {key: each for key in keys if (each := self._questions.get(key)) and not each.answer}
        asked = [_as_asked(key, each.line) for key, each in waiting.items()]
        answered = answered_by(line.sender, line.text, line.facts, asked) if asked else []
        for question in answered:
            waiting[question.key].answer = line
        return bool(answered)

    def _continued_by(self, line: Line) -> Question | None:
        for key in _pointed_at(line):
            if (own := self._questions.get(key)) and own.line.sender == line.sender:
                return own
        own = next((each for each in reversed(self._recent) if each.line.sender == line.sender), None)
        if own is None or own.answer or own.next_line or own.line.topic != line.topic or _pointed_at(line):
            return None
        return own if line.sent_at - own.line.sent_at <= _SAME_QUESTION else None

    def _joins_others(self, line: Line) -> bool:
        return any(self._senders.get(key) != line.sender for key in _pointed_at(line))

    def _open(self, line: Line) -> Question | None:
        if looks_like_a_question(line.text):
            self._questions[line.id] = question = Question(line)
            self._recent.append(question)
            return question
        last = next((each for each in reversed(self._recent) if each.line.topic == line.topic), None)
        if last and last.line.sender != line.sender and line.sent_at - last.line.sent_at <= _SOON_AFTER:
            last.next_line = last.next_line or line
        return None


def _pointed_at(line: Line) -> list[str]:
    """The IDs of the message that the line quotes and of its thread's root. A forum's topic is no thread."""
    thread = line.facts.thread_root
    root = thread.key if thread and thread.kind == "thread" else None
    return [key for key in (line.facts.reference, root) if key]


def _as_asked(key: str, line: Line) -> Asked:
    sender = line.facts.sender
    return Asked(0, key, line.sender, sender.name, sender.username, None, None)
