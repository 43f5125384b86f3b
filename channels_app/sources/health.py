"""How a Deployment's source connection is doing, judged by what it last received."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from astrabox.work.leases import after
from channels_app.models import SourceConnection
from deployments.models import Deployment

_TAKEN_UP_SECONDS = 5
"""How long a running server may take to notice a connection that nobody holds."""


@dataclass(frozen=True)
class Health:
    state: Literal["unused", "connecting", "connected", "failing", "unheld"]
    detail: str
    last_received_at: datetime | None = None

    @property
    def needs_attention(self) -> bool:
        return self.state in ("failing", "unheld")


def needs_source(deployment: Deployment) -> bool:
    return (
        deployment.enabled
        and deployment.provider_installed
        and deployment.provider.uses_source(config=deployment.channel_config)
    )


def health_of(deployment: Deployment) -> Health:
    """Return the health of the Deployment's connection.

    Select `source` with the Deployment to save a query.
    """
    if not needs_source(deployment):
        return Health("unused", "It needs no connection.")
    row: SourceConnection | None = getattr(deployment, "source", None)
    received = row.last_received_at if row else None
    if row and row.error:
        return Health("failing", row.error, received)
    if row is None or not row.leased or row.is_due:
        wanted_since = row.due_at if row else deployment.created_at
        if wanted_since and wanted_since > after(-_TAKEN_UP_SECONDS):
            return Health("connecting", "It is about to be opened.", received)
        return Health(
            "unheld", "No process holds the connection. Run `astrabox serve` with its sources part.", received
        )
    if received is None:
        return Health("connecting", "Nothing has been received yet.")
    return Health("connected", "It is receiving.", received)
