"""Playing lines through the code that decides live traffic."""

import dataclasses
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import connection

from astrabox.common.redaction import describe_error
from deployments import cache
from deployments.access import canonical_policy
from deployments.actions.policies import with_draft_policy
from deployments.cache import Configuration
from deployments.frame import Frame, frame_for
from deployments.models import Deployment
from inbox.messages.reasons import Reason
from inbox.turns import usage
from inbox.turns.usage import Usage
from judges.backtest.history import Line, answered_before, stored_lines
from judges.backtest.playing import Chats, Played
from judges.backtest.report import Report, report_on
from judges.consult.consulting import decide_fully
from judges.decision.case import Case, Need

DEFAULT_LIMIT = 200
CONCURRENT_CALLS = 8

_LOOK_AHEAD = 16 * CONCURRENT_CALLS


def run_backtest(
    deployment: Deployment,
    *,
    policy: str | None = None,
    instruction: str | None = None,
    screen: bool | None = None,
    transcript: Sequence[Line] | None = None,
    limit: int | None = DEFAULT_LIMIT,
    on_progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Decide the newest `limit` messages, stored or of `transcript`, as if the draft had been saved.

    What is left as None keeps the Deployment's value. A draft that could not be saved raises the
    same `APIError`. This blocks, and calls `on_progress(done, total)` in the caller's thread.
    """
    current = cache.current()
    draft = _draft(current.deployment(deployment.pk) or deployment, policy, instruction, screen)
    lines = stored_lines(deployment, limit) if transcript is None else transcript[-limit if limit else 0 :]
    played: dict[int, Played] = {}
    progress = on_progress or (lambda done, total: None)
    progress(0, len(lines))
    for index, result in _play(current, draft, lines):
        played[index] = result
        usage.record_trial(draft.agent, result.used)
        progress(len(played), len(lines))
    return report_on(
        [(line, played[index]) for index, line in enumerate(lines)],
        policy=draft.attention_policy,
        instruction=draft.response_instruction,
        screen=draft.screen_chatter,
        overridden=sum(_frame(draft, line).policy_from != "deployment" for line in lines),
    )


def _draft(
    deployment: Deployment, policy: str | None, instruction: str | None, screen: bool | None
) -> Deployment:
    given = {
        "attention_policy": canonical_policy(policy or deployment.attention_policy),
        "response_instruction": instruction,
        "screen_chatter": screen,
    }
    return with_draft_policy(deployment, {name: value for name, value in given.items() if value is not None})


def _play(current: Configuration, draft: Deployment, lines: Sequence[Line]) -> Iterator[tuple[int, Played]]:
    chats = Chats(draft, answered_before(draft, lines))
    pool = ThreadPoolExecutor(CONCURRENT_CALLS, thread_name_prefix="backtest")
    started: deque[tuple[int, Future[Played]]] = deque()
    try:
        for index in _interleaved(lines):
            started.append((index, _start(current, draft, lines[index], chats, pool)))
            while started and (started[0][1].done() or len(started) > _LOOK_AHEAD):
                oldest, result = started.popleft()
                yield oldest, result.result()
        yield from ((index, result.result()) for index, result in started)
    finally:
        pool.shutdown(cancel_futures=True)


def _interleaved(lines: Sequence[Line]) -> list[int]:
    """Order the lines by taking one from each chat in turn, so that a chat that waits holds up no other."""
    seen: Counter[str] = Counter()
    places = []
    for line in lines:
        seen[line.facts.chat] += 1
        places.append(seen[line.facts.chat])
    return sorted(range(len(lines)), key=places.__getitem__)


def _start(
    current: Configuration, draft: Deployment, line: Line, chats: Chats, pool: ThreadPoolExecutor
) -> Future[Played]:
    case = _case(draft, line, chats)
    try:
        decision, findings = decide_fully(current, case, Usage(), short_of=Need.JUDGE)
    except Exception as error:
        return _settled(Played(error=describe_error(error)))
    if decision.need and usage.budget_spent(draft.agent) == Reason.MONTHLY_BUDGET:
        result = _settled(Played(error=Reason.MONTHLY_BUDGET.sentence("The judge was not asked.")))
    elif decision.need:
        result = pool.submit(_judge, current, dataclasses.replace(case, findings=findings))
    else:
        result = _settled(Played(decision))
    chats.add(line, decision, result)
    return result


def _case(draft: Deployment, line: Line, chats: Chats) -> Case:
    return Case(
        deployment=draft,
        participant=line.sender,
        text=line.text,
        sent_at=line.sent_at,
        facts=dataclasses.replace(line.facts, question_id=None),
        frame=_frame(draft, line),
        revision=draft.revision,
        lookups=chats.before(line),
    )


def _frame(draft: Deployment, line: Line) -> Frame:
    return frame_for(draft, line.facts.chat, line.sender, direct=line.facts.direct)


def _judge(current: Configuration, case: Case) -> Played:
    used = Usage()
    try:
        decision, _ = decide_fully(current, case, used)
    except Exception as error:
        return Played(judged=True, used=used, error=describe_error(error))
    finally:
        connection.close()
    return Played(decision, judged=True, used=used)


def _settled(played: Played) -> Future[Played]:
    result: Future[Played] = Future()
    result.set_result(played)
    return result
