"""A Deployment's state in a word and a sentence, for its pages and the overview."""

from dataclasses import dataclass
from datetime import datetime

from channels_app.sources.health import health_of
from deployments.models import Deployment

_WORDS = {
    "unused": ("Ready", "good"),
    "connecting": ("Connecting", "info"),
    "connected": ("Connected", "good"),
    "failing": ("Failing", "bad"),
    "unheld": ("Not connected", "bad"),
}


@dataclass(frozen=True)
class Status:
    word: str
    tone: str
    detail: str
    last_received_at: datetime | None = None


def status_of(deployment: Deployment) -> Status:
    """Return the Deployment's status. Select `source` with the Deployment to save a query."""
    if not deployment.enabled:
        return Status("Paused", "warn", "It is not enabled.")
    if not deployment.provider_installed:
        return Status("No adapter", "bad", f"No adapter for {deployment.scene} is installed.")
    health = health_of(deployment)
    return Status(*_WORDS[health.state], health.detail, health.last_received_at)
