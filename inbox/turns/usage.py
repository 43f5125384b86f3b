"""Counting what model calls use and cost, against an Agent's budgets. See docs/costs.md."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.db.models import F, Sum
from django.utils import timezone

from astrabox.common import values
from astrabox.common.payloads import storable
from astrabox.common.redaction import redact
from deployments.models import Agent
from inbox.locks import assert_team_locked, team_lock
from inbox.messages.reasons import Reason
from inbox.models import DailyUsage, Message, TrialUsage, Turn
from inbox.turns import queries

_MOST_FALLBACKS = 5


@dataclass
class Usage:
    """The sum of some model calls."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """None unless the price of a call was known."""
    fallbacks: list[str] = field(default_factory=list)
    """Which fallback models took over, and why."""

    def __bool__(self) -> bool:
        return bool(self.input_tokens or self.output_tokens or self.cost or self.fallbacks)

    def count(
        self, input_tokens: int, output_tokens: int, cost: float | None = None, fallback: str = ""
    ) -> None:
        self.add(Usage(input_tokens, output_tokens, cost, [storable(redact(fallback))] if fallback else []))

    def add(self, other: "Usage") -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost = total_cost(self.cost, other.cost)
        self.fallbacks = list(dict.fromkeys([*self.fallbacks, *other.fallbacks]))[:_MOST_FALLBACKS]


def total_cost(*costs: float | None) -> float | None:
    """Sum the costs that are known, rounded so that 0.1 and 0.2 make 0.3."""
    known = [float(cost) for cost in costs if cost is not None]
    return round(sum(known), 12) if known else None


def added_to_turn(turn: Turn, used: Usage) -> dict[str, Any]:
    """The Turn's fields with `used` counted in."""
    total = Usage(turn.input_tokens, turn.output_tokens, turn.cost, turn.fallbacks or [])
    total.add(used)
    return vars(total) | {"fallbacks": total.fallbacks or None}


def record(agent: Agent, used: Usage) -> None:
    """Add to the Agent's day."""
    assert_team_locked(agent)
    if not used:
        return
    day = timezone.now().date()
    today = queries.usage_on_day(agent, day)
    stored = today.first()
    before = stored or DailyUsage()
    totals = {
        "input_tokens": before.input_tokens + used.input_tokens,
        "output_tokens": before.output_tokens + used.output_tokens,
        "cost": total_cost(before.cost, used.cost),
    }
    if stored:
        today.update(**totals)
    else:
        DailyUsage.objects.create(agent=agent, day=day, **totals)


def record_judging(agent: Agent, message: Message, used: Usage) -> None:
    """Record the judge's calls, in a transaction of their own: a verdict that comes too late is paid for."""
    if not used:
        return
    with team_lock(agent):
        record(agent, used)
        row = Message.objects.filter(pk=message.pk)
        total = values.load(Usage, row.values_list("judge_usage", flat=True).first() or {})
        total.add(used)
        row.update(judge_usage=values.dump(total))


def record_trial(agent: Agent | None, used: Usage) -> None:
    """Record what explain, a backtest or a check used. The daily token budget is for live traffic only."""
    if not used:
        return
    if agent and used.cost:
        with team_lock(agent):
            record(agent, Usage(cost=used.cost))
    today, _ = TrialUsage.objects.get_or_create(day=timezone.now().date())
    TrialUsage.objects.filter(pk=today.pk).update(
        input_tokens=F("input_tokens") + used.input_tokens,
        output_tokens=F("output_tokens") + used.output_tokens,
        cost=F("cost") + (0 if agent else used.cost or 0),
    )


def daily_totals(since: date) -> defaultdict[date, Usage]:
    """What all model calls, live or not, used on each day."""
    totals: defaultdict[date, Usage] = defaultdict(Usage)
    for rows in (DailyUsage.objects.filter(day__gte=since), TrialUsage.objects.filter(day__gte=since)):
        for day, *used in rows.values_list("day").annotate(
            Sum("input_tokens"), Sum("output_tokens"), Sum("cost")
        ):
            totals[day].count(*used)
    return totals


def budget_spent(agent: Agent, day: date | None = None) -> Reason | None:
    """The budget that the Agent had used up by the end of `day`, or has now, if any."""
    day = day or timezone.now().date()
    if agent.monthly_budget is not None and _cost_of_month(agent, day) >= agent.monthly_budget:
        return Reason.MONTHLY_BUDGET
    if agent.daily_token_budget is None:
        return None
    used = queries.usage_on_day(agent, day).first() or DailyUsage()
    return Reason.TOKEN_BUDGET if used.input_tokens + used.output_tokens >= agent.daily_token_budget else None


def _cost_of_month(agent: Agent, until: date) -> float:
    days = DailyUsage.objects.filter(agent=agent, day__range=(until.replace(day=1), until))
    return total_cost(days.aggregate(total=Sum("cost"))["total"]) or 0


def as_money(amount: float) -> str:
    """Format a sum with two decimals, or two significant digits for the small sums that single calls cost."""
    decimals = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2
    return f"{amount:,.{decimals}f}"
