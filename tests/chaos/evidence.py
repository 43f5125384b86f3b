"""What the sender, the far ends and the API saw."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Episode:
    faults: list
    """Those that struck in a row."""
    seconds: float
    requests: list
    """Those that were made to a trigger route while they lasted."""
    caught_up: float | None
    """Seconds from its end until all work so far was done. None if that never came."""

    @property
    def name(self):
        return ", ".join(self.faults)


@dataclass
class Evidence:
    sent: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    """The messages, as the API lists them."""
    posts: list = field(default_factory=list)
    actions: Counter = field(default_factory=Counter)
    requests: list = field(default_factory=list)
    episodes: list = field(default_factory=list)
    work: list = field(default_factory=list)
    """Each kind of work, with its own records."""

    @cached_property
    def shown(self):
        """What a receiver that honours the idempotency key shows, in order."""
        first = {}
        for post in self.posts:
            first.setdefault(post.idempotency_key, post)
        return list(first.values())

    @cached_property
    def replies(self):
        """For each key, those of `shown` that answer it."""
        found = defaultdict(list)
        for post in self.shown:
            for key in post.answers:
                found[key].append(post)
        return found

    def stories(self, *kinds):
        """Each acknowledged message that is stored, with its row. Only those of `kinds`, if any are given."""
        rows = {row["dedup_key"]: row for row in self.rows}
        chosen = (each for each in self.sent if not kinds or each.kind in kinds)
        return [(each, rows[each.key]) for each in chosen if each.acknowledgements and each.key in rows]

    def has_fault(self, prefix):
        return any(fault.startswith(prefix) for episode in self.episodes for fault in episode.faults)


def repeats(counts, what):
    return (f"{key} {what} {count} times" for key, count in counts.items() if count > 1)
