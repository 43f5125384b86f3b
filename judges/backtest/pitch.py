"""The case for the Agent: how a team's questions fared, and how many of the rest its documents cover."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from deployments import cache
from deployments.frame import frame_for, role_of
from deployments.knowledge import search
from deployments.knowledge.embedding import EmbeddingError
from deployments.models import Agent, Deployment, Role, SavedAnswer
from inbox.agent.knowledge import as_searched_under
from judges.backtest.history import Line
from judges.backtest.questions import Question

_EXAMPLES = 5


@dataclass(frozen=True, kw_only=True)
class Pitch:
    messages: int
    chats: int
    first_at: datetime
    last_at: datetime
    questions: int
    askers: int
    answered: int
    answerers: int
    median_seconds: float | None
    """From a question to its first answer."""
    unanswered: int
    maybe_answered: int
    """Of the unanswered: somebody wrote soon after, without a quote, a thread or a name."""
    covered: int | None
    """Of the unanswered: the search can answer them. None if the Agent has no knowledge."""
    not_covered: list[str]
    """The newest questions that neither people nor the documents answer."""

    @property
    def sentences(self) -> list[str]:
        period = f"from {self.first_at:%Y-%m-%d} to {self.last_at:%Y-%m-%d}"
        among = f"In {_count(self.messages, 'message')} {period}"
        if not self.questions:
            return [f"{among}, nobody put a question to a group."]
        asked = f"{among}, {_people(self.askers)} asked {_count(self.questions, 'question')}."
        return [asked, *self._on_answered(), *self._on_unanswered()]

    def _on_answered(self) -> list[str]:
        if self.median_seconds is None:
            return []
        return [
            f"{_people(self.answerers)} answered {self.answered:,} of them "
            f"({self.answered / self.questions:.0%}), half within {_duration(self.median_seconds)}."
        ]

    def _on_unanswered(self) -> list[str]:
        if not self.unanswered:
            return ["No question went unanswered."]
        said = [f"Nobody answered {self.unanswered:,} ({self.unanswered / self.questions:.0%})."]
        if self.maybe_answered:
            said[0] += (
                f" After {self.maybe_answered:,} of those somebody wrote within ten minutes, "
                "and may have answered without a quote or a name."
            )
        if self.covered is None:
            return [*said, "The Agent has no documents yet. Give it some to see how many they cover."]
        return [*said, f"The Agent's documents cover {self.covered:,} of the {self.unanswered:,} unanswered."]


def pitch_for(
    deployment: Deployment,
    lines: Sequence[Line],
    questions: Sequence[Question],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Pitch:
    """Sum up the questions, and search the Agent's knowledge for each unanswered one."""
    answers = [(each.line, each.answer) for each in questions if each.answer]
    seconds = [max((answer.sent_at - asked.sent_at).total_seconds(), 0) for asked, answer in answers]
    unanswered = [each for each in questions if not each.answer]
    has_knowledge = can_search(deployment.agent)
    missing = _not_covered(deployment, unanswered, on_progress) if has_knowledge else unanswered
    return Pitch(
        messages=len(lines),
        chats=len({line.facts.chat for line in lines}),
        first_at=min(line.sent_at for line in lines),
        last_at=max(line.sent_at for line in lines),
        questions=len(questions),
        askers=len({each.line.sender for each in questions}),
        answered=len(answers),
        answerers=len({answer.sender for _, answer in answers}),
        median_seconds=median(seconds) if seconds else None,
        unanswered=len(unanswered),
        maybe_answered=sum(each.next_line is not None for each in unanswered),
        covered=len(unanswered) - len(missing) if has_knowledge else None,
        not_covered=[each.line.text for each in reversed(missing[-_EXAMPLES:])],
    )


def can_search(agent: Agent) -> bool:
    """Whether it has knowledge, or saved answers that serve a group."""
    return search.has_knowledge(agent) or SavedAnswer.objects.filter(agent=agent).searched_in(None).exists()


def role_for(deployment: Deployment, line: Line) -> Role:
    """The role that the access rules give the Agent in the line's chat. It may narrow the knowledge."""
    frame = frame_for(deployment, line.facts.chat, line.sender, direct=line.facts.direct)
    return cache.current().role(role_of(frame.rule))


def _not_covered(
    deployment: Deployment, questions: Sequence[Question], on_progress: Callable[[int, int], None]
) -> list[Question]:
    with suppress(EmbeddingError):  # The search then goes by words, and logs why.
        search.prepare(deployment.agent)
    missing = []
    for done, each in enumerate(questions, 1):
        role = role_for(deployment, each.line)
        agent = as_searched_under(deployment.agent, role)
        if not search.search(agent, each.line.text, role=role, limit=1).answerable:
            missing.append(each)
        on_progress(done, len(questions))
    return missing


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _people(number: int) -> str:
    return "1 person" if number == 1 else f"{number:,} people"


def _duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return _count(round(seconds / length), unit)
    return _count(round(seconds), "second")
