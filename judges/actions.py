"""What an operator can do about a decision. Each is audited, and refuses with an `APIError`."""

import dataclasses

from django.contrib.auth.models import User

from astrabox.common import values
from astrabox.common.utils.errors import APIError
from deployments.actions import audit
from inbox.locks import team_lock
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure, Message, Session, Stage
from inbox.turns import guard
from judges.decision.apply import apply
from judges.decision.case import Findings, Need, Overruled
from judges.decision.decide import decide
from judges.decision.lookups import case_of

_SPOKEN_TO_ASTRABOX = (Reason.COMMAND, Reason.QUESTION_ANSWERED, Reason.OWN_MESSAGE, Reason.OWNER_WROTE)
_MAY_BE_CUT_SHORT = (Stage.PEOPLE, Stage.SEARCHING, Stage.JUDGING)


def why_not_runnable(message: Message, *, force: bool = False) -> str | None:
    """Return why `answer_now` would refuse the message, or None. `force` lets a finished one run again."""
    if message.recalled_at:
        return "It was recalled."
    if message.event is None or message.event.wiped_at:
        return "Its text was not kept."
    if message.facts.observation:
        return "The platform gave no permission to answer it."
    if message.tier == "stranger":
        return "Its sender is not a member of the chat."
    if message.reason_code in _SPOKEN_TO_ASTRABOX or (
        message.facts.action and message.exposure == Exposure.NONE
    ):
        return "It is not a message for the Agent to answer."
    if message.outcome == Outcome.PENDING and message.stage not in _MAY_BE_CUT_SHORT:
        return "It is already being worked on."
    if message.turn_id and message.outcome != Outcome.FAILED and not force:
        return "It has already run."
    return None


def answer_now(message: Message, *, actor: User | None, force: bool = False) -> str | None:
    """Have the Agent answer, whatever its policy, its judge or an hourly limit said.

    Returns why no Turn will run even so, such as a spent budget, or None if one will.
    """
    deployment = message.deployment
    with team_lock(deployment.agent):
        message.refresh_from_db()
        if problem := why_not_runnable(message, force=force):
            raise APIError("NOT_RUNNABLE", f"This message cannot be answered. {problem}", 409)
        message.write(turn=None, findings=values.dump(_overruling(message)))
        audit(actor, "answered", message, forced=force)
        apply(deployment, message, decide(case_of(deployment, message)))
        return _obstacle(message)


def _obstacle(message: Message) -> str | None:
    if message.outcome != Outcome.PENDING:
        return message.reason
    session = Session.objects.filter(queue__message=message).first()
    return (guard.may_run(message.deployment, session, [message]).sentence or None) if session else None


def _overruling(message: Message) -> Findings:
    """The message's findings, with an operator's request and the decision that it replaces."""
    known = values.load(Findings, message.findings or {})
    at = message.decided_at or message.stage_since or message.received_at
    replaced = Overruled(
        at.isoformat(), message.reason, [(step, sentence) for step, sentence in message.steps]
    )
    asked = tuple(need for need in known.asked if need != Need.ACCOUNT)
    return dataclasses.replace(known, operator=True, asked=asked, overruled=(*known.overruled, replaced))
