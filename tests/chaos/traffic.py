"""The seeded messages, and a sender that does as a platform: in order, and some of them twice."""

import itertools
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.chaos.client import Closed

ANSWERED, CONTEXT, SILENT = "answered", "context", "silent"

_SHARES = {"direct": 50, "action": 8, "mention": 16, "chatter": 12, "accepted": 7, "declined": 7}
_PEOPLE, _ROOMS = 40, 8
_REDELIVERED = 0.15
_LANES = 16
_THREADS_BESIDE = 1000


@dataclass
class Inbound:
    number: int
    kind: str
    sender: str
    room: str | None = None
    copy: str | None = None
    """Whether it is redelivered: `racing` the original, or `late`."""
    deployment: str = "addressed"
    outcomes: tuple = (ANSWERED,)
    """It must end with one of these."""
    fields: dict = field(default_factory=dict)
    """More of its payload."""
    acknowledgements: list = field(default_factory=list)

    @property
    def key(self):
        return f"{self.kind}-{self.number}"

    @property
    def conversation(self):
        return self.room or self.sender

    @property
    def payload(self):
        text = f"Can anyone help with {self.key} please?"
        where = {"room": self.room, "mention": self.kind == "mention"}
        return {"message_id": self.key, "sender": self.sender, "text": text, **where, **self.fields}


def plan(count, random):
    return [_inbound(number, random) for number in range(count)]


def _inbound(number, random):
    [kind] = random.choices(list(_SHARES), list(_SHARES.values()))
    message = Inbound(number, kind, f"person{random.randrange(_PEOPLE)}")
    if kind in ("mention", "chatter"):
        message.room = f"room{random.randrange(_ROOMS)}"
    if kind in ("accepted", "declined"):
        # Judging never delays later messages, so order is not promised around it: it gets its own room.
        message.room, message.deployment = f"lobby{number}", "judged"
    if kind in ("chatter", "declined"):
        message.outcomes = (CONTEXT,)
    if random.random() < _REDELIVERED:
        message.copy = random.choice(["racing", "late"])
    return message


class Sender:
    """A context manager. `deployments` holds those that messages go to, by name."""

    def __init__(self, client, deployments, first_number):
        self.sent = []
        self.numbers = itertools.count(first_number)
        self._client, self._deployments = client, deployments
        self._lanes = [ThreadPoolExecutor(1) for _ in range(_LANES)]
        self._beside = ThreadPoolExecutor(_THREADS_BESIDE)
        self._pacer = ThreadPoolExecutor(1)
        self._under_way = set()
        self._errors = []

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self._client.stop()
        for pool in (self._pacer, *self._lanes, self._beside):
            pool.shutdown(cancel_futures=True)

    def is_idle(self):
        """Whether all that it was given is done. Raises what any of that raised."""
        if self._errors:
            raise self._errors[0]
        return not self._under_way

    def send(self, messages, *, over=0, after_each=lambda message: None):
        """Start sending, after whatever was given before, spread evenly `over` some seconds."""
        self.sent += messages
        return self._submit(self._pacer, self._pace, messages, over, after_each)

    def beside(self, action, *arguments):
        """Do something else meanwhile."""
        return self._submit(self._beside, action, *arguments)

    def say(self, kind, deployment, *, in_room=False, **fields):
        """Send one more message, in a conversation of its own, and return it once it is acknowledged."""
        number = next(self.numbers)
        place = {"room": f"lobby{number}"} if in_room else {}
        message = Inbound(number, kind, f"guest{number}", deployment=deployment, **place, **fields)
        return self.send_now(message)

    def send_now(self, message):
        self.sent.append(message)
        self.deliver(message)
        return message

    def deliver(self, message):
        deployment = self._deployments[message.deployment]
        answer = self._client.trigger(
            f"deployments/{deployment['id']}", deployment["secret"], message.payload
        )
        message.acknowledgements.append(answer)

    def _pace(self, messages, seconds, after_each):
        started = time.monotonic()
        for index, message in enumerate(messages, 1):
            self._submit(self._lanes[zlib.crc32(message.conversation.encode()) % _LANES], self._send, message)
            after_each(message)
            self._client.pause(started + seconds * index / len(messages) - time.monotonic())

    def _send(self, message):
        if message.copy == "racing":
            self.beside(self.deliver, message)
        self.deliver(message)

    def _submit(self, pool, action, *arguments):
        future = pool.submit(action, *arguments)
        self._under_way.add(future)
        future.add_done_callback(self._end)
        return future

    def _end(self, future):
        if not future.cancelled() and (error := future.exception()) and not isinstance(error, Closed):
            self._errors.append(error)
        self._under_way.discard(future)
