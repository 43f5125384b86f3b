"""Lines that neither ask nor answer anything."""

import time

import pytest

from inbox.messages.small_talk import SmallTalk, small_talk


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("fixed it, it works now", SmallTalk.ACKNOWLEDGEMENT),
        ("it works now?", None),
        ("hi, fixed?", None),
        ("hello?", SmallTalk.GREETING),
        ("any update?", SmallTalk.SAME_HERE),
    ],
)
def test_asking_whether_it_works_is_no_small_talk(text, kind):
    assert small_talk(text, []) == kind


def test_phrases_that_overlap_are_read_quickly():
    started = time.process_time()
    assert small_talk("fixed it " * 22 + "x", []) is None
    assert time.process_time() - started < 0.5
