"""What `backtest --transcript` takes for an export of 100,000 messages, and for a tenth of it."""

import json
import random

from tests.benchmarks.rig import run_measured
from tests.e2e.harness import MANAGE, Install
from tests.judges import exports

_SIZES = {"small": 10_000, "large": 100_000}
_NOTES = "## Roll back a deploy\n\nRun rollback.sh.\n\n## Opening hours\n\nThe office is open from 9 to 5."
_TOPICS = ("roll back a deploy", "reset my password", "book a room", "rotate the keys", "claim expenses")


def measure(folder, model):
    """Play DiscordChatExporter's JSON, the largest of the formats, and print the whole report as JSON."""
    with Install(folder, model.env, cluster=False) as install:
        install.start()
        deployment = install.deploy(agent={"notes": _NOTES})
        install.stop()
        return {name: _play(install, deployment, folder / name, size) for name, size in _SIZES.items()}


def _talk(size):
    """One line in ten asks, and about two in three of those get a reply."""
    chance, people = random.Random(1), list(exports.PEOPLE)
    for number in range(1, size + 1):
        second, name = number * 90, chance.choice(people)
        if number % 10 == 1:
            yield exports.Said(second, name, f"How do I {chance.choice(_TOPICS)} for project {number}? 🙏")
        else:
            quoted = second - 90 if number % 10 == 2 and chance.random() < 0.9 else None
            yield exports.Said(second, name, f"Build {number} went out a moment ago, and looks fine.", quoted)


def _play(install, deployment, folder, size):
    exports.discord_file(folder, _talk(size))
    (export,), report = folder.glob("*.json"), folder / "report"
    arguments = ["backtest", deployment["id"], "--transcript", export, "--json"]
    with report.open("w") as out:
        cpu_s, peak_mb = run_measured([*MANAGE, *arguments], env=install.env, stdout=out)
    found = json.loads(report.read_text())
    assert (found["messages"], found["errors"]) == (size, 0)
    return {
        "cpu_s": cpu_s,
        "peak_mb": peak_mb,
        "file_mb": export.stat().st_size / 2**20,
        "searches": found["pitch"]["unanswered"],
    }


def rows(found):
    if found:
        small, large = found["small"], found["large"]
        yield "Backtest of 100,000 messages, CPU s (10,000)", large["cpu_s"], small["cpu_s"], ("<=", 12)
        yield "Backtest of 100,000 messages, peak MB", large["peak_mb"], None, ("<=", 500)
