"""Running a leased Turn through its Agent's runtime."""

import logging

from django.conf import settings
from django.db import InterfaceError, OperationalError

from astrabox import plugins
from astrabox.common.logs import log_context
from astrabox.common.redaction import describe_error
from astrabox.seams.agent_runtime import Reply, RuntimeFailure
from astrabox.work import runner
from astrabox.work.leases import LeaseLost
from deployments import cache
from deployments.cache import Configuration
from deployments.models import Deployment
from inbox.agent.host import Host, Suspension
from inbox.agent.request import build_request
from inbox.locks import in_batch, team_lock
from inbox.models import Question, SourceEvent, Turn
from inbox.turns import finish, guard, output, queries, reply_files, usage
from inbox.turns.start import is_stale, start_turn, unfinished_turns

logger = logging.getLogger(__name__)

_Result = Reply | Suspension | Exception


def advance_session(session_id: int) -> None:
    """Start and run the Session's next Turn, if one is due."""
    current = cache.current()
    deployment_id = queries.deployment_id_of_session(session_id).first()
    deployment = current.deployment(deployment_id) if deployment_id else None
    if deployment is None or not deployment.enabled:
        return
    if turn := in_batch(deployment.agent, _start, current, deployment, session_id):
        _run(current, deployment, turn)


def _start(current: Configuration, deployment: Deployment, session_id: int) -> Turn | None:
    session = queries.session_with_account(session_id).first()
    turn = start_turn(current, deployment, session) if session else None
    return turn if turn and _pass_guard(deployment, turn) else None


def advance_turn(turn_id: int) -> None:
    """Deal with a Turn that has fallen due: retry it, resume it, or end its wait."""
    current = cache.current()
    deployment_id = Turn.objects.filter(pk=turn_id).values_list("session__deployment", flat=True).first()
    deployment = current.deployment(deployment_id) if deployment_id else None
    if deployment is None:
        return
    with team_lock(deployment.agent):
        turn = Turn.objects.select_related("session__account", "conversation", "message").get(pk=turn_id)
        claimed = turn.is_due and _pass_guard(deployment, turn) and _claim_or_end(deployment, turn)
    if claimed:
        _run(current, deployment, turn)


def _pass_guard(deployment: Deployment, turn: Turn) -> bool:
    """Ask the guard, and end the Turn if it is refused."""
    verdict = guard.may_run(deployment, turn.session, guard.messages_of(turn))
    if verdict:
        guard.adopt_role(turn, verdict)
    else:
        finish.refuse(deployment, turn, verdict)
    return bool(verdict)


def _claim_or_end(deployment: Deployment, turn: Turn) -> bool:
    if turn.state == Turn.State.ASKING:
        finish.abandon_question(deployment, turn, Question.State.EXPIRED)
    elif turn.state == Turn.State.DEFERRED:
        finish.fail(
            deployment, turn, "The runtime accepted the Turn and posted no result in time.", retry=False
        )
    elif turn.leased:
        # Claiming first settles a race with a holder that is only slow, and has just renewed.
        turn.claim(attempts=turn.attempts)
        finish.fail(deployment, turn, "The worker stopped in the middle of the Turn.")
    elif _nothing_left_to_answer(turn):
        finish.drop_recalled(deployment, turn)
    elif _too_late_to_retry(turn):
        finish.drop_stale(deployment, turn)
    elif (
        deployment.enabled
        # Another Turn may have started while this one waited for an answer. The sweep comes back to it.
        and not queries.turns_at_work(deployment.agent, turn.session).exists()
        and sum(unfinished_turns(deployment.agent).values()) < deployment.agent.max_concurrent_turns
    ):
        turn.claim(state=Turn.State.RUNNING)
        output.drop_progress(turn)
        return True
    return False


def _nothing_left_to_answer(turn: Turn) -> bool:
    """Whether all the Turn's messages were recalled.

    An answer to its question would still be owed a reply.
    """
    kept = SourceEvent.objects.filter(pk__in=turn.inputs["messages"], wiped_at=None)
    return turn.message is not None and not turn.asides and not kept.exists()


def _too_late_to_retry(turn: Turn) -> bool:
    """Whether all the messages of a failing Turn have gone stale. One that asked a question goes on."""
    failing = bool(turn.error and turn.message and turn.retryable and not turn.asides)
    return failing and all(map(is_stale, guard.messages_of(turn)))


def _run(current: Configuration, deployment: Deployment, turn: Turn) -> None:
    with log_context(deployment=deployment.pk, message=turn.message_id, turn=turn.pk):
        host = Host(current, deployment, turn)
        result: _Result
        try:
            result = _call_runtime(current, deployment, turn, host)
            if isinstance(result, Reply) and result.files:
                turn.write(file_ids=reply_files.store(turn, result.files))
        except LeaseLost:
            with team_lock(deployment.agent):
                usage.record(deployment.agent, host.used)
                # A Turn that was stopped or taken over has still paid for its calls so far.
                if latest := Turn.objects.filter(pk=turn.pk).first():
                    Turn.objects.filter(pk=turn.pk).update(**usage.added_to_turn(latest, host.used))
            raise
        except Exception as error:
            if not isinstance(error, RuntimeFailure | TimeoutError | OperationalError | InterfaceError):
                logger.exception("The runtime raised.")
            result = error
        runner.finishing()
        in_batch(deployment.agent, _end, current, deployment, turn, host, result)


def _end(began_with: Configuration, deployment: Deployment, turn: Turn, host: Host, result: _Result) -> None:
    usage.record(deployment.agent, host.used)
    host.catch_up()
    if verdict := _last_check(began_with, turn, result):
        _record(deployment, turn, host, result)
    else:
        finish.refuse(deployment, turn, verdict, **usage.added_to_turn(turn, host.used))


def _last_check(began_with: Configuration, turn: Turn, result: object) -> guard.Verdict:
    """Ask the guard again if the configuration changed during the Turn, or if it may have refused a tool."""
    current = cache.current()
    if current.stamp == began_with.stamp and not isinstance(result, RuntimeFailure):
        return guard.Verdict()
    return guard.may_go_on(current, turn)


def _call_runtime(
    current: Configuration, deployment: Deployment, turn: Turn, host: Host
) -> Reply | Suspension:
    runtime = plugins.runtimes.installed.get(deployment.agent.runtime)
    if runtime is None:
        raise RuntimeFailure(f"The runtime {deployment.agent.runtime!r} is not installed.", retry=False)
    while True:  # It starts over only with fewer messages.
        running = host.run(runtime, build_request(current, deployment, turn))
        result = turn.wait_for(
            running, timeout=settings.TURN_TIMEOUT_SECONDS, tick=host.tick, every=host.TICK_SECONDS
        )
        if not (isinstance(result, Suspension) and result.starts_over):
            return result


def _record(deployment: Deployment, turn: Turn, host: Host, result: _Result) -> None:
    spent = usage.added_to_turn(turn, host.used)
    match result:
        case Reply():
            finish.settle(deployment, turn, result, **spent)
        case Suspension(question=None):
            finish.defer(deployment, turn, saved=host.state, **spent)
        case Suspension(key=key, question=question) if question:
            turn.check_held()
            finish.ask(deployment, turn, key, question, said=host.text, saved=host.state, **spent)
        case RuntimeFailure():
            finish.fail(
                deployment, turn, describe_error(result), retry=result.retry, wait=result.retry_after, **spent
            )
        case Exception():
            finish.fail(deployment, turn, describe_error(result), **spent)
