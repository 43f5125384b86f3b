import re

from django.conf import settings

from inbox.messages.reasons import Outcome, Reason


def test_the_manual_lists_every_outcome_and_every_reason_with_its_sentence():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*?) \|", (settings.MANUAL_DIR / "reasons.md").read_text("utf-8"))
    outcomes, reasons = rows[: len(Outcome)], rows[len(Outcome) :]
    assert [code for code, _ in outcomes] == Outcome.values
    assert sorted(reasons) == sorted(Reason.choices)
