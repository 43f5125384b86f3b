"""The faults. Each is called while messages are arriving, starts a round of work, and ends as it returns."""

import time
from contextlib import ExitStack, contextmanager
from functools import partial

from tests.chaos import releases
from tests.chaos.party import HOLD, SILENCE
from tests.chaos.services import frozen
from tests.chaos.work.fallbacks import Fallbacks
from tests.chaos.work.repeats import Repeats
from tests.chaos.work.syncs import Syncs
from tests.fakes.server import wait_for


def kill_worker(run):
    with _caught_working(run) as worker:
        worker.kill()
    run.stage.start(worker)


def kill_web(run):
    web = run.random.choice(run.stage.webs)
    _begin_round(run)
    web.kill()
    run.stage.start(web)


def kill_all(run):
    _kill_all_at_work(run)
    run.stage.start(*run.stage.servers)


def upgrade(run):
    """The older commit is killed in the middle of its work, and the working tree's code takes its place."""
    model = run.stage.far_end.model
    with model.answering(500):  # So that Turns and decisions are waiting for their next attempts, too.
        run.provoke()
        run.provoke("accepted", "judged", in_room=True)
        time.sleep(run.pace.outage / 3)
    _kill_all_at_work(run)
    releases.switch(run.stage.code)
    run.stage.start(*run.stage.servers)


def freeze_worker(run):
    """It wakes to find the model's answers waiting, for work that is no longer its own."""
    with ExitStack() as thaw:
        with _caught_working(run) as worker:
            thaw.enter_context(frozen(worker.process))
        time.sleep(run.pace.lease + max(run.pace.outage, 1.5))


def flush_redis(run):
    """Nudges wait in Redis only while no worker takes them, so the workers are paused first."""
    with ExitStack() as thaw:
        for worker in run.stage.workers:
            thaw.enter_context(frozen(worker.process))
        run.begin()
        time.sleep(run.pace.lease / 3)
        run.stage.redis.flush()


def restart_redis(run):
    with run.stage.redis.down():
        run.begin()
        time.sleep(run.pace.outage)


def freeze_redis(run):
    with run.stage.redis.frozen():
        run.begin()
        time.sleep(run.pace.outage)


def restart_postgres(run):
    with ExitStack() as restart:
        with _caught_working(run):
            restart.enter_context(run.stage.postgres.down())
        time.sleep(run.pace.outage)


def _misbehave(name, mood, run):
    party = getattr(run.stage.far_end, name)
    upset_before = party.upset
    with party.answering(mood):
        run.provoke()
        run.begin()
        if name == "model":
            witness = run.sender.beside(run.work[Fallbacks].ask_in_outage, run)
        else:
            witness = run.sender.beside(run.work[Repeats].post_in_outage, run)
        time.sleep(run.pace.outage)
        _insist(run, lambda: party.upset > upset_before, run.provoke, f"a request to the {name}")
        witness.result()


def _kill_all_at_work(run):
    with _caught_working(run):
        for server in run.stage.servers:
            server.kill()


def _begin_round(run):
    """Start one of each kind of work, and let it get to a point that the seed chooses."""
    run.begin()
    time.sleep(run.random.uniform(0, min(run.pace.outage, 3)))


@contextmanager
def _caught_working(run):
    """A worker that is in the middle of a Turn and of a sync, while a Delivery is being sent.

    A round of work is caught with it: early, it gets as far as the platform, and else as far as the model.
    """
    early = run.random.random() < 0.5
    far_end = run.stage.far_end
    model, platform, library = far_end.model, far_end.platform, far_end.library
    with library.answering(HOLD), platform.answering(HOLD):
        run.provoke()
        if early:
            _begin_round(run)
        _insist(run, lambda: platform.held, run.provoke, "a Delivery to be under way")
        if Syncs in run.work:
            _insist(run, lambda: library.held, partial(run.begin, Syncs), "a sync to be under way")
        chosen = [each for each in run.stage.workers if each.name in library.held[-1:]] or run.stage.workers

        def caught():
            return next((each for each in chosen if each.name in model.held), None)

        with model.answering(HOLD):
            if not early:
                _begin_round(run)
            yield _insist(run, caught, run.provoke, "a Turn to be under way")


def _insist(run, condition, prompt, what):
    """Wait for `condition`, and call `prompt` meanwhile: ever more seldom, not to swamp a slow machine."""
    started = time.monotonic()
    prompt_after = 0.2

    def look():
        nonlocal prompt_after
        if not (found := condition()) and time.monotonic() - started > prompt_after:
            prompt_after *= 1.5
            prompt()
        return found

    return wait_for(look, what, 2 * run.pace.patience)


_EVERYWHERE = {
    "kill-worker": kill_worker,
    "kill-all": kill_all,
    "freeze-worker": freeze_worker,
    **{
        f"{name}-{mood}": partial(_misbehave, name, mood)
        for name in ("model", "platform")
        for mood in (429, 500, SILENCE)
    },
}
FAULTS = {
    "embedded": _EVERYWHERE,
    "cluster": {
        **_EVERYWHERE,
        "kill-web": kill_web,
        "flush-redis": flush_redis,
        "restart-redis": restart_redis,
        "freeze-redis": freeze_redis,
        "restart-postgres": restart_postgres,
    },
}
