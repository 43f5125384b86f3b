"""What 10,000 schedules cost while none is due."""

import sqlite3
import time
from contextlib import closing

from tests.benchmarks.rig import cpu_seconds
from tests.e2e.harness import Install

_SCHEDULES = 10_000
_IDLE_SECONDS = 30


def measure(folder, model, receiver):
    with Install(folder, model.env, cluster=False) as install:
        install.start()
        deployment = install.deploy(channel_config={"callback_url": f"{receiver.url}/schedules"})
        install.create("schedules", deployment_id=deployment["id"], room="ops", text="Hi", cron="0 9 29 2 *")
        install.stop()
        _copy_the_schedule(install.folder / "home/astrabox.sqlite3")
        process = install.start()
        time.sleep(5)
        before = cpu_seconds(process)
        time.sleep(_IDLE_SECONDS)
        return {"idle_cpu_percent": (cpu_seconds(process) - before) / _IDLE_SECONDS * 100}


def _copy_the_schedule(database):
    with closing(sqlite3.connect(database)) as db, db:
        names = [column[1] for column in db.execute("PRAGMA table_info(inbox_schedule)")]
        columns = ", ".join(f'"{name}"' for name in names if name != "id")
        copy = f"INSERT INTO inbox_schedule ({columns}) SELECT {columns} FROM inbox_schedule WHERE id = 1"
        db.executemany(copy, [()] * (_SCHEDULES - 1))
        assert db.execute("SELECT count(due_at) FROM inbox_schedule").fetchone() == (_SCHEDULES,)


def rows(found):
    if found:
        yield f"Idle with {_SCHEDULES:,} schedules, % CPU", found["idle_cpu_percent"], None, ("<=", 1)
