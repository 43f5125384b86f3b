"""What a run prints."""

from collections import Counter
from statistics import median

_EXAMPLES = 5
_ROW = "{:>7}{:>11}{:>14}{:>12}{:>13}{:>6}{:>12}  {}"

HEADER = _ROW.format(
    "Lasted", "Caught up", "Acknowledged", "Median ack", "Slowest ack", "503", "Unanswered", "Fault"
)


def episode_row(episode):
    statuses = Counter(request.status for request in episode.requests)
    waits = [request.seconds * 1000 for request in episode.requests if request.status == 200]
    return _ROW.format(
        f"{episode.seconds:.1f} s",
        "never" if episode.caught_up is None else f"{episode.caught_up:.1f} s",
        len(waits),
        *(f"{pick(waits):.0f} ms" if waits else "-" for pick in (median, max)),
        statuses[503],
        statuses[None],
        episode.name,
    )


def totals(evidence):
    outcomes = Counter(row["outcome"] for row in evidence.rows)
    copies = sum(len(message.acknowledgements[1:]) for message in evidence.sent)
    repeats = len(evidence.posts) - len(evidence.shown)
    tallies = [f"{count} {what}" for work in evidence.work for what, count in work.tally(evidence).items()]
    return (
        f"{len(evidence.sent)} messages and {copies} redeliveries: "
        f"{', '.join(f'{count} {outcome}' for outcome, count in outcomes.most_common())}.\n"
        f"{len(evidence.shown)} posts, and {repeats} repeats under the same key. "
        f"The tool ran for {len(evidence.actions)} messages.\n"
        f"{', '.join(tallies)}."
    )


def verdicts(breaches):
    for promise, found in breaches.items():
        yield f"{'FAIL' if found else 'ok':<6}{promise}"
        yield from (f"        {breach}" for breach in found[:_EXAMPLES])
        if found[_EXAMPLES:]:
            yield f"        and {len(found) - _EXAMPLES} more"
