"""Finishing the decisions that could not be made while the platform waited."""

import dataclasses
import logging
from contextlib import nullcontext
from datetime import timedelta

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from astrabox.common import values
from astrabox.common.logs import log_context
from astrabox.common.redaction import describe_error
from astrabox.work.leases import LeaseLost, after, backoff
from deployments import cache
from deployments.cache import Configuration
from deployments.frame import Frame, frame_for, needs_member_status, tier_of
from deployments.models import Deployment
from inbox.locks import team_lock
from inbox.messages import chats, events
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Message, Stage
from inbox.turns import output, usage
from judges.consult import forwards
from judges.consult.consulting import consult
from judges.decision import order, quotes, waits
from judges.decision.apply import apply
from judges.decision.case import Case, Decision, Findings, Need
from judges.decision.decide import decide
from judges.decision.lookups import case_of
from judges.decision.queries import ORDERED_STAGES, WAITING_STAGES
from judges.tasks import decisions

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS = 60
_CATCH_UP_SECONDS = 5
_STARTED_AT = timezone.now()
_NEVER_ARRIVED = (
    "I was asked to answer a message of yours, but its text never reached me. Please send it again."
)


def decide_message(message_id: int) -> None:
    current = cache.current()
    deployment_id = Message.objects.filter(pk=message_id).values_list("deployment", flat=True).first()
    deployment = current.deployment(deployment_id) if deployment_id else None
    if deployment is None or not deployment.enabled:
        return
    with log_context(deployment=deployment.pk, message=message_id):
        with team_lock(deployment.agent):
            message = _load(message_id)
            if not (message.is_due and message.stage in WAITING_STAGES) or order.waits_its_turn(message):
                return
            message.claim()
            lacks_authors = bool((message.facts_data or {}).get("forward_origins"))
            pending = None if lacks_authors else _begin(deployment, message)
        if lacks_authors:
            forwards.find_authors(deployment, message)
            with team_lock(deployment.agent):
                pending = _begin(deployment, _refreshed(message))
        while pending:
            pending = _consult_and_go_on(current, deployment, message, *pending)


def _load(message_id: int) -> Message:
    return Message.objects.select_related("conversation__channel", "event").get(pk=message_id)


def _begin(deployment: Deployment, message: Message) -> tuple[Case, Decision] | None:
    if message.stage == Stage.OBSERVATION:
        _give_up_on_observation(deployment, message)
        return None
    if message.stage == Stage.QUOTE:
        _place_quote(deployment, message)
    if message.stage == Stage.PEOPLE and not _end_wait(deployment, message):
        return None
    return _step(deployment, message)


def _end_wait(deployment: Deployment, message: Message) -> bool:
    """End the wait for people, unless one has answered, or an answer may still be on its way.

    After a restart, a source connection waits for its old lease to end, and then reads what it missed.
    """
    caught_up = _STARTED_AT + timedelta(seconds=settings.LEASE_SECONDS + _CATCH_UP_SECONDS)
    restarted = message.received_at < _STARTED_AT <= timezone.now() < caught_up
    if (
        restarted
        and deployment.provider_installed
        and deployment.provider.uses_source(config=deployment.channel_config)
    ):
        message.release(caught_up)
        decisions.nudge(message.pk, message.due_at)
        return False
    if waits.link_missed_answer(deployment, message):
        return False
    message.write(findings=values.dump(values.load(Findings, message.findings or {}).after_wait()))
    return True


def _step(deployment: Deployment, message: Message) -> tuple[Case, Decision] | None:
    """Decide as far as the findings allow. Returns what to consult next, if anything."""
    blocked_others = message.stage in ORDERED_STAGES
    case = case_of(deployment, message)
    decision = decide(case)
    apply(deployment, message, decision, keep_lease=True)
    if blocked_others and message.stage not in ORDERED_STAGES:
        order.nudge_next(message)
    return (case, decision) if decision.consults else None


def _consult_and_go_on(
    current: Configuration, deployment: Deployment, message: Message, case: Case, decision: Decision
) -> tuple[Case, Decision] | None:
    used = usage.Usage()
    try:
        # A search runs in this thread, so `wait_for` cannot renew the lease meanwhile.
        with message.kept() if decision.need == Need.SEARCH else nullcontext():
            findings = consult(current, case, decision, used, message.wait_for)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        with team_lock(deployment.agent):
            _retry_or_give_up(message, f"{decision.need}: {describe_error(error)}")
        return None
    finally:
        usage.record_judging(deployment.agent, message, used)
    with team_lock(deployment.agent):
        message.write(findings=values.dump(findings))
        return _step(deployment, _refreshed(message))


def _refreshed(message: Message) -> Message:
    """Reload whether the topic is answered or handed over, which may have changed while we waited."""
    if message.conversation:
        message.conversation.refresh_from_db(fields=["answered_revision", "handed_over_until"])
    return message


def _retry_or_give_up(message: Message, error: str) -> None:
    """Retry the decision later, or fail it once time is up. An error must not be read as a yes or a no."""
    logger.warning("Deciding failed: %s", error)
    if not message.error:  # However long it waited for a worker, its retries begin now.
        message.write(stage_since=timezone.now())
    deadline = (message.stage_since or message.received_at) + timedelta(seconds=settings.JUDGE_RETRY_SECONDS)
    if timezone.now() < deadline:
        message.release(after(backoff(message.attempts, _LONGEST_BACKOFF_SECONDS)), error=error)
        decisions.nudge(message.pk, message.due_at)
    else:
        judging = message.stage == Stage.JUDGING
        outcome, reason = (
            (Outcome.CONTEXT, Reason.JUDGE_FAILED) if judging else (Outcome.FAILED, Reason.POLICY_FAILED)
        )
        message.release(
            stage="", error=error, decided_at=timezone.now(), **Message.ending(outcome, reason, error)
        )
        if not judging and values.load(Frame, message.frame).standing == "blocked":
            events.forget_text(message)
    order.nudge_next(message)


def _give_up_on_observation(deployment: Deployment, message: Message) -> None:
    facts = message.facts
    message.release(
        stage="",
        decided_at=timezone.now(),
        facts_data=values.dump(dataclasses.replace(facts, wait_expired=True)),
        **Message.ending(Outcome.FAILED, Reason.OBSERVATION_MISSING),
    )
    frame = frame_for(deployment, facts.chat, message.participant, direct=facts.direct)
    heard = tier_of(frame, frame.rule, message.participant) in ("owner", "member")
    if frame.served and (heard or needs_member_status(frame, frame.rule)):
        output.post_notice(deployment, message, _NEVER_ARRIVED)


def _place_quote(deployment: Deployment, message: Message) -> None:
    """Put the message in the Conversation of the reply that it quotes.

    This runs once that reply has been sent, or the wait for it is over.
    """
    facts = message.facts
    quoted = chats.resolve(deployment, facts.reference or "")
    conversation = (
        quotes.followed_conversation(deployment, facts, message.participant, quoted) or message.conversation
    )
    assert conversation is not None
    facts = dataclasses.replace(quotes.with_quote(facts, quoted), chat=conversation.channel.key)
    frame = message.frame
    if conversation.channel_id != message.channel_id:
        frame = values.dump(frame_for(deployment, facts.chat, message.participant, direct=facts.direct))
    message.write(
        facts_data=values.dump(facts), frame=frame, conversation=conversation, channel=conversation.channel
    )
