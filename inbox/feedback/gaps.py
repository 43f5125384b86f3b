"""The questions that an Agent's knowledge does not answer.

They are read from the Messages each time and never stored, so a removed text leaves them at once.
It searches, so call it outside any lock.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from deployments import cache
from deployments.frame import frame_for
from deployments.knowledge.search import search
from deployments.models import Agent
from inbox.feedback.corrections import question_in
from inbox.messages.reasons import Reason
from inbox.messages.small_talk import asks_nothing
from inbox.models import Channel, Exposure, Handover, Message, Vote

DAYS = 90
MOST_QUESTIONS = 1000
MOST_GAPS = 100

_LINES_SEARCHED = 30
_QUESTIONS_FOLLOWED = 3
_CAUSES = {
    "had_no_answer": Q(reason_code=Reason.NOT_IN_KNOWLEDGE) | Q(turn__no_answer=True),
    "voted_down": Q(Exists(Vote.objects.filter(turn=OuterRef("turn"), up=False))),
    "handed_over": Q(Exists(Handover.objects.filter(question=OuterRef("pk")))),
}


@dataclass(frozen=True)
class Gap:
    messages: list[Message]
    """The questions that mean the same, oldest first."""
    asked: Message
    """The one that stands for them."""
    suggestion: Message | None
    """What a person then said in the chat."""

    @property
    def question(self) -> str:
        return question_in(self.asked)

    @property
    def other_wordings(self) -> list[str]:
        return list(dict.fromkeys([self.question, *map(question_in, self.messages)]))[1:]

    @property
    def count(self) -> int:
        return len(self.messages)

    @property
    def suggested_answer(self) -> str | None:
        return self.suggestion.text if self.suggestion else None

    @property
    def last_asked_at(self) -> datetime:
        return self.messages[-1].received_at

    @property
    def causes(self) -> dict[str, int]:
        """How many of its questions had no answer, were voted down and were handed over."""
        return dict(Counter(cause for each in self.messages for cause in _CAUSES if getattr(each, cause)))


def gaps_of(agent: Agent) -> list[Gap]:
    """The Agent's open gaps, most asked first, and then most recent."""
    from deployments.knowledge.alike import grouped

    failed = _failed(agent)
    groups = [[failed[n] for n in group] for group in grouped([question_in(each) for each in failed])]
    groups.sort(key=lambda group: (len(group), group[-1].pk), reverse=True)
    still_open = (group for group in groups if not _is_closed(agent, group))
    return [Gap(group, _typical(group), _suggestion(group)) for group in islice(still_open, MOST_GAPS)]


def _failed(agent: Agent) -> list[Message]:
    recent = Message.objects.filter(
        deployment__agent=agent, received_at__gte=timezone.now() - timedelta(days=DAYS), event__wiped_at=None
    )
    failed = recent.annotate(**_CAUSES).filter(Q(*((cause, True) for cause in _CAUSES), _connector=Q.OR))
    newest = failed.select_related("event", "channel", "turn").order_by("-pk")[:MOST_QUESTIONS]
    return [each for each in newest if not asks_nothing(question_in(each))][::-1]


def _typical(group: list[Message]) -> Message:
    """Choose the question that stands for a gap.

    One from a group chat is preferred, because an answer to that serves every chat.
    """
    return min(group, key=lambda each: each.channel is None or each.channel.kind == Channel.Kind.DM)


def _is_closed(agent: Agent, group: list[Message]) -> bool:
    """Whether the search now has an answer, other than a passage with which the Agent already failed."""
    asked = _typical(group)
    role = cache.current().role(asked.terms.role) if asked.terms_data else None
    found = search(agent, question_in(asked), role=role, channel_id=asked.channel_id, limit=1)
    return found.answerable and found.hits[0].text not in set(_tried(group))


def _tried(group: list[Message]) -> Iterator[str]:
    for message in group:
        for each in (message.turn and message.turn.searches) or ():
            if each["answerable"]:
                yield from (passage["text"] for passage in each["passages"])


def _suggestion(group: list[Message]) -> Message | None:
    """The latest answer that a person gave to one of the questions."""
    linked = (each.answered_by for each in reversed(group) if each.answered_by_id)
    followed = (_answer_to(each) for each in group[::-1][:_QUESTIONS_FOLLOWED])
    return next((line for lines in (linked, followed) for line in lines if line and _is_usable(line)), None)


def _answer_to(question: Message) -> Message | None:
    """Find another person's line that quotes the question or the reply, or follows them in their thread.

    After a handover, so does a helper's next line in the Conversation.
    """
    if question.channel is None or question.channel.kind == Channel.Kind.DM:
        return None
    keys = {
        question.dedup_key,
        *(question.turn.receipts.values_list("key", flat=True) if question.turn else ()),
    }
    helpers = _helpers_called(question)
    later = Message.objects.filter(
        channel=question.channel_id, deployment=question.deployment_id, pk__gt=question.pk
    )
    for line in later.select_related("event").order_by("pk")[:_LINES_SEARCHED]:
        thread, nearby = line.facts.thread_root, line.conversation_id == question.conversation_id
        in_thread = nearby and thread is not None and thread.kind == "thread" and not thread.channel_post
        follows = line.facts.reference in keys or in_thread or (nearby and line.participant in helpers)
        if follows and line.participant != question.participant and _is_usable(line):
            return line
    return None


def _helpers_called(question: Message) -> Sequence[str]:
    if not vars(question)["handed_over"]:
        return ()
    frame = frame_for(question.deployment, question.facts.chat, question.participant, direct=False)
    return frame.rule.helpers or ()


def _is_usable(line: Message) -> bool:
    """Whether a person said it to the chat, and it is not itself a question."""
    heard = line.exposure != Exposure.NONE and not (line.facts.from_bot or line.facts.mention)
    return heard and bool(line.text.strip()) and not line.text.rstrip().endswith(("?", "\uff1f"))
