"""The failures of a model call that callers treat differently from the rest."""

from astrabox.seams.agent_runtime import RuntimeFailure
from inbox.agent.llm.shapes import Completion


class ModelFailure(RuntimeFailure):
    completion: Completion | None = None
    """The tokens and cost of an answer that was paid for, but cannot be used."""


class PromptTooLong(ModelFailure):
    def __init__(self, said: str = "") -> None:
        problem = "The prompt does not fit the model. Set its context window to the real one."
        super().__init__(f"{problem} {said}".strip(), retry=False)


class ContentRefused(ModelFailure):
    """The vendor's content filter refused the prompt or the answer."""

    def __init__(self, said: str = "") -> None:
        super().__init__(f"The model's provider declined to answer. {said}".strip(), retry=False)


class Unavailable(ModelFailure):
    """An outage, a rate limit or a spent quota: another model could answer the same request."""
