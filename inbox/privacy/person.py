"""Finding what one person said, and the work that followed from it.

Only IDs and times lead to these rows, so a later erasure finds what an earlier one had to leave.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from inbox.models import (
    Admission,
    Alias,
    AnswerUse,
    Assignment,
    ChannelPlacement,
    Message,
    Question,
    SourceEvent,
    Turn,
)


class Person:
    """Somebody who is being erased. Stores choose their rows by these querysets."""

    def __init__(self, participant: str) -> None:
        self.participant = participant
        self.messages = Message.objects.filter(participant=participant)
        self.turns = _turns_about(participant)
        self.ended_turns = self.turns.filter(due_at=None)
        self.ended_assignments = _started_by(self.turns).exclude(_busy())
        self.busy_assignments = _started_by(self.turns).filter(_busy())

    @property
    def events(self) -> QuerySet[SourceEvent]:
        """What they said, and the replies, briefs and reports of the ended work that followed.

        Also every reply whose chat was deleted with its Deployment, as nothing says whom that answered.
        """
        placed = ChannelPlacement.objects.filter(event=OuterRef("pk"))
        receipts = Alias.objects.filter(
            turn__in=self.ended_turns,
            key=OuterRef("placement__key"),
            conversation__channel=OuterRef("placement__channel"),
        )
        return SourceEvent.objects.filter(
            Q(participant=self.participant)
            | Q(Exists(receipts))
            | Q(~Exists(placed), kind=SourceEvent.Kind.AGENT)
            | Q(assignment__in=self.ended_assignments)
            | Q(pk__in=_briefs(self.ended_assignments))
        )


def _turns_about(participant: str) -> QuerySet[Turn]:
    """Select the Turns that answered these people, or answered from their saved answers.

    The Turns of the Assignments and reports that followed are included.
    """
    said = Message.objects.filter(participant=participant)
    answering = (
        Q(pk__in=said.filter(turn__isnull=False).values("turn"))
        | Q(pk__in=_earlier_runs(said))
        | Q(pk__in=Question.objects.filter(answer__participant=participant).values("turn"))
        | Q(pk__in=AnswerUse.objects.filter(author=participant).exclude(author="").values("turn"))
    )
    turns, known = Turn.objects.filter(answering), set[int]()
    # A Turn that reads a report may start the next Assignment.
    while (started := set(_started_by(turns).values_list("pk", flat=True))) - known:
        known |= started
        reports = Admission.objects.filter(event__assignment__in=list(known), turn__isnull=False)
        working = Q(session__assignment__in=list(known))
        turns = Turn.objects.filter(answering | working | Q(pk__in=reports.values("turn"), message=None))
    return turns


def _earlier_runs(said: QuerySet[Message]) -> list[int]:
    """Find the earlier Turns of messages that were run again.

    A message that ran again names only its last Turn. The others still list it among their inputs.
    """
    last_runs = set(said.values_list("event", "turn"))
    theirs = {event for event, _ in last_runs}
    nearby = Turn.objects.filter(conversation__in=said.values("conversation")).values_list("pk", "inputs")
    return [
        pk
        for pk, inputs in nearby.iterator()
        if any(event in theirs and (event, pk) not in last_runs for event in inputs["messages"])
    ]


def _started_by(turns: QuerySet[Turn]) -> QuerySet[Assignment]:
    """Select the Assignments that these Turns started.

    A Session runs one Turn at a time, so an Assignment's start time tells which Turn it was.
    """
    spans = turns.annotate(until=Coalesce("finished_at", Value(timezone.now())))
    moment = OuterRef("created_at")
    return Assignment.objects.filter(
        Exists(spans.filter(session=OuterRef("parent"), created_at__lte=moment, until__gte=moment))
    )


def _busy() -> Q:
    unread = Admission.objects.filter(event__assignment=OuterRef("pk"), due_at__isnull=False)
    return Q(state=Assignment.State.RUNNING) | Q(Exists(unread))


def _briefs(assignments: QuerySet[Assignment]) -> QuerySet[Admission, int]:
    """Select the events that hold these Assignments' briefs.

    A brief that was cancelled unread no longer names its Assignment, so all such briefs of the Agent are
    included.
    """
    cancelled = Q(turn=None, session=None, agent__in=assignments.values("agent"))
    briefs = Admission.objects.filter(Q(turn__session__assignment__in=assignments) | cancelled, listed=False)
    return briefs.values_list("event", flat=True)
