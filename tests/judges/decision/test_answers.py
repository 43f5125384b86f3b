"""When a line names the asker."""

import pytest

from inbox.messages.facts import Facts
from judges.decision.answers import Asked, answered_by


def names(text, participant="u1", name=None, username=None):
    question = Asked(1, "q", participant, name, username, None, None)
    return bool(answered_by("helper", text, Facts("ops"), [question]))


@pytest.mark.parametrize(
    ("text", "asker"),
    [
        ("alice try a reboot", {"name": "Alice Liddell"}),
        ("Hi Alice try a reboot", {"name": "Alice Liddell"}),
        ("Try a reboot, ALICE!", {"name": "Alice Liddell"}),
        ("try @al_92 a reboot", {"username": "al_92"}),
        ("!reboot | al_92", {"participant": "al_92"}),
        ("<@U123> reboot", {"participant": "slack:user:U123"}),
        ("alice: reboot", {"participant": "matrix:user:@alice:example.org"}),
        ("Will, reboot it", {"name": "Will"}),
        ("Jo: reboot", {"name": "Jo"}),
        ("小明你重启一下", {"name": "小明"}),
    ],
)
def test_the_asker_is_named(text, asker):
    assert names(text, **asker)


@pytest.mark.parametrize(
    ("text", "asker"),
    [
        ("Will it build?", {"name": "Will"}),
        ("set it to the max", {"name": "Max"}),
        ("my docker image is huge", {"name": "docker"}),
        ("see /home/alice", {"name": "Alice"}),
        ("write to alice@example.com", {"name": "Alice"}),
        ("Alice's laptop is nice", {"name": "Alice"}),
        ("user12: reboot", {"participant": "user1"}),
        ("42 is the port", {"participant": "telegram:user:42"}),
        ("anything at all", {"participant": "", "name": " "}),
    ],
)
def test_a_word_that_only_looks_like_the_name_is_not(text, asker):
    assert not names(text, **asker)
