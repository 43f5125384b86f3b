"""`make bench`: one bounded run on loopback. docs/performance.md explains each figure."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from tests.benchmarks import (
    acks,
    disk,
    growth,
    history_export,
    knowledge,
    paraphrases,
    replies,
    retrieval,
    schedules,
)
from tests.benchmarks.rig import REPLY, Telegram
from tests.benchmarks.subjects import AstraBox, AstrBot
from tests.e2e.harness import POSTGRES_URL, ROOT
from tests.fakes.model import FakeModel
from tests.fakes.receiver import Receiver

PARTS = (
    "replies",
    "acks",
    "slow_turns",
    "history",
    "session",
    "deployments",
    "waiting",
    "memory",
    "disk",
    "schedules",
    "backtest",
    "knowledge",
    "retrieval",
    "paraphrases",
)
NEED_POSTGRES = {"acks", "slow_turns"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--astrbot", help="A virtual environment with AstrBot, to measure it in the same run."
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench.json")
    options = parser.parse_args()
    restart_with_what_it_needs(options)

    results = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        FakeModel() as model,
        Receiver() as receiver,
        Telegram() as telegram,
    ):
        model.keeps_requests, model.respond = False, lambda request: REPLY
        for part in options.only:
            if part in NEED_POSTGRES and not POSTGRES_URL:
                print(f"Skipping {part}: PostgreSQL and Redis are not installed.", file=sys.stderr)
                continue
            print(f"Measuring {part}...", file=sys.stderr)
            receiver.reset()
            results[part] = measure(part, Path(scratch) / part, model, receiver, telegram, options)
            options.output.parent.mkdir(parents=True, exist_ok=True)
            options.output.write_text(json.dumps(results, indent=2))
    show(results)


def restart_with_what_it_needs(options):
    """AstrBot runs where there is only loopback, and so must everything that it talks to."""
    again = [sys.executable, "-m", "tests.benchmarks", *sys.argv[1:]]
    if options.astrbot and not os.environ.get("BENCH_ISOLATED"):
        os.environ["BENCH_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *again])
    if (
        {*NEED_POSTGRES, "knowledge"} & set(options.only)
        and not POSTGRES_URL
        and shutil.which("redis-server")
    ):
        os.environ["POSTGRES_FSYNC"] = "on"
        os.execv(ROOT / ".ci/with-services", ["with-services", *again])


def measure(part, folder, model, receiver, telegram, options):
    match part:
        case "replies":
            peers = [AstrBot(telegram, model, folder / "peer", options.astrbot)] if options.astrbot else []
            return replies.measure([AstraBox(telegram, model, folder / "ours"), *peers], options.repeats)
        case "memory":
            return replies.memory_growth(AstraBox(telegram, model, folder))
        case "knowledge":
            return knowledge.measure(folder)
        case "retrieval" | "paraphrases":
            return (retrieval if part == "retrieval" else paraphrases).measure(folder)
        case "disk":
            return disk.measure(folder, model, receiver)
        case "schedules":
            return schedules.measure(folder, model, receiver)
        case "backtest":
            return history_export.measure(folder, model)
        case "acks":
            return acks.beside_the_floor(folder, options.repeats)
        case "slow_turns":
            return acks.under_slow_turns(folder, model, receiver)
    by = {
        "history": growth.by_history,
        "session": growth.by_session_length,
        "deployments": growth.by_deployments,
        "waiting": growth.by_waiting,
    }
    return by[part](folder, model, receiver, options.repeats)


def rows(results):
    """Each measure, our figure, the one it is compared with, and the bound on their ratio or on ours."""
    if found := results.get("replies"):
        ours, peer = found["AstraBox"], found.get("AstrBot", {})
        for label, key, bound in [
            ("Replies/s, 50 chats (AstrBot)", "replies_per_s", (">=", 4)),
            ("CPU ms a reply (AstrBot)", "cpu_ms", ("<=", 0.25)),
            ("Lone message, ms (AstrBot)", "latency_ms", ("<=", 0.5)),
            ("Back to back, ms (AstrBot)", "back_to_back_ms", ("<=", 0.5)),
            ("Later start, s (AstrBot)", "start_s", ("<=", 0.25)),
        ]:
            yield label, ours[key], peer.get(key), bound if peer else None
        yield "Idle, MB", ours["idle_mb"], None, ("<=", 200)
        yield "Idle, % CPU", ours["idle_cpu_percent"], None, ("<=", 1)
    if found := results.get("acks"):
        yield "Chatter acknowledged/s (floor)", found["acks_per_s"], found["floor_per_s"], (">=", 0.15)
        yield "Messages/s for one Team", found["acks_per_s"], None, (">=", 500)
    if found := results.get("slow_turns"):
        yield f"Ack p99 ms, {found['turns_at_once']} Turns waiting", found["ack_p99_ms"], None, ("<=", 1000)
        yield "Database connections meanwhile", found["connections"], None, ("<=", 20)
    for part, label in [
        ("history", "CPU ms, 1,000,000 stored (10,000)"),
        ("session", "CPU ms, 1,000 Turns (100)"),
        ("deployments", "CPU ms, 500 Deployments (5)"),
        ("waiting", "CPU ms a mention, 10,000 waiting (none)"),
    ]:
        if found := results.get(part):
            yield label, found["large_ms"], found["small_ms"], ("<=", 1.3)
    if found := results.get("memory"):
        yield "MB after 20,000 messages (2,000)", found["mb_after_20000"], found["mb_after_2000"], ("<=", 1.1)
    yield from disk.rows(results.get("disk"))
    yield from schedules.rows(results.get("schedules"))
    yield from history_export.rows(results.get("backtest"))
    yield from knowledge.rows(results.get("knowledge", {}))
    yield from retrieval.rows(results.get("retrieval", {}))
    yield from paraphrases.rows(results.get("paraphrases", {}))


def show(results):
    table = Table("Measure (compared with)", "AstraBox", "Other", "Ratio", "Target", "Met")
    for label, ours, other, bound in rows(results):
        judged = ours / other if other else ours
        met = bound and (judged >= bound[1] if bound[0] == ">=" else judged <= bound[1])
        compared = (f"{other:.1f}", f"{judged:.2f}") if other else ("", "")
        verdict = (f"{bound[0]} {bound[1]:.4g}", "yes" if met else "NO") if bound else ("", "")
        table.add_row(label, f"{ours:.1f}", *compared, *verdict)
    Console(width=110).print(table)


main()
