"""Stopping the Agent's unsent answer to a question that a person has answered."""

from django.utils import timezone

from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Admission, Message, Turn
from inbox.signals import reply_overtaken
from inbox.turns import guard, queue


def record_answer(deployment: Deployment, question: Message, answer: Message) -> None:
    """Link the question to the line that answered it, and stop what the Agent had begun about it.

    A Turn that is running goes on, as it may be inside a tool. It asks `is_overtaken` when it ends.
    """
    assert_team_locked(deployment.agent)
    question.write(answered_by=answer)
    if question.facts.addressed or (question.terms_data is not None and not question.terms.people_first):
        return  # The asker or an operator has since asked the Agent for an answer.
    if question.turn is None:
        if question.outcome == Outcome.PENDING:
            queue.dequeue(Admission.objects.filter(message=question))
            ending = Message.ending(Outcome.CONTEXT, Reason.ANSWERED_BY_PERSON)
            question.release(stage="", error="", decided_at=timezone.now(), **ending)
    elif (question.turn.text or question.turn.terms.reviewed) and is_overtaken(question.turn):
        reply_overtaken.send(Turn, deployment=deployment, turn=question.turn)


def is_overtaken(turn: Turn) -> bool:
    """Whether people have answered all that the Turn set out to answer unasked, before it said anything.

    A question and its follow-ups count as one, whereas each line of a digest counts by itself.
    """
    if not turn.terms_data.get("people_first") or turn.asides:
        return False
    questions = [message.pk for message in guard.messages_of(turn)]
    if turn.terms.volunteered:
        return Message.objects.filter(pk__in=questions, answered_by__isnull=False).exists()
    return bool(questions) and not Message.objects.filter(pk__in=questions, answered_by=None).exists()
