"""Send messages through real processes while faults strike them, then check the promises."""

import argparse
import dataclasses
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from random import Random

from tests.chaos import checks, report, sabotage
from tests.chaos.client import Client
from tests.chaos.faults import FAULTS, upgrade
from tests.chaos.pace import FULL, SHORT
from tests.chaos.running import Run
from tests.chaos.stage import set_up


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="fewer messages, brief faults and short leases")
    parser.add_argument(
        "--seed", type=int, default=1, help="chooses the messages and the order of the faults"
    )
    parser.add_argument("--mode", choices=FAULTS, help="only this way of running, instead of both")
    parser.add_argument("--fault", choices=FAULTS["cluster"], action="append", help="only this; repeatable")
    parser.add_argument("--messages", type=int, help="how many plain ones to send in each mode")
    parser.add_argument("--rate", type=float, help="the most of them in a second")
    parser.add_argument("--outage", type=float, metavar="SECONDS", help="how long each fault lasts")
    parser.add_argument(
        "--patience", type=float, metavar="SECONDS", help="how long work may take to catch up after a fault"
    )
    exclusive = parser.add_mutually_exclusive_group()
    exclusive.add_argument("--upgrade-from", metavar="COMMIT", help="start with its code, and upgrade")
    exclusive.add_argument(
        "--sabotage", choices=sabotage.NAMES, action="append", default=[], help="take this out; repeatable"
    )
    options = parser.parse_args()
    options.faults = {
        mode: chosen
        for mode, faults in FAULTS.items()
        if options.mode in (None, mode)
        and (chosen := {name: fault for name, fault in faults.items() if name in (options.fault or faults)})
    }
    if not options.faults:
        parser.error(f"the {options.mode} mode has none of these faults")
    return options


def pace_for(options, mode):
    pace = SHORT if options.short else FULL
    share = len(options.faults[mode]) / len(FAULTS[mode])
    given = {
        name: value for name in ("messages", "rate", "outage", "patience") if (value := vars(options)[name])
    }
    return dataclasses.replace(pace, **{"messages": round(pace.messages * share), **given})


def promises_hold(options, mode, folder):
    pace, commit = pace_for(options, mode), options.upgrade_from
    print(f"\n== {mode}, seed {options.seed}", *(f"without {name}" for name in options.sabotage), sep=", ")
    with set_up(folder, pace, cluster=mode == "cluster", sabotage=options.sabotage, commit=commit) as stage:
        token = stage.install.run("create_token").stdout.strip()
        with Client([web.url for web in stage.webs], f"Bearer {token}") as client:
            run = Run(stage, pace, Random(options.seed), client)
            first = (f"upgrade from {commit}", upgrade) if commit else None
            with run.sender:
                print(report.HEADER)
                for episode in run.play(options.faults[mode], first):
                    print(report.episode_row(episode))
                evidence = run.evidence()
    breaches = checks.breaches(evidence)
    print(report.totals(evidence), *report.verdicts(breaches), sep="\n")
    return not any(breaches.values())


def main():
    options = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    # So that being told to end also ends the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="astrabox-chaos-"))
    print(f"The servers' logs are in {folder}, which is removed if all goes well.")
    held = [promises_hold(options, mode, folder / mode) for mode in options.faults]
    if not all(held):
        sys.exit("\nA promise was broken.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
