"""The words that pages show for states and outcomes. The API and the database keep the codes."""

from channels_app.queries import NOT_DELIVERED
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
_PLAINER: dict[str, str] = {Outcome.CONTEXT: "Only listened", Outcome.SILENT: "Ended without a reply"}


def on_screen(code: str) -> str:
    return _PLAINER.get(code) or code.replace("_", " ").capitalize()
