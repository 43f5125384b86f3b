"""Whether the SQLite file stops growing under steady traffic, with and without deleting old rows."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

from tests.benchmarks.rig import post_all
from tests.e2e.harness import Install
from tests.fakes.server import wait_for

_WEEKS, _MESSAGES, _ANSWERED = 6, 400, 20
_PRUNE_AT = """
import sys, time_machine
from astrabox.cli import main
with time_machine.travel(float(sys.argv.pop(1))):
    main()
"""


def measure(folder, model, receiver):
    return {
        name: _kb_by_week(folder / name, model, receiver, option)
        for name, option in (("text_only_kb", "--days"), ("rows_too_kb", "--rows-days"))
    }


def _kb_by_week(folder, model, receiver, option):
    """Each round stands for a week: `prune` then runs with its clock a week after the round began."""
    sizes = []
    with Install(folder, model.env, cluster=False) as install:
        install.start()
        deployment = install.deploy(channel_config={"callback_url": f"{receiver.url}/disk"})
        for week in range(_WEEKS):
            a_week_on = time.time() + 7 * 24 * 3600
            receiver.reset()
            post_all(deployment["trigger_url"], _traffic(week), secret=deployment["secret"])
            wait_for(lambda: len(receiver.attempts) >= _ANSWERED, "the replies", 120)
            prune = [sys.executable, "-c", _PRUNE_AT, str(a_week_on), "prune", option, "7"]
            subprocess.run(prune, env=install.env, check=True, stdout=subprocess.DEVNULL, timeout=300)
            with closing(sqlite3.connect(folder / "home/astrabox.sqlite3")) as db:
                size = "SELECT page_count * page_size / 1024 FROM pragma_page_count, pragma_page_size"
                sizes += db.execute(size).fetchone()
    return sizes


def _traffic(week):
    for number in range(_MESSAGES):
        line = {"message_id": f"{week}-{number}", "sender": "ann", "text": "The build is green again. " * 4}
        yield line | {"room": f"room{number % _ANSWERED}", "mention": number < _ANSWERED}


def rows(found):
    for label, key, bound in [("text", "text_only_kb", None), ("rows", "rows_too_kb", ("<=", 1.1))]:
        if found:
            yield f"File KB, old {label} removed, week 6 (3)", found[key][5], found[key][2], bound
