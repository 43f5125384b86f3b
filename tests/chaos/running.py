"""One run: the faults in a seeded order, each with its share of the messages and the other work."""

import time

from tests.chaos import traffic
from tests.chaos.evidence import Episode, Evidence
from tests.chaos.work.drafts import Drafts
from tests.chaos.work.fallbacks import Fallbacks
from tests.chaos.work.files import Files
from tests.chaos.work.hooks import Hooks
from tests.chaos.work.repeats import Repeats
from tests.chaos.work.schedules import Schedules
from tests.chaos.work.syncs import Syncs
from tests.chaos.work.waits import Waits

_LEAD_IN = 0.3
"""At most this part of an outage's length passes between a fault's first message and the fault."""
_TAIL = 3
"""So many of a fault's messages are sent once it has ended."""
_MESSAGES_PER_ROUND = 100
"""A round is one more of each kind of work. Each fault starts one too."""


class Run:
    def __init__(self, stage, pace, random, client):
        self.stage, self.pace, self.random, self.client = stage, pace, random, client
        self.deployments, self.episodes = {}, []
        self.sender = traffic.Sender(client, self.deployments, first_number=pace.messages)
        self.work = {Repeats: Repeats()}
        self._planned = traffic.plan(pace.messages, random)
        self._unfinished, self._looked_at = [], 0
        self.deploy("addressed", "generic_json", agent={"tools": ["act"]})
        self.deploy("judged", "generic_json", attention_policy="proactive")
        self.deploy("keyless")

    def deploy(self, name, scene="keyless", agent=None, **fields):
        agent_id = self.client.json("POST", "agents", json={"name": name, **(agent or {})})["id"]
        config = {"callback_url": f"{self.stage.far_end.url}/replies"}
        fields |= {"agent_id": agent_id, "scene": f"channel:{scene}", "channel_config": config}
        self.deployments[name] = self.client.json("POST", "deployments", json=fields)

    def add_newer_work(self):
        """Set up the kinds of work that the first release does not have."""
        newer = [Schedules(), Hooks(), Waits(self.pace.lease / 2), Drafts(), Fallbacks(), Files(), Syncs()]
        for work in newer:
            work.set_up(self)
        self.work = self.work | {type(work): work for work in newer}

    def play(self, faults, first=None):
        """Yields each Episode as it ends, and stops after one from which work did not resume.

        The `first` fault, a name and a function, strikes before the newer kinds of work are set up.
        """
        order = self.random.sample(sorted(faults.items()), len(faults))
        step = self.pace.in_a_row
        rows = [*([[first]] if first else []), *(order[n : n + step] for n in range(0, len(order), step))]
        shares = iter(_shares(self._planned, sum(map(len, rows))))
        for index, row in enumerate(rows):
            if index == bool(first):
                self.add_newer_work()
            self.episodes.append(self._episode(row, shares))
            yield self.episodes[-1]
            if self.episodes[-1].caught_up is None:
                return

    def provoke(self, kind="direct", deployment="addressed", **fields):
        """One more message, now and in a new conversation, so that a fault has something to hit."""
        self.sender.beside(lambda: self.sender.say(kind, deployment, **fields))

    def begin(self, *kinds):
        """Start one more of these kinds of work, or else of every kind."""
        for kind in kinds or self.work:
            self.sender.beside(self.work[kind].begin, self)

    def wait_until(
        self,
        condition,
    ):
        """How many seconds that took, or None if the run's patience was not enough."""
        started = time.monotonic()
        while not condition():
            if time.monotonic() - started > self.pace.patience:
                return None
            time.sleep(0.1)
        return time.monotonic() - started

    def evidence(self):
        """What everybody saw, once all work has finished or the time for that is up."""
        for work in self.work.values():
            work.stop(self)
        # A worker that woke in the last fault may yet repeat a Turn, after a retry's pause and a sweep.
        time.sleep(self.pace.lease / 3)
        self.wait_until(self._nothing_is_pending)
        for work in self.work.values():
            work.collect(self)
        rows = [row for route in self._message_routes() for row in self.client.results(route)]
        far_end = self.stage.far_end
        seen = (list(far_end.platform.posts), far_end.actions, self.client.requests)
        return Evidence(self.sender.sent, rows, *seen, self.episodes, list(self.work.values()))

    def _message_routes(self):
        return [f"deployments/{each['id']}/messages" for each in self.deployments.values()]

    def _nothing_is_pending(self):
        lists = [(route, {"outcome": "pending"}) for route in self._message_routes()]
        lists += [("deliveries", {"state": state}) for state in ("pending", "sending")]
        return not any(self.client.results(route, **query) for route, query in lists)

    def _episode(self, row, shares):
        spans = [self._strike(fault, next(shares)) for _, fault in row]
        started, ended = spans[0][0], spans[-1][1]
        caught_up = self.wait_until(self._has_caught_up)
        during = [
            request
            for request in self.client.requests
            if started <= request.started < ended and request.route.endswith("trigger")
        ]
        return Episode([name for name, _ in row], ended - started, during, caught_up)

    def _strike(self, fault, messages):
        """Messages that the fault's time has no room for are sent before it. Returns its start and end."""
        lead_in = self.pace.outage * _LEAD_IN
        late = [each for each in self.sender.sent if each.copy == "late" and len(each.acknowledgements) == 1]
        calm = max(len(messages) - _TAIL - round(self.pace.rate * (lead_in + self.pace.outage)), 0)
        self._send(messages[:calm], over=calm / self.pace.rate).result()
        self._send(messages[calm:-_TAIL], over=lead_in + self.pace.outage)
        time.sleep(self.random.uniform(lead_in / 2, lead_in))
        for message in late:
            self.sender.beside(self.sender.deliver, message)
        started = time.monotonic()
        fault(self)
        self._send(messages[-_TAIL:])
        return started, time.monotonic()

    def _send(self, messages, over=0):
        def begin_round(message):
            if message.number % _MESSAGES_PER_ROUND == 0:
                self.begin()

        return self.sender.send(messages, over=over, after_each=begin_round)

    def _has_caught_up(self):
        if not (self.sender.is_idle() and all(work.is_done(self) for work in self.work.values())):
            return False
        platform, sent = self.stage.far_end.platform, self.sender.sent
        owed = [*self._unfinished, *(m for m in sent[self._looked_at :] if m.outcomes == (traffic.ANSWERED,))]
        # A failure notice names only its Turn's last message, and stands for the earlier ones too.
        failed_up_to = {each.conversation: each.number for each in sent if each.key in platform.failed}
        self._looked_at = len(sent)
        self._unfinished = [
            each
            for each in owed
            if each.key not in platform.answered and each.number > failed_up_to.get(each.conversation, -1)
        ]
        return not self._unfinished


def _shares(messages, count):
    return [messages[len(messages) * n // count : len(messages) * (n + 1) // count] for n in range(count)]
