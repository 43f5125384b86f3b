"""Finding the answer in the text that a model wrote. See docs/replies.md."""

from inbox.agent.model_text.reading import Progress, Reader, Reading
from inbox.agent.model_text.reasoning import without_reasoning
from inbox.agent.model_text.silence import SILENCE

__all__ = ["SILENCE", "Progress", "Reader", "Reading", "without_reasoning"]
