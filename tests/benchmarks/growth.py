"""Whether a message costs more as the history, the Session, the Deployments or the waiting messages grow."""

import itertools
import sqlite3
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial

from tests.benchmarks.rig import cpu_seconds, post_all
from tests.e2e.harness import Install
from tests.fakes.server import wait_for

_ROOMS = 20
_OFFSET = 1_000_000
_ids = itertools.count()


class _Server:
    def __init__(self, stack, folder, model, receiver, deployments=5, **fields):
        self.install, self._receiver = (
            stack.enter_context(Install(folder, model.env, cluster=False)),
            receiver,
        )
        self.process = self.install.start()
        config = {"callback_url": f"{receiver.url}/growth"}
        self.deployments = [self.install.deploy(channel_config=config, **fields) for _ in range(deployments)]

    def converse(self, places, mentions=(False, True)):
        """In each (deployment, room), send a line for each of `mentions`. Returns CPU ms a message."""
        before = cpu_seconds(self.process)
        for deployment, room in places:
            self._receiver.reset()
            pair = [
                {
                    "message_id": f"m{next(_ids)}",
                    "room": room,
                    "sender": "ann",
                    "text": "status?",
                    "mention": m,
                }
                for m in mentions
            ]
            post_all(deployment["trigger_url"], pair, secret=deployment["secret"], connections=1)
            wait_for(lambda: self._receiver.attempts, "a reply")
        time.sleep(0.1)
        return (cpu_seconds(self.process) - before) / len(places) / len(mentions) * 1000

    def rooms(self, rounds):
        return [(self.deployments[0], f"room{number}") for number in range(_ROOMS)] * rounds

    def store(self, messages):
        """Add `messages` copies of the first message's rows, with a Turn and a Delivery for every ten."""
        self.install.stop()
        with closing(sqlite3.connect(self.install.folder / "home/astrabox.sqlite3")) as db, db:
            db.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-1000000")
            new, key, room = f"{_OFFSET} + i", "'old-' || i", f"1 + i % {_ROOMS}"
            turn = f"{_OFFSET} + (i + 9) / 10"
            _copy(db, "inbox_sourceevent", messages, id=new)
            _copy(db, "inbox_channelplacement", messages, event_id=new, key=key, channel_id=room)
            _copy(
                db,
                "inbox_message",
                messages,
                id=new,
                event_id=new,
                dedup_key=key,
                channel_id=room,
                conversation_id=room,
                turn_id=turn,
            )
            _copy(db, "inbox_admission", messages, id=new, event_id=new, message_id=new, turn_id=turn)
            _copy(
                db,
                "inbox_turn",
                messages // 10,
                id=new,
                session_id=room,
                conversation_id=room,
                message_id=new,
            )
            _copy(db, "inbox_outputevent", messages // 10, id=new, turn_id=new, session_id=room)
            _copy(db, "channels_app_delivery", messages // 10, id=new, turn_id=new, conversation_id=room)
        self.process = self.install.start()

    def hold(self, questions):
        """Leave this many questions, from as many people, waiting in the rooms. All but one are copies."""
        asked = {"message_id": "question", "room": "room0", "sender": "bob", "text": "How do I roll back?"}
        self.install.trigger(self.deployments[0], **asked).raise_for_status()
        self.install.stop()
        with closing(sqlite3.connect(self.install.folder / "home/astrabox.sqlite3")) as db, db:
            new, key, room, asker = f"{_OFFSET} + i", "'held-' || i", f"1 + i % {_ROOMS}", "'asker-' || i"
            copy = partial(_copy, db, count=questions - 1, last=True)
            copy("inbox_sourceevent", id=new, participant=asker)
            copy("inbox_channelplacement", event_id=new, key=key, channel_id=room)
            place = {"channel_id": room, "conversation_id": room}
            copy("inbox_message", id=new, event_id=new, dedup_key=key, participant=asker, **place)
            copy("inbox_admission", id=new, event_id=new, message_id=new)
            held = db.execute("SELECT count(*) FROM inbox_message WHERE stage = 'people'")
            assert held.fetchone() == (questions,)
        self.process = self.install.start()


def _copy(db, table, count, last=False, **changed):
    """Copy the table's first row, or its last."""
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changed.get(column, f't."{column}"') for column in columns)
    source = f"SELECT * FROM {table} ORDER BY rowid {'DESC' if last else 'ASC'} LIMIT 1"
    db.execute(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
        f"INSERT INTO {table} SELECT {values} FROM n, ({source}) t"
    )


def _compare(small, large, repeats):
    pairs = [(small(), large()) for _ in range(repeats)]
    return {
        "small_ms": statistics.median(pair[0] for pair in pairs),
        "large_ms": statistics.median(pair[1] for pair in pairs),
    }


def by_history(folder, model, receiver, repeats):
    with ExitStack() as stack:
        servers = [_Server(stack, folder / name, model, receiver) for name in ("small", "large")]
        for server, messages in zip(servers, (10_000, 1_000_000), strict=True):
            server.converse(server.rooms(1))
            server.store(messages)
            server.converse(server.rooms(1))
        return _compare(
            *(lambda server=server: server.converse(server.rooms(2)) for server in servers), repeats
        )


def by_waiting(folder, model, receiver, repeats):
    """The sweeps run meanwhile, so what they read of the waiting messages is in the figure too."""
    help_channel = {"attention_policy": "proactive", "wait_for_people_seconds": 3600}
    with ExitStack() as stack:
        none, many = (
            _Server(stack, folder / name, model, receiver, 1, **help_channel) for name in ("none", "many")
        )
        mention = {server: partial(server.converse, server.rooms(2), (True,)) for server in (none, many)}
        for warm_up in mention.values():
            warm_up()
        many.hold(10_000)
        for warm_up in mention.values():
            warm_up()
        return _compare(mention[none], mention[many], repeats)


def by_session_length(folder, model, receiver, repeats):
    with ExitStack() as stack:
        server = _Server(stack, folder, model, receiver)
        short, long = [(server.deployments[0], "short")], [(server.deployments[0], "long")]
        server.converse(short * 100 + long * 1000)
        return _compare(lambda: server.converse(short * 20), lambda: server.converse(long * 20), repeats)


def by_deployments(folder, model, receiver, repeats):
    with ExitStack() as stack:
        few, many = (_Server(stack, folder / str(count), model, receiver, count) for count in (5, 500))
        # Both get the same 500 Sessions of the same length, spread over all their Deployments.
        places = {
            s: [(s.deployments[n % len(s.deployments)], f"room{n}") for n in range(500)] for s in (few, many)
        }
        for server in (few, many):
            server.converse(places[server])
        return _compare(
            lambda: few.converse(places[few][::10]), lambda: many.converse(places[many][::10]), repeats
        )
