"""Driving the product inside the test's own process: real routes, a real database, and real tasks."""

import itertools
import json
import threading
from collections import deque
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.utils import timezone

from astrabox.work import runner
from deployments.models import Deployment
from inbox.models import Message

_ids = itertools.count(1)


class Worker:
    """Stands in for the broker: it keeps nudges, and runs their tasks in the test's thread when told to.

    A delayed nudge, such as a retry's, falls due only through `later`, however long the test itself takes.
    """

    def __init__(self, clock):
        self.nudges = deque()
        self._clock = clock
        self._due_until = datetime.min.replace(tzinfo=UTC)
        self._step = threading.local()

    def allows(self, kind):
        """Whether the calling thread's present step may go on to work of this kind."""
        only = getattr(self._step, "only", None)
        return only is None or kind.name in only

    def publish(self, kind, pk, at):
        self.nudges.append((kind, pk, at))

    def drain(self, only=None):
        """Run every nudge that is due, and those that follow from them. `only` names kinds of work."""
        while self.step(only):
            pass

    def step(self, only=None):
        """Run one nudge. False when none is due."""
        self._commit()
        for nudge in list(self.nudges):
            kind, pk, at = nudge
            if (at is None or at <= self._due_until) and (only is None or kind.name in only):
                self.nudges.remove(nudge)
                self._step.only = only
                kind.run(pk)
                return True
        return False

    def lose_nudges(self):
        self._commit()
        self.nudges.clear()

    def later(self, seconds):
        """Let time pass, then sweep and drain as a running worker would."""
        self._clock(timedelta(seconds=seconds))
        self._due_until = timezone.now()
        runner.sweep()
        self.drain()

    def in_thread(self, only=None):
        """Drain beside the test, which must use `transactional_db`. Join the thread that is returned."""

        def run():
            try:
                self.drain(only)
            finally:
                connection.close()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _commit(self):
        """A test's own transaction never commits, so its commit hooks are run here."""
        while connection.in_atomic_block and connection.run_on_commit:
            connection.run_on_commit.pop(0)[1]()


class Bot:
    """A webhook Deployment, as its platform and its administrator see it."""

    def __init__(self, created, api, worker, receiver, inbox):
        self.id, self.secret, self.agent_id = created["id"], created["secret"], created["agent_id"]
        self.url = f"/api/v1/deployments/{self.id}"
        self._api, self._worker, self._receiver, self._inbox = api, worker, receiver, inbox
        self._platform = type(api)()

    @property
    def deployment(self):
        return Deployment.objects.get(pk=self.id)

    def post(self, text=None, **fields):
        """Send one inbound to the trigger route, and run nothing. Fields set to None are left out."""
        payload = {"message_id": f"m{next(_ids)}", "sender": "ann", "text": text, **fields}
        body = json.dumps({name: value for name, value in payload.items() if value is not None})
        headers = {"authorization": f"Bearer {self.secret}"}
        return self._platform.post(
            f"{self.url}/trigger", body, content_type="application/json", headers=headers
        )

    def send(self, text=None, **fields):
        """`post`, then run whatever follows. Returns the Message as it stands afterwards."""
        response = self.post(text, **fields)
        assert response.status_code == 200, response.json()
        self._worker.drain()
        return Message.objects.filter(pk=response.json()["id"]).first()

    def message(self, dedup_key):
        return Message.objects.get(deployment=self.id, dedup_key=dedup_key)

    def edit(self, **fields):
        response = self._api.patch(self.url, fields)
        assert response.status_code == 200, response.json()
        return response.json()

    @property
    def received(self):
        """Every body that the callback has accepted."""
        return self._receiver.accepted(self._inbox)

    @property
    def replies(self):
        return [body["text"] for body in self.received if body["type"] == "reply"]

    @property
    def notices(self):
        return [body["text"] for body in self.received if body["type"] == "notice"]

    def inbox(self, **query):
        return self._api.get(f"/api/v1/agents/{self.agent_id}/inbox", query).json()["results"]
