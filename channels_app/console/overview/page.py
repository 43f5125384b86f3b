"""Fills templates/admin/index.html."""

from itertools import chain
from typing import Any, NamedTuple

from django.http import HttpRequest

from channels_app.console.overview import figures, votes
from channels_app.console.overview.charts import Chart, Series, as_count, as_duration
from channels_app.console.overview.concerns import concerns
from channels_app.console.overview.figures import DAY, HOUR, Period, percentile
from channels_app.console.overview.questions import Questions, questions
from channels_app.console.setup.guide import has_replied, own_deployments
from channels_app.console.watch.wording import OUTCOMES, on_screen
from deployments.admin.base import actor_of
from inbox.messages.reasons import Outcome
from inbox.turns.usage import as_money

_SPANS = {"day": ("24 hours", HOUR, 24), "week": ("7 days", DAY, 7), "month": ("30 days", DAY, 30)}


class Tile(NamedTuple):
    label: str
    value: str
    note: str


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    user = actor_of(request)
    span = request.GET["span"] if request.GET.get("span") in _SPANS else "day"
    context |= {
        "title": "Overview",
        "span": span,
        "spans": {key: label for key, (label, _, _) in _SPANS.items()},
        "concerns": list(concerns(user)),
        "is_new": user.has_perm("deployments.add_deployment") and not has_replied(own_deployments()),
    }
    return context | _activity(Period(*_SPANS[span][1:])) if user.has_perm("inbox.view_message") else context


def _activity(period: Period) -> dict[str, Any]:
    # Tokens and costs are counted by the day.
    days = period if period.step == DAY else Period(DAY, 7)
    outcomes, latencies, tokens = figures.outcomes(period), figures.latencies(period), figures.tokens(days)
    costs = figures.costs(days)
    return {
        "tiles": [*_tiles(outcomes, latencies, tokens), _cost_tile(costs)],
        "votes": votes.votes_since(period.starts[0]),
        "voted_down": votes.voted_down_since(period.starts[0]),
        "question_tiles": _question_tiles(questions(period)),
        "outcome_chart": _outcome_chart(period, outcomes),
        "charts": [_latency_chart(period, latencies), _token_chart(days, *tokens), _cost_chart(days, costs)],
    }


def _tiles(
    outcomes: figures.Outcomes, latencies: figures.Latencies, tokens: tuple[list[int], list[int]]
) -> list[Tile]:
    total, answered = sum(chain(*outcomes.counts.values())), sum(outcomes.counts[Outcome.ANSWERED])
    seconds, more = list(chain(*latencies.seconds)), "+" if outcomes.partial else ""
    return [
        Tile("Messages", as_count(total) + more, "from every Deployment"),
        Tile(
            "Answered",
            as_count(answered) + more,
            f"{answered / total:.0%} of messages" if total else "none yet",
        ),
        Tile(
            "Median reply",
            as_duration(percentile(seconds, 0.5)) if seconds else "—",
            f"95% within {as_duration(percentile(seconds, 0.95))}" if seconds else "nothing delivered yet",
        ),
        Tile("Tokens today", as_count(tokens[0][-1] + tokens[1][-1]), "for Turns, judging and trials"),
    ]


def _question_tiles(found: Questions) -> list[Tile]:
    if not found.total:
        return []
    more, seconds = "+" if found.partial else "", [*found.by_people, *found.by_agent]

    def share(label: str, count: int) -> Tile:
        return Tile(label, as_count(count) + more, f"{count / found.total:.0%} of questions")

    return [
        Tile("Questions", as_count(found.total) + more, f"{as_count(found.waiting)} still waiting"),
        share("People answered", len(found.by_people)),
        share("The Agent answered", len(found.by_agent)),
        share("Nobody answered", found.by_nobody),
        Tile(
            "First answer",
            as_duration(percentile(seconds, 0.5)) if seconds else "—",
            f"median; 95% within {as_duration(percentile(seconds, 0.95))}" if seconds else "none yet",
        ),
    ]


def _cost_tile(costs: list[float | None]) -> Tile:
    if (today := costs[-1]) is None:
        return Tile("Cost today", "—", "no price is known, or it is 0")
    return Tile("Cost today", as_money(today), f"{as_money(sum(filter(None, costs)))} in {len(costs)} days")


def _outcome_chart(period: Period, outcomes: figures.Outcomes) -> Chart:
    counts = outcomes.counts
    series = [Series(on_screen(o), o, counts[o], as_count(sum(counts[o]))) for o in OUTCOMES]
    note = (
        f"Only the newest {figures.MESSAGES_READ:,} are counted." if outcomes.partial else "Times are in UTC."
    )
    return Chart("Messages by outcome", note, period.labels, series, as_count)


def _latency_chart(period: Period, latencies: figures.Latencies) -> Chart:
    overall = list(chain(*latencies.seconds))
    series = [
        Series(
            label,
            tone,
            [percentile(seconds, share) for seconds in latencies.seconds],
            as_duration(percentile(overall, share)),
        )
        for label, tone, share in (("95th percentile", "light", 0.95), ("Median", "strong", 0.5))
    ]
    sample = f", for the newest {figures.DELIVERIES_READ:,}" if latencies.partial else ""
    note = f"From receiving a message to delivering its reply{sample}."
    return Chart("Reply latency", note, period.labels, series, as_duration, stacked=False)


def _cost_chart(days: Period, costs: list[float | None]) -> Chart:
    known = [cost or 0 for cost in costs]
    series = [Series("Model calls", "strong", known, as_money(sum(known)))]
    note = "By UTC day, in the currency of the prices. Calls with no known price are left out."
    return Chart("Cost", note, days.labels, series, as_money)


def _token_chart(days: Period, read: list[int], written: list[int]) -> Chart:
    series = [
        Series("Input", "strong", read, as_count(sum(read))),
        Series("Output", "light", written, as_count(sum(written))),
    ]
    return Chart("Tokens", f"By UTC day, for the last {days.length} days.", days.labels, series, as_count)
