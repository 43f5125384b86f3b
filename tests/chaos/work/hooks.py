"""Events for a hook. Each is sent twice at once, under one ID."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos.work.base import Work

_EVENTS_AT_ONCE = 2


@dataclass
class Hooks(Work):
    promise = "A hook's event ran once"

    answers: dict = field(default_factory=lambda: defaultdict(list))
    """The `status` of each acknowledgement, by the event's key."""
    events: list = field(default_factory=list)
    """As the API lists them."""

    def set_up(self, run):
        fields = {
            "deployment_id": run.deployments["keyless"]["id"],
            "room": "alerts",
            "instruction": "Tell us.",
        }
        self._hook = run.client.json("POST", "event-hooks", json=fields)
        self._route = f"event-hooks/{self._hook['id']}"

    def begin(self, run):
        for _ in range(_EVENTS_AT_ONCE):
            key = f"event-{next(run.sender.numbers)}"
            run.sender.beside(self._send, run, key)
            run.sender.beside(self._send, run, key)

    def _send(self, run, key):
        answer = run.client.trigger(
            self._route, self._hook["secret"], {"alert": key}, {"idempotency-key": key}
        )
        self.answers[key].append(answer["status"])

    def is_done(self, run):
        return self.answers.keys() <= run.stage.far_end.platform.answered

    def collect(self, run):
        self.events = run.client.results(f"{self._route}/events")

    def breaches(self, evidence):
        for key, statuses in self.answers.items():
            if statuses.count("accepted") > 1:
                yield f"{key} was accepted twice"
            if (count := len(evidence.replies[key])) != 1:
                yield f"{key} was reported {count} times"
        if len(self.events) != len(self.answers):
            yield f"{len(self.events)} events are stored, of {len(self.answers)}"
        outcomes = Counter((each["outcome"], each["reason"]) for each in self.events)
        for (outcome, reason), count in outcomes.items():
            if outcome != "posted":
                yield f"{count} events are {outcome}: {reason}"

    def tally(self, evidence):
        return {"hook events": len(self.events)}
