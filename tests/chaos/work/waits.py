"""Questions that wait for people. A person answers some: early, or about when the wait ends."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from random import Random

from tests.chaos.traffic import ANSWERED, CONTEXT, SILENT, Inbound
from tests.chaos.work.base import Work

_LONG_SECONDS = 900


@dataclass
class Waits(Work):
    promise = "A wait ended in one answer, or in none if a person was first"

    seconds: float
    helped_at: dict = field(default_factory=dict)
    """For each question that a person answered, when that was acknowledged."""

    def set_up(self, run):
        for name, seconds in self._waits.items():
            run.deploy(name, attention_policy="proactive", wait_for_people_seconds=seconds)

    @property
    def _waits(self):
        """However slow the machine, a person is in time for the long one."""
        return {"short wait": self.seconds, "long wait": _LONG_SECONDS}

    def begin(self, run):
        run.sender.beside(self._ask_and_help, run, "long wait", self.seconds)
        run.sender.beside(self._ask_and_help, run, "short wait", 2 * self.seconds)
        run.sender.say("unhelped", "short wait", in_room=True)

    def _ask_and_help(self, run, deployment, within):
        question = run.sender.say("helped", deployment, in_room=True, outcomes=(ANSWERED, CONTEXT, SILENT))
        run.client.pause(Random(question.number).uniform(within / 3, within))
        number = next(run.sender.numbers)
        line = {"text": f"Restart it, says help-{number}.", "reply_to": question.key}
        run.sender.send_now(
            Inbound(number, "help", "helper", question.room, None, deployment, (CONTEXT,), line)
        )
        self.helped_at[question.key] = time.time()

    def breaches(self, evidence):
        for question, row in evidence.stories("helped", "unhelped"):
            replies = evidence.replies[question.key]
            if any(reply.at < self._end_of_wait(question, row) for reply in replies):
                yield f"{question.key} was answered before its wait was over"
            if self._was_helped_in_time(question, row) and (replies or row["outcome"] == ANSWERED):
                yield f"the Agent talked over the person who answered {question.key}"
            if row["outcome"] != ANSWERED and row["reason_code"] != "answered_by_person":
                yield f"the wait of {question.key} ended as {row['reason_code']}"
            # A person may answer while nobody knows whether an attempt to send has arrived.
            if row["outcome"] != ANSWERED and replies and not any(d["attempts"] for d in row["deliveries"]):
                yield f"{question.key} had a reply of which there is no record"

    def tally(self, evidence):
        stories = evidence.stories("helped", "unhelped")
        return {
            "waits that a person ended in time": sum(self._was_helped_in_time(*each) for each in stories),
            "waits that the Agent answered": sum(row["outcome"] == ANSWERED for _, row in stories),
        }

    def _end_of_wait(self, question, row):
        return datetime.fromisoformat(row["received_at"]).timestamp() + self._waits[question.deployment]

    def _was_helped_in_time(self, question, row):
        return self.helped_at.get(question.key, float("inf")) < self._end_of_wait(question, row)
