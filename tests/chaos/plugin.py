"""Loaded into the servers as a plugin: a tool with a side effect, and ways to take a safeguard out."""

import os

from astrabox.common import http
from astrabox.seams.tool import Tool
from astrabox.work import runner
from astrabox.work.leases import Leased


class Act(Tool):
    name = "act"
    description = "Does something that must not be done twice."

    async def run(self, *, arguments, context):
        await http.request("POST", os.environ["CHAOS_ACTIONS_URL"], json=dict(arguments))
        return "Done."


def remove_fencing():
    """A worker's writes are accepted even after its lease has gone to another."""
    for name in ("write", "release", "check_held"):
        setattr(Leased, name, _with_latest_fence(getattr(Leased, name)))


def _with_latest_fence(method):
    def unfenced(row, *args, **kwargs):
        row.refresh_from_db(fields=["fence"])
        return method(row, *args, **kwargs)

    return unfenced


def remove_sweep():
    """Nobody looks for Turns whose worker has died."""
    turns = runner.kinds["turn"]
    turns.oldest_due = list
