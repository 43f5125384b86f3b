"""A store that is down loses nothing, and slow Turns hold up nothing else."""

import threading
from contextlib import contextmanager

import pytest

from astrabox.work import runner
from inbox.models import Session
from tests.chaos.services import Postgres, Redis
from tests.e2e.harness import Install
from tests.fakes.model import Say, verdict
from tests.fakes.server import wait_for

pytestmark = pytest.mark.e2e

WORKER_TURNS = 6
WAITS = {"ASTRABOX_SWEEP_SECONDS": "0.3"}


def deploy(server, receiver, **fields):
    return server.deploy(channel_config={"callback_url": f"{receiver.url}/replies"}, **fields)


def ask(server, deployment, key, **fields):
    """A message in a conversation of its own, whose text is its key."""
    return server.trigger(deployment, **{"message_id": key, "sender": key, "text": key, **fields})


def wait_for_replies(receiver, count):
    wait_for(lambda: len(receiver.accepted()) >= count, f"{count} replies")
    return sorted(reply["reply_to"] for reply in receiver.accepted())


@pytest.fixture(scope="module")
def stores():
    with Postgres() as postgres, Redis() as redis:
        yield postgres, redis


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, _model_server, stores):
    urls = {"ASTRABOX_DATABASE_URL": stores[0].url, "ASTRABOX_REDIS_URL": stores[1].url}
    with Install(
        tmp_path_factory.mktemp("stores"), _model_server.env | WAITS | urls, cluster=False
    ) as install:
        install.start()
        yield install


@pytest.mark.cluster
@pytest.mark.parametrize("outage", [Redis.down, Redis.frozen])
def test_without_redis_a_message_is_stored_and_answered_later(cluster, stores, model, receiver, outage):
    deployment = deploy(cluster, receiver)

    with outage(stores[1]):
        answers = [ask(cluster, deployment, key).json()["status"] for key in ("a", "b", "a")]
        waiting = [(row["text"], row["outcome"]) for row in cluster.messages(deployment)]

    assert answers == ["accepted", "accepted", "duplicate"]
    assert waiting == [("a", "pending"), ("b", "pending")]
    assert wait_for_replies(receiver, 2) == ["a", "b"]


@pytest.mark.cluster
def test_without_the_database_the_trigger_answers_503_and_then_recovers(cluster, stores, model, receiver):
    deployment = deploy(cluster, receiver)

    with stores[0].down():
        refusal = ask(cluster, deployment, "a")
    answer = wait_for(lambda: (sent := ask(cluster, deployment, "a")).is_success and sent, "the database")

    assert (refusal.status_code, refusal.json()["code"]) == (503, "STORAGE_UNAVAILABLE")
    assert "retry-after" in refusal.headers
    assert answer.json()["status"] == "accepted"
    assert wait_for_replies(receiver, 1) == ["a"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, _model_server):
    env = _model_server.env | WAITS | {"ASTRABOX_WORKER_TURNS": str(WORKER_TURNS)}
    with Install(tmp_path_factory.mktemp("slow"), env) as install:
        install.start()
        yield install


@contextmanager
def slow_turns(model):
    """Turns for messages that say "slow" go on until the block ends, or until their gate is opened."""
    gates, ended = [], threading.Event()

    def respond(request):
        if request.is_judge:
            return verdict(False)
        if "slow" not in request.last or ended.is_set():
            return "Quick."
        gates.append(threading.Event())
        return Say("At last.", gate=gates[-1])

    model.respond = respond
    try:
        yield gates
    finally:
        ended.set()
        for gate in gates:
            gate.set()


@pytest.mark.store
def test_judges_and_deliveries_go_on_while_every_slot_for_turns_is_taken(server, model, receiver):
    deployments = [deploy(server, receiver, attention_policy="proactive") for _ in range(WORKER_TURNS)]

    with slow_turns(model) as running:
        for number, deployment in enumerate(deployments * 2):
            ask(server, deployment, f"slow{number}")
        wait_for(lambda: len(running) == WORKER_TURNS, "every slot to be taken")
        ask(server, deployments[0], "judged", room="ops", text="Can anyone help with the printer?")
        ask(server, deployments[0], "command", text="/help")

        wait_for(lambda: server.messages(deployments[0], reason_code="judge_declined"), "the verdict")
        assert wait_for_replies(receiver, 1) == ["command"]
        assert len(running) == WORKER_TURNS

    wait_for_replies(receiver, 2 * WORKER_TURNS + 1)


@pytest.mark.store
def test_an_agent_at_its_limit_waits_while_another_answers(server, model, receiver):
    busy, other = deploy(server, receiver, agent={"max_concurrent_turns": 2}), deploy(server, receiver)
    keys = [f"slow{number}" for number in range(WORKER_TURNS + 2)]

    with slow_turns(model) as running:
        for key in keys:
            ask(server, busy, key)
        wait_for(lambda: len(running) >= 2, "two Turns")
        ask(server, other, "quick")

        assert wait_for_replies(receiver, 1) == ["quick"]
        assert sum(row["turn_id"] is not None for row in server.messages(busy)) == 2

    assert wait_for_replies(receiver, len(keys) + 1) == ["quick", *keys]


@pytest.mark.store
def test_a_freed_turn_goes_to_the_deployment_that_has_none(server, model, receiver):
    busy = deploy(server, receiver, agent={"max_concurrent_turns": 2})
    other = server.create(
        "deployments", **{name: busy[name] for name in ("agent_id", "scene", "channel_config")}
    )

    with slow_turns(model) as running:
        for number in range(6):
            ask(server, busy, f"slow{number}")
        wait_for(lambda: len(running) == 2, "two Turns")
        ask(server, other, "quick")
        running[0].set()

        assert "quick" in wait_for_replies(receiver, 2)

    wait_for_replies(receiver, 7)


def test_a_dm_is_a_few_replies_behind_a_room_of_threads_at_most(server, model, receiver):
    deployment = deploy(server, receiver, agent={"max_concurrent_turns": 2})

    with slow_turns(model) as running:
        for number in range(30):
            ask(server, deployment, f"slow{number}", room="ops", thread={"id": number}, mention=True)
        wait_for(lambda: len(running) == 2, "two Turns")
        ask(server, deployment, "direct")

    wait_for_replies(receiver, 31)
    assert [reply["reply_to"] for reply in receiver.accepted()].index("direct") <= 6


def test_the_backlog_of_an_agent_at_its_limit_hides_nobody_from_the_sweep(
    transactional_db, make_bot, worker, model, monkeypatch
):
    monkeypatch.setattr(runner, "_SWEEP_BATCH", 3)
    busy, other = make_bot(agent={"max_concurrent_turns": 1}), make_bot()

    with slow_turns(model) as running:
        busy.post("slow")
        turn = worker.in_thread()
        wait_for(lambda: running, "a Turn")
        for number in range(3):
            busy.post("waits", sender=f"user{number}")
        other.post("quick")
        worker.lose_nudges()
        worker.later(1)
        replies = other.replies
    turn.join()

    assert replies == ["Quick."]


def test_a_busy_agent_leaves_a_slot_for_another_whatever_its_own_limit(server, model, receiver):
    busy, other = deploy(server, receiver), deploy(server, receiver)
    keys = [f"slow{number}" for number in range(WORKER_TURNS + 2)]

    with slow_turns(model) as running:
        for key in keys:
            ask(server, busy, key)
        wait_for(lambda: len(running) >= WORKER_TURNS - 1, "its share of the slots")
        ask(server, other, "quick")

        assert wait_for_replies(receiver, 1) == ["quick"]
        assert len(running) == WORKER_TURNS - 1

    wait_for_replies(receiver, len(keys) + 1)


@pytest.mark.store
def test_deployments_take_turns_in_a_sweep(make_bot, monkeypatch):
    monkeypatch.setattr(runner, "_SWEEP_BATCH", 3)
    busy, other = make_bot(), make_bot()
    for bot, sender in [(busy, "a"), (busy, "b"), (busy, "c"), (other, "d")]:
        bot.post("hello", sender=sender)

    swept = runner.sweep(dry_run=True)["session"]

    assert [Session.objects.get(pk=pk).conversation.key for pk in swept] == ["a", "d", "b"]
