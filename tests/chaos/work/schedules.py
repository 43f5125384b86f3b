"""Schedules for one time, with a text or an instruction, and one for every minute."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from tests.chaos.work.base import Work

EVERY_MINUTE = "Another minute has passed."

_MINUTE = timedelta(minutes=1)
_TIME = re.compile(r"\d+ \w+ \d{4} at \d\d:\d\d")


@dataclass
class Schedules(Work):
    promise = "A schedule fired once for each due time"

    saved: dict = field(default_factory=dict)
    """The due time of each one-time schedule that was acknowledged, by its key."""
    runs: dict = field(default_factory=dict)
    """The runs of each one-time schedule that is stored, by its key."""
    minutes: list = field(default_factory=list)
    """The times at which the repeating schedule was due."""
    minute_runs: list = field(default_factory=list)

    def set_up(self, run):
        self._place = {"deployment_id": run.deployments["keyless"]["id"], "timezone": "UTC"}
        fields = {"room": "clock", "cron": "* * * * *", "text": EVERY_MINUTE}
        self._repeating = run.client.json("POST", "schedules", json=self._place | fields)

    def begin(self, run):
        for what in ("text", "instruction"):
            run.client.persist(partial(self._save, run, what))

    def _save(self, run, what):
        """A request that got no answer may have been stored, so each attempt has a new key."""
        number = next(run.sender.numbers)
        key, at = f"schedule-{number}", datetime.now(UTC) + timedelta(seconds=run.pace.outage / 2)
        fields = {"name": f"{number}", "room": f"desk{number}", "at": at.isoformat(), what: f"Post {key}"}
        if response := run.client.attempt("POST", "schedules", json=self._place | fields):
            assert response.is_success, response.text
            self.saved[key] = at.timestamp()
        return response

    def is_done(self, run):
        return self.saved.keys() <= run.stage.far_end.platform.answered

    def stop(self, run):
        route = f"schedules/{self._repeating['id']}"
        first, last = datetime.fromisoformat(self._repeating["next_at"]), datetime.now(UTC)
        self.minutes = [first + n * _MINUTE for n in range((last - first) // _MINUTE + 1)]
        run.wait_until(lambda: datetime.fromisoformat(run.client.json("GET", route)["next_at"]) > last)
        run.client.json("PATCH", route, json={"enabled": False})

    def collect(self, run):
        for schedule in run.client.results("schedules"):
            runs = run.client.results(f"schedules/{schedule['id']}/runs")
            if schedule["cron"]:
                self.minute_runs = runs
            else:
                self.runs[f"schedule-{schedule['name']}"] = runs

    def breaches(self, evidence):
        yield from (f"{key} is lost" for key in self.saved.keys() - self.runs.keys())
        for key, runs in self.runs.items():
            posts = evidence.replies[key]
            if (outcomes := [each["outcome"] for each in runs]) != ["posted"]:
                yield f"the runs of {key} are {outcomes}"
            if len(posts) != 1:
                yield f"{key} was posted {len(posts)} times"
            if any(post.at < self.saved.get(key, 0) for post in posts):
                yield f"{key} was posted early"
        yield from self._minute_breaches(evidence)

    def _minute_breaches(self, evidence):
        fired = Counter(minute for each in self.minute_runs for minute in _minutes_of(each))
        for minute in sorted({*self.minutes, *fired}):
            if fired[minute] != 1:
                yield f"the repeating schedule fired {fired[minute]} times for {minute:%H:%M}"
        if (posts := sum(post.text == EVERY_MINUTE for post in evidence.shown)) != len(self.minute_runs):
            yield f"the repeating schedule made {posts} posts in {len(self.minute_runs)} runs"

    def tally(self, evidence):
        """A short run may be over before the first minute."""
        repeating = {"runs of a repeating schedule": len(self.minute_runs)} if self.minutes else {}
        return {"one-time schedules": len(self.runs), **repeating}


def _minutes_of(run):
    """After an outage, one run stands for every time from the first that was missed."""
    named = [datetime.strptime(f"{each} Z", "%d %B %Y at %H:%M %z") for each in _TIME.findall(run["cause"])]
    return [min(named) + n * _MINUTE for n in range((max(named) - min(named)) // _MINUTE + 1)]
