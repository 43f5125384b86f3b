"""The plugins that the shared server has installed: the manual's examples, and a variant of Satori."""

import re

from tests.e2e.harness import ROOT, write_plugin

_IMPATIENT_SATORI = """
from dataclasses import replace

from channels_app.adapters.satori.provider import SatoriProvider


class ImpatientSatori(SatoriProvider):
    name = "impatient_satori"
    ping_seconds, source_quiet_seconds = 0.2, 1

    def describe(self):
        return replace(super().describe(), name=self.name)
"""


def _example_in(page):
    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return source


def write(folder):
    """Lay the plugins out in `folder`. Returns the `env` that finds them."""
    source = _example_in("tools.md") + _example_in("runtimes.md") + _IMPATIENT_SATORI
    entry_points = {
        "tool": {"order_status": "OrderStatus"},
        "agent_runtime": {"poll": "Poll"},
        "channel": {"impatient_satori": "ImpatientSatori"},
    }
    return write_plugin(folder, source, entry_points)
