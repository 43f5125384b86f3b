"""Source connections, held by real supervisors against a scripted platform."""

import asyncio
import threading

import pytest
from django.db import OperationalError, connection

from astrabox.seams.channel import ChannelDescriptor, ChannelField, ChannelInbound, ChannelSourceEnvelope
from astrabox.work.runner import stopping
from channels_app.models import SourceConnection
from channels_app.sources import holder
from channels_app.sources.supervisor import Supervisor
from inbox.models import Message
from tests.channels_app.scripted import Scripted
from tests.fakes.server import wait_for

pytestmark = pytest.mark.usefixtures("transactional_db")


class Envelope(ChannelSourceEnvelope):
    def __init__(self, source, position):
        super().__init__(
            ChannelInbound("text", dedup_key=source.log[position - 1], retain_context=True), position
        )
        self._source = source

    async def ack(self, receipt):
        self._source.acks.append((receipt.status, await asyncio.to_thread(_as_committed)))

    async def nack(self, error):
        self._source.nacks.append(error)


def _as_committed():
    """What another connection sees at the moment of the acknowledgement."""
    try:
        return Message.objects.count(), SourceConnection.objects.get().cursor
    finally:
        connection.close()


class Source(Scripted):
    supports_source = True

    def __init__(self, *log):
        super().__init__()
        self.log, self.opened, self.acks, self.nacks, self.open_now = list(log), [], [], [], 0

    def describe(self):
        topic, token = (
            ChannelField("topic", "Topic", required=False),
            ChannelField("token", "Token", required=False),
        )
        return ChannelDescriptor("scripted", "Scripted", (topic,), (token,))

    async def open_source(self, *, binding):
        self.opened.append({**binding, "alongside": self.open_now})
        self.open_now += 1
        try:
            position = binding["source_cursor"] or 0
            while True:
                if position < len(self.log):
                    position += 1
                    yield Envelope(self, position)
                await asyncio.sleep(0.01)
        finally:
            self.open_now -= 1


@pytest.fixture
def supervise(settings, worker):
    settings.RETRY_FIRST_SECONDS = 0.05
    threads = []

    def run():
        Supervisor().run()
        connection.close()

    def start(count=1):
        threads.extend(threading.Thread(target=run) for _ in range(count))
        for thread in threads[-count:]:
            thread.start()

    yield start
    stopping.set()
    for thread in threads:
        thread.join()
    stopping.clear()


def test_one_holder_stores_then_saves_the_cursor_then_acknowledges(make_platform, supervise, api):
    source = Source("a", "b", "a")
    platform = make_platform(source)

    supervise(3)
    wait_for(lambda: len(source.acks) == 3, "the acknowledgements")

    assert source.acks == [("accepted", (1, 1)), ("accepted", (2, 2)), ("duplicate", (2, 3))]
    assert len(source.opened) == 1
    assert api.get(f"{platform.url}/health").json()["state"] == "connected"


def test_a_failure_to_store_is_nacked_and_read_again(make_platform, supervise, monkeypatch):
    source, real, failures = Source("a", "b"), holder.receive, [None, OperationalError("disk full")]
    make_platform(source)

    def receive(deployment, inbound):
        receipt = real(deployment, inbound)
        if failures and (failure := failures.pop(0)):
            raise failure
        return receipt

    monkeypatch.setattr(holder, "receive", receive)
    supervise()
    wait_for(lambda: len(source.acks) == 2, "the second try")

    assert [str(error) for error in source.nacks] == ["disk full"]
    assert [binding["source_cursor"] for binding in source.opened] == [None, 1]
    assert source.acks[1] == ("accepted", (2, 2))


def test_an_edit_reopens_it_and_new_credentials_drop_the_cursor(make_platform, supervise, api):
    source = Source("a")
    platform = make_platform(source, credentials={"token": "first-account"})
    supervise()
    wait_for(lambda: source.acks, "the first event")

    for number, edit in enumerate(
        [{"channel_config": {"topic": "new"}}, {"credentials": {"token": "second-account"}}], 2
    ):
        assert api.patch(platform.url, edit).status_code == 200
        wait_for(lambda number=number: len(source.opened) == number, "the source to reopen")
    api.patch(platform.url, {"enabled": False})
    wait_for(lambda: source.open_now == 0, "the source to close")

    assert [(binding["source_cursor"], binding["alongside"]) for binding in source.opened] == [
        (None, 0),
        (1, 0),
        (None, 0),
    ]
    assert source.opened[1]["channel_config"] == {"topic": "new"}


def test_a_connection_that_goes_quiet_is_reported_and_reopened(make_platform, supervise, api):
    source = Source()
    source.source_quiet_seconds = 0.1
    platform = make_platform(source)

    supervise()
    wait_for(lambda: len(source.opened) > 1, "the source to reopen")

    health = api.get(f"{platform.url}/health").json()
    assert health["state"] == "failing"
    assert "went quiet" in health["detail"]


def test_an_event_with_an_oversized_key_is_recorded_instead_of_blocking_the_source(make_platform, supervise):
    source = Source("k" * 513, "next")
    make_platform(source)

    supervise()
    wait_for(lambda: len(source.acks) == 2, "both acknowledgements")

    assert [status for status, _ in source.acks] == ["ignored", "accepted"]
