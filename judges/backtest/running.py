"""Playing lines through the code that decides live traffic."""

import dataclasses
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import connection

from astrabox.common.redaction import describe_error
from deployments import cache
from deployments.actions.policies import with_draft_policy
from deployments.cache import Configuration
from deployments.frame import Frame, frame_for
from deployments.models import Deployment
from inbox.messages.reasons import Reason
from inbox.turns import usage
from inbox.turns.usage import Usage
from judges.backtest.drafts import OWN_FIELDS, draft_changes, rules_overriding
from judges.backtest.history import Line, answered_before, stored_lines
from judges.backtest.playing import Chats, Played, PlayedLookups
from judges.backtest.report import Report, Row, report_on, row_of
from judges.backtest.waiting import Held, Waits
from judges.consult.consulting import decide_fully
from judges.decision.case import Case, Decision, Need

DEFAULT_LIMIT = 200
CONCURRENT_CALLS = 8

_LOOK_AHEAD = 16 * CONCURRENT_CALLS

_Started = tuple[int, Future[Played]]
"""A line's index, and what will become of it."""


def run_backtest(
    deployment: Deployment,
    *,
    rule: str = "",
    policy: str | None = None,
    instruction: str | None = None,
    screen: bool | None = None,
    wait: float | None = None,
    require_sources: bool | None = None,
    transcript: Sequence[Line] | None = None,
    limit: int | None = DEFAULT_LIMIT,
    on_progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Decide the newest `limit` messages, stored or of `transcript`, as if the draft had been saved.

    It goes into the access `rule`, or else the Deployment's own fields. What is left as None keeps its
    value. A draft that could not be saved raises the same `APIError`. This blocks, and calls
    `on_progress(done, total)` in the caller's thread.
    """
    current = cache.current()
    deployment = current.deployment(deployment.pk) or deployment
    changes = draft_changes(
        deployment,
        rule=rule,
        policy=policy,
        instruction=instruction,
        wait=wait,
        require_sources=require_sources,
    )
    draft = with_draft_policy(deployment, changes if screen is None else changes | {"screen_chatter": screen})
    lines = stored_lines(deployment, limit) if transcript is None else transcript[-limit if limit else 0 :]
    rows: dict[int, Row] = {}
    used, model_calls = Usage(), 0
    progress = on_progress or (lambda done, total: None)
    progress(0, len(lines))
    for index, result in _play(current, draft, lines):
        rows[index] = row_of(lines[index], result)  # The decision itself is too large to keep for each.
        used.add(result.used)
        model_calls += result.judged
        usage.record_trial(draft.agent, result.used)
        progress(len(rows), len(lines))
    return report_on(
        [rows[index] for index in range(len(lines))],
        draft,
        used=used,
        model_calls=model_calls,
        rule=rule,
        overridden=sum(_frame(draft, line).policy_from not in (OWN_FIELDS, rule) for line in lines),
        overriding_rules=rules_overriding(draft, rule, lines),
    )


def _play(current: Configuration, draft: Deployment, lines: Sequence[Line]) -> Iterator[tuple[int, Played]]:
    pool = ThreadPoolExecutor(CONCURRENT_CALLS, thread_name_prefix="backtest")
    player = _Player(current, draft, Chats(draft, answered_before(draft, lines)), pool)
    started: deque[_Started] = deque()
    try:
        for each in player.play(lines):
            started.append(each)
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


@dataclasses.dataclass
class _Player:
    """Decides each line up to the judge, who is asked in the `pool`."""

    current: Configuration
    draft: Deployment
    chats: Chats
    pool: ThreadPoolExecutor

    def play(self, lines: Sequence[Line]) -> Iterator[_Started]:
        """Start every line. One that waits for people is started once its chat has played past the wait."""
        waits_in: defaultdict[str, Waits] = defaultdict(Waits)
        for index in _interleaved(lines):
            line = lines[index]
            waits = waits_in[line.facts.chat]
            yield from (self._after_wait(held, waits) for held in waits.run_out(line.sent_at))
            yield from self._arrive(index, line, waits)
        for waits in waits_in.values():
            yield from (self._after_wait(held, waits) for held in waits.run_out())

    def _arrive(self, index: int, line: Line, waits: Waits) -> Iterator[_Started]:
        lookups = dataclasses.replace(self.chats.before(line), questions=waits.unanswered(line))
        try:
            case, decision = self._decide(_case(self.draft, line, lookups))
        except Exception as error:
            yield index, _settled(Played(error=describe_error(error)))
            return
        self.chats.hear(line, decision)
        for held, ending in waits.hear(index, line, case, decision):
            yield held.index, _settled(Played(ending))
        if decision.need != Need.PEOPLE:
            yield index, self._start(line, case, decision)

    def _after_wait(self, held: Held, waits: Waits) -> _Started:
        """Go on deciding, with the limits as they stand now and the talk as it was before the line."""
        line, then, rule = (
            dataclasses.replace(held.line, sent_at=held.until),
            held.case.lookups,
            held.decision.rule,
        )
        assert isinstance(then, PlayedLookups)
        since = waits.later(held, self.chats, strangers=bool(rule.context and rule.context.from_ == "all"))
        lookups = dataclasses.replace(
            self.chats.before(line), unseen=then.unseen, said=then.said, since=since
        )
        try:
            case, decision = self._decide(
                dataclasses.replace(held.case, lookups=lookups, findings=held.case.findings.after_wait())
            )
        except Exception as error:
            return held.index, _settled(Played(error=describe_error(error)))
        return held.index, self._start(line, case, decision)

    def _decide(self, case: Case) -> tuple[Case, Decision]:
        decision, findings = decide_fully(self.current, case, Usage(), short_of=(Need.PEOPLE, Need.JUDGE))
        return dataclasses.replace(case, findings=findings), decision

    def _start(self, line: Line, case: Case, decision: Decision) -> Future[Played]:
        if decision.need and usage.budget_spent(self.draft.agent) == Reason.MONTHLY_BUDGET:
            result = _settled(Played(error=Reason.MONTHLY_BUDGET.sentence("The judge was not asked.")))
        elif decision.need:
            result = self.pool.submit(_judge, self.current, case)
        else:
            result = _settled(Played(decision))
        self.chats.act_on(line, decision, result)
        return result


def _case(draft: Deployment, line: Line, lookups: PlayedLookups) -> Case:
    return Case(
        deployment=draft,
        participant=line.sender,
        text=line.text,
        sent_at=line.sent_at,
        facts=dataclasses.replace(line.facts, question_id=None),
        frame=_frame(draft, line),
        revision=draft.revision,
        lookups=lookups,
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
