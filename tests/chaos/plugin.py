"""A plugin for the servers. An older commit loads it too, so it imports only what every release has."""

import dataclasses
import os

from astrabox.common import http
from astrabox.seams.tool import Tool
from channels_app.adapters.generic_json import provider


class Act(Tool):
    name = "act"
    description = "Does something that must not be done twice."

    async def run(self, *, arguments, context):
        await http.request("POST", os.environ["CHAOS_ACTIONS_URL"], json=dict(arguments))
        return "Done."


class Export(Tool):
    name = "export"
    description = "Returns a file."
    read_only = True

    async def run(self, *, arguments, context):
        from astrabox.seams.file import File
        from astrabox.seams.tool import ToolResult
        from tests.chaos.contents import content_of

        return ToolResult("Done.", files=[File("export.txt", content_of(key)) for key in arguments["keys"]])


class Keyless(provider.GenericJsonProvider):
    """The webhook, as a platform that shows a repeated post twice."""

    name = "keyless"
    idempotency_seconds = 0

    def describe(self):
        return dataclasses.replace(super().describe(), name=self.name)
