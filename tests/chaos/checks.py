"""The promises about every message. Each check reads the evidence, and yields what breaks it.

Each kind of work in `work/` adds a promise of its own.
"""

from collections import Counter, defaultdict

from tests.chaos.evidence import repeats


def _final_outcomes(evidence):
    stored = {row["dedup_key"] for row in evidence.rows}
    yield from (
        f"{each.key} is lost" for each in evidence.sent if each.acknowledgements and each.key not in stored
    )
    acted = {row["turn_id"] for _, row in evidence.stories("action")}
    for message, row in evidence.stories():
        # A Turn that is interrupted once its tool has started must not be run again, so it may fail.
        may_fail = ["failed"] if row["turn_id"] in acted else []
        if row["outcome"] not in (*message.outcomes, *may_fail):
            yield f"{message.key} is {row['outcome']}: {row['reason']}"


def _everything_arrived(evidence):
    told = {post.reply_to for post in evidence.shown if post.kind == "notice"}
    failures_told = {row["turn_id"] for row in evidence.rows if row["dedup_key"] in told}
    for message, row in evidence.stories():
        if row["outcome"] == "answered" and not evidence.replies[message.key]:
            yield f"the reply to {message.key} never arrived"
        if row["outcome"] == "failed" and row["turn_id"] not in failures_told:
            yield f"nobody was told that {message.key} failed"
        ends = ("dismissed", "withdrawn") if row["outcome"] == "silent" else ("delivered",)
        if unfinished := [each["state"] for each in row["deliveries"] if each["state"] not in ends]:
            yield f"a Delivery for {message.key} is {unfinished[0]}"


def _nothing_ran_twice(evidence):
    yield from repeats(Counter(row["dedup_key"] for row in evidence.rows), "was stored")
    yield from repeats(evidence.actions, "had its tool run")
    for message in evidence.sent:
        statuses = [answer["status"] for answer in message.acknowledgements]
        if statuses.count("accepted") > 1 or len({answer["id"] for answer in message.acknowledgements}) > 1:
            yield f"{message.key} was accepted twice"


def _no_reply_twice(evidence):
    yield from repeats(Counter(key for post in evidence.shown for key in post.about), "was answered")
    yield from repeats(
        Counter(post.idempotency_key for post in set(evidence.posts)), "was a key, with new text,"
    )


def _order_holds(evidence):
    messages = {message.key: message for message in evidence.sent}
    latest = defaultdict(int)
    for key in (key for post in evidence.shown for key in post.about if key in messages):
        message = messages[key]
        if message.number < latest[message.conversation]:
            yield f"{key} was answered after message {latest[message.conversation]} of {message.conversation}"
        latest[message.conversation] = max(latest[message.conversation], message.number)


def _work_resumed(evidence):
    for episode in evidence.episodes:
        if episode.caught_up is None:
            yield f"work did not catch up after {episode.name}"


def _honest_answers(evidence):
    """A 409 is the answer to a second click on a draft."""
    unexpected = (each for each in evidence.requests if each.status not in (200, 201, 409, 503, None))
    for (status, route), count in Counter((each.status, each.route) for each in unexpected).items():
        yield f"{count} were {status}, at {route}"


def _every_kind_happened(evidence):
    for work in evidence.work:
        yield from (f"there were no {what}" for what, count in work.tally(evidence).items() if not count)


PROMISES = {
    "Every acknowledged message has its final outcome": _final_outcomes,
    "Every reply and failure notice arrived": _everything_arrived,
    "Nothing was stored twice, and no tool ran twice": _nothing_ran_twice,
    "No reply appeared twice": _no_reply_twice,
    "Order held in each conversation": _order_holds,
    "Work caught up in time after each fault": _work_resumed,
    "The only server error was 503": _honest_answers,
    "Every kind of work happened": _every_kind_happened,
}


def breaches(evidence):
    """For each promise, what breaks it."""
    checks = PROMISES | {work.promise: work.breaches for work in evidence.work}
    return {promise: list(check(evidence)) for promise, check in checks.items()}
