"""Writing the replies that the Agent would have given to a few past questions. Nothing is sent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, zip_longest

from django.conf import settings

from astrabox.common.redaction import describe_error
from astrabox.common.utils.errors import APIError
from astrabox.seams.agent_runtime import Citation, Exchange, Passage, Reply, Search, TurnMessage, TurnRequest
from astrabox.work import aio
from deployments import cache
from deployments.knowledge.search import has_knowledge, search
from deployments.model_choice import agent_model
from deployments.models import Agent, Deployment, Role
from inbox.agent import knowledge, rehearsal
from inbox.agent.speakers import speaker_of
from inbox.messages.reasons import Reason
from inbox.turns import usage
from inbox.turns.usage import Usage, as_money
from judges.backtest.history import Line
from judges.backtest.pitch import can_search, role_for
from judges.backtest.questions import Question

MOST_SAMPLES = 50

_SEARCHED_PER_SAMPLE = 20


@dataclass(frozen=True, kw_only=True)
class Sample:
    sender: str
    sent_at: datetime
    question: str
    person: str
    person_said: str | None
    """What a person really answered."""
    reply: str
    """Empty if the Agent would have said nothing, and after an `error`."""
    citations: list[Citation]
    error: str


@dataclass(frozen=True)
class Written:
    samples: list[Sample]
    used: Usage


def check_can_write(deployment: Deployment) -> None:
    """Refuse an Agent whose replies cannot be tried. Call it before the backtest, which may take long."""
    agent = deployment.agent
    if agent.runtime not in rehearsal.RUNTIMES:
        raise APIError(
            "INVALID_REQUEST",
            f"Replies cannot be tried with the {agent.runtime} runtime, as it may change things by itself.",
        )
    if agent.runtime == "model" and agent_model(agent, cache.current()) is None:
        raise APIError("INVALID_REQUEST", "Replies cannot be written, as no model is connected.")


class Plan:
    """The questions to answer, with their prompts. Making one calls no model."""

    def __init__(self, deployment: Deployment, questions: Sequence[Question], count: int, *, sourced: bool):
        self._agent = deployment.agent
        tried = count * _SEARCHED_PER_SAMPLE if can_search(self._agent) else count
        covered: list[tuple[Question, TurnRequest]] = []
        others: list[tuple[Question, TurnRequest]] = []
        for question in islice(_mixed(questions), tried):
            request = _request(deployment, question.line, sourced)
            is_covered = any(each.answerable for each in request.searches)
            (covered if is_covered else others).append((question, request))
            if len(covered) == count:
                break
        self._chosen = [*covered, *others][:count]

    def __len__(self) -> int:
        return len(self._chosen)

    def estimate(self) -> str:
        """Say what writing the replies will cost."""
        writing = f"Writing {len(self)} {'reply' if len(self) == 1 else 'replies'}"
        if self._agent.runtime != "model" or not self._chosen:
            return f"{writing} calls no model, and costs nothing."
        total = Usage()
        for _, request in self._chosen:
            total.add(rehearsal.estimate(request))
        tokens = f"about {total.input_tokens:,} tokens in and {total.output_tokens:,} out"
        if total.cost is None:
            return f"{writing} will take {tokens}. The cost is unknown, as the model has no price."
        return f"{writing} will cost about {as_money(total.cost)}, for {tokens}."

    def write(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> Written:
        written = Written([], Usage())
        on_progress(0, len(self))
        for question, request in self._chosen:
            written.samples.append(_sample(question, *self._reply(request, written.used)))
            on_progress(len(written.samples), len(self))
        return written

    def _reply(self, request: TurnRequest, total: Usage) -> tuple[Reply, str]:
        if usage.budget_spent(self._agent) == Reason.MONTHLY_BUDGET:
            return Reply(), Reason.MONTHLY_BUDGET.sentence("The model was not asked.")
        used = Usage()
        try:
            reply = aio.run(
                rehearsal.reply(self._agent.runtime, request, used), timeout=settings.MODEL_TIMEOUT_SECONDS
            )
        except Exception as error:
            return Reply(), describe_error(error)
        finally:
            usage.record_trial(self._agent, used)
            total.add(used)
        return Reply() if request.needs_source and not reply.citations else reply, ""


def _mixed(questions: Sequence[Question]) -> Iterator[Question]:
    """Yield the newest first, taking in turn one that a person answered and one that nobody did."""
    answered = [each for each in reversed(questions) if each.answer]
    unanswered = [each for each in reversed(questions) if not each.answer]
    return (each for pair in zip_longest(answered, unanswered) for each in pair if each)


def _request(deployment: Deployment, line: Line, sourced: bool) -> TurnRequest:
    agent, role = deployment.agent, role_for(deployment, line)
    message = TurnMessage(
        1, "person", speaker_of(line.sender_name, line.sender), line.sender, line.text, line.sent_at
    )
    found = _search(agent, role, line)
    return TurnRequest(
        turn_id="",
        session_id=0,
        deployment_id=str(deployment.pk),
        agent_id=str(agent.pk),
        agent_name=agent.name,
        config={"tools": False},
        secret="",
        notes="",
        model=agent_model(agent, cache.current()),
        instructions="\n\n".join(filter(None, [agent.instructions.strip(), role.instructions.strip()])),
        steer="",
        account=None,
        conversation=line.conversation,
        direct=False,
        may_stay_silent=True,
        current=Exchange((message,), at=line.sent_at.astimezone(deployment.zone)),
        history=(),
        answers=(),
        state=None,
        result_url="",
        # As in a real Turn, saved answers alone are shown only if one fits.
        searches=[found] if found.answerable or has_knowledge(agent, role) else (),
        needs_source=sourced,
    )


def _search(agent: Agent, role: Role, line: Line) -> Search:
    searched = knowledge.as_searched_under(agent, role)
    found = search(searched, line.text, role=role, limit=knowledge.PASSAGES_PER_SEARCH)
    passages = tuple(
        Passage(number, hit.document, hit.title, hit.url, hit.text, hit.headings, hit.base_id)
        for number, hit in enumerate(found.hits, 1)
    )
    return Search(1, found.answerable, found.confidence, passages)


def _sample(question: Question, reply: Reply, error: str) -> Sample:
    asked, answer = question.line, question.answer
    return Sample(
        sender=asked.sender_name or asked.sender,
        sent_at=asked.sent_at,
        question=asked.text,
        person=(answer.sender_name or answer.sender) if answer else "",
        person_said=answer.text if answer else None,
        reply=reply.text,
        citations=list(reply.citations),
        error=error,
    )
