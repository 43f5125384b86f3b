"""The `a2a` runtime: each Turn is a task for an agent that speaks A2A. See docs/runtimes.md.

The SDK is an extra and slow to import, so only the modules below this one import it.
"""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from astrabox.seams.agent_runtime import Reply, RuntimeFailure, TurnHost, TurnRequest
from inbox.agent.runtimes.remote import RemoteRuntime

_NOT_INSTALLED = "The a2a runtime needs the a2a extra: pip install 'astrabox[a2a]'."


class A2aRuntime(RemoteRuntime):
    name = "a2a"

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        if not find_spec("a2a"):
            raise ValueError(_NOT_INSTALLED)
        return super().normalize_config(config)

    async def run(self, *, turn: TurnRequest, host: TurnHost) -> Reply:
        if not find_spec("a2a"):
            raise RuntimeFailure(_NOT_INSTALLED, retry=False)
        await asyncio.to_thread(import_module, f"{__name__}.running")  # It would stall the shared loop.
        from inbox.agent.runtimes.a2a.running import run_task

        return await run_task(turn, host)
