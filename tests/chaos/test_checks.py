"""Each chaos check notices the harm that it is there for. `--sabotage` shows it for `work/`."""

from collections import Counter

import pytest

from tests.chaos.chat import Post
from tests.chaos.checks import breaches
from tests.chaos.client import Request
from tests.chaos.evidence import Episode, Evidence
from tests.chaos.traffic import Inbound
from tests.chaos.work.hooks import Hooks

ACCEPTED = {"status": "accepted", "id": 1}


@pytest.fixture
def evidence():
    """Two messages from one person, each answered once, and one reply sent again under its key."""
    sent = [Inbound(number, "direct", "person1", acknowledgements=[ACCEPTED]) for number in (1, 2)]
    answered = {"outcome": "answered", "reason": "", "deliveries": [{"state": "delivered"}]}
    rows = [{"dedup_key": each.key, "turn_id": each.number, **answered} for each in sent]
    posts = [Post(f"key-{each.number}", "reply", each.key, each.key) for each in (*sent, sent[0])]
    return Evidence(sent, rows, posts, Counter(), [Request(0, 0, 503)], [Episode(["kill-all"], 1, [], 30)])


HARMS = {
    "direct-2 is lost": lambda seen: seen.rows.pop(),
    "direct-1 is pending": lambda seen: seen.rows[0].update(outcome="pending"),
    "direct-1 is failed": lambda seen: seen.rows[0].update(outcome="failed"),
    "nobody was told that direct-1 failed": lambda seen: seen.rows[0].update(outcome="failed"),
    "the reply to direct-2 never arrived": lambda seen: seen.posts.pop(1),
    "a Delivery for direct-1 is held": lambda seen: seen.rows[0].update(deliveries=[{"state": "held"}]),
    "direct-1 was stored 2 times": lambda seen: seen.rows.append(seen.rows[0]),
    "direct-1 was accepted twice": lambda seen: seen.sent[0].acknowledgements.append(ACCEPTED),
    "act-3 had its tool run 2 times": lambda seen: seen.actions.update(["act-3", "act-3"]),
    "direct-2 was answered 2 times": lambda seen: seen.posts.append(
        Post("key-3", "reply", "direct-2", "direct-2")
    ),
    "key-2 was a key, with new text": lambda seen: seen.posts.append(
        Post("key-2", "reply", "direct-2", "Hm")
    ),
    "direct-1 was answered after message 2": lambda seen: seen.posts.pop(0),
    "work did not catch up": lambda seen: seen.episodes.append(Episode(["kill-web"], 1, [], None)),
    "1 were 500": lambda seen: seen.requests.append(Request(0, 0, 500)),
    "there were no hook events": lambda seen: seen.work.append(Hooks()),
}


def test_a_clean_run_breaks_no_promise(evidence):
    assert not any(breaches(evidence).values())


@pytest.mark.parametrize("complaint", HARMS)
def test_harm_is_named(evidence, complaint):
    HARMS[complaint](evidence)

    assert any(breach.startswith(complaint) for found in breaches(evidence).values() for breach in found)
