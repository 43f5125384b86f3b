"""The words that pages show for states and outcomes. The API and the database keep the codes."""

from channels_app.models import Delivery
from channels_app.queries import NOT_DELIVERED
from deployments.models import Deployment
from inbox.messages.reasons import Outcome

OUTCOMES = (
    Outcome.ANSWERED,
    NOT_DELIVERED,
    Outcome.CONTEXT,
    Outcome.SILENT,
    Outcome.REFUSED,
    Outcome.FAILED,
    Outcome.PENDING,
)
_PLAINER: dict[str, str] = {
    Outcome.CONTEXT: "Only listened",
    Outcome.SILENT: "Ended without a reply",
    "api_only": "Only in the API",
}


def shown_state(delivery: Delivery) -> str:
    """Return the Delivery's state, or a closer code where that alone would mislead."""
    if delivery.is_draft:
        return "draft"
    if delivery.is_only_for_api:
        return "api_only"
    return "retrying" if delivery.state == Delivery.State.PENDING and delivery.error else delivery.state


def promise(what: str, deployment: Deployment | None) -> str:
    """Finish a sentence about work that will be done. A disabled Deployment's work waits."""
    return f"{what} once the Deployment is enabled." if deployment and not deployment.enabled else f"{what}."


def on_screen(code: str) -> str:
    return _PLAINER.get(code) or code.replace("_", " ").capitalize()
