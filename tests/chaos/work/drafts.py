"""Replies under review. An operator edits and approves some, and dismisses the rest, with a double click."""

import threading
from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.model import KEY
from tests.chaos.traffic import SILENT
from tests.chaos.work.base import Work

EDIT = "Checked:"

_LOOK_SECONDS = 0.5


@dataclass
class Drafts(Work):
    promise = "An approved draft was posted once, as edited, and a dismissed one never"

    clicks: list = field(default_factory=list)
    """The question's key, for each click that was answered with 200."""
    _unreviewed: set = field(default_factory=set)
    _operator: threading.Lock = field(default_factory=threading.Lock)

    def set_up(self, run):
        run.deploy("reviewed", attention_policy="proactive", review_unprompted=True)

    def begin(self, run):
        asked = {
            run.sender.say("approved", "reviewed", in_room=True).key,
            run.sender.say("dismissed", "reviewed", in_room=True, outcomes=(SILENT,)).key,
        }
        with self._operator:
            self._unreviewed |= asked
        while asked & self._unreviewed:
            with self._operator:
                if asked & self._unreviewed:
                    run.client.pause(_LOOK_SECONDS)
                    self._review(run)

    def _review(self, run):
        for draft in run.client.results("deliveries", state="held"):
            for key in self._unreviewed.intersection(KEY.findall(draft["text"])):
                run.sender.beside(self._click, run, key, draft)
                run.sender.beside(self._click, run, key, draft)
                self._unreviewed.remove(key)

    def _click(self, run, key, draft):
        verb, body = (
            ("approve", {"text": f"{EDIT} {draft['text']}"}) if "approved" in key else ("dismiss", {})
        )
        if run.client.request("POST", f"deliveries/{draft['id']}/{verb}", json=body).is_success:
            self.clicks.append(key)

    def breaches(self, evidence):
        yield from (
            f"both clicks on {key} worked" for key, count in Counter(self.clicks).items() if count > 1
        )
        for question, row in evidence.stories("approved", "dismissed"):
            texts = [post.text for post in evidence.replies[question.key]]
            if len(texts) != (question.kind == "approved"):
                yield f"the draft for {question.key} was posted {len(texts)} times"
            if not all(text.startswith(EDIT) for text in texts):
                yield f"the draft for {question.key} was posted without review"
            if row["reason_code"] != f"draft_{question.kind}":
                yield f"the review of {question.key} ended as {row['reason_code']}"

    def tally(self, evidence):
        reasons = Counter(row["reason_code"] for row in evidence.rows)
        return {"approved drafts": reasons["draft_approved"], "dismissed drafts": reasons["draft_dismissed"]}
