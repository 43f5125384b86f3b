"""What a backtest found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deployments.models import Deployment
from inbox.turns.usage import Usage
from judges.backtest.drafts import settings_at
from judges.backtest.history import Line, Verdict
from judges.backtest.playing import Played

ENOUGH_MARKS = 10
"""With fewer, one mark moves a score too far for it to mean anything."""


@dataclass(frozen=True, kw_only=True)
class Row:
    id: str
    message_id: int | None
    chat: str
    sender: str
    sender_name: str = ""
    text: str
    sent_at: datetime
    old: Verdict | None
    """What really happened. A transcript has none."""
    new: Verdict | None
    """None after an `error`, which is never counted as an answer or as silence."""
    changed: bool
    """Whether one of the two answers and the other does not."""
    label: bool | None
    error: str


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, pairs: Sequence[tuple[bool, bool | None]]) -> "Score":
        """Compute the score from pairs of whether the Agent spoke and whether it should have."""
        right = sum(1 for spoke, should in pairs if spoke and should)
        spoken, wanted = sum(spoke for spoke, _ in pairs), sum(bool(should) for _, should in pairs)
        return cls(_share(right, spoken), _share(right, wanted), _share(2 * right, spoken + wanted))


@dataclass(frozen=True)
class Scores:
    labelled: int
    should_answer: int
    draft: Score
    always_speak: Score
    answered_rightly: int
    answered_wrongly: int

    @property
    def should_not_answer(self) -> int:
        return self.labelled - self.should_answer


@dataclass(frozen=True, kw_only=True)
class Report:
    rule: str
    """The access rule that the draft was written into. Empty for the Deployment's own fields."""
    policy: str
    instruction: str
    screen: bool
    wait: float
    require_sources: bool
    messages: int
    spoken: int
    speak_rate: float
    """Of the messages that were decided."""
    newly_answered: int
    newly_silent: int
    overridden: int
    """Messages whose chat has a rule with a policy of its own, which the draft does not replace."""
    overriding_rules: dict[str, int]
    """For each rule that sets something other than the draft does, how many messages it decided."""
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    errors: int
    reasons: dict[str, int]
    scores: Scores | None
    """None when no decided message has a label."""
    rows: list[Row]

    @property
    def changes(self) -> list[Row]:
        return [row for row in self.rows if row.changed]


def report_on(
    rows: list[Row],
    draft: Deployment,
    *,
    used: Usage,
    model_calls: int,
    rule: str,
    overridden: int,
    overriding_rules: dict[str, int],
) -> Report:
    decided = [row.new for row in rows if row.new]
    changes = Counter(row.new.engage for row in rows if row.new and row.changed)
    spoken = sum(verdict.engage for verdict in decided)
    tried = settings_at(draft, rule)
    return Report(
        rule=rule,
        policy=str(tried.engage),
        instruction=tried.response_instruction or "",
        screen=draft.screen_chatter,
        wait=tried.wait_for_people_seconds or 0.0,
        require_sources=bool(tried.require_sources),
        messages=len(rows),
        spoken=spoken,
        speak_rate=_share(spoken, len(decided)),
        newly_answered=changes[True],
        newly_silent=changes[False],
        overridden=overridden,
        overriding_rules=overriding_rules,
        model_calls=model_calls,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cost=used.cost,
        errors=len(rows) - len(decided),
        reasons=dict(Counter(verdict.reason_code.value for verdict in decided).most_common()),
        scores=_scores(rows),
        rows=rows,
    )


def row_of(line: Line, played: Played) -> Row:
    decision = played.decision
    new = Verdict(decision.engages, decision.reason, decision.sentence) if decision else None
    return Row(
        id=line.id,
        message_id=line.message_id,
        chat=line.facts.chat,
        sender=line.sender,
        sender_name=line.sender_name,
        text=line.text,
        sent_at=line.sent_at,
        old=line.old,
        new=new,
        changed=bool(line.old and new and line.old.engage != new.engage),
        label=line.label,
        error=played.error,
    )


def _scores(rows: Sequence[Row]) -> Scores | None:
    pairs = [(row.new.engage, row.label) for row in rows if row.new and row.label is not None]
    if not pairs:
        return None
    always = [(True, should) for _, should in pairs]
    return Scores(
        labelled=len(pairs),
        should_answer=sum(should for _, should in pairs),
        draft=Score.of(pairs),
        always_speak=Score.of(always),
        answered_rightly=pairs.count((True, True)),
        answered_wrongly=pairs.count((True, False)),
    )


def _share(part: int, whole: int) -> float:
    return round(part / whole, 4) if whole else 0.0
