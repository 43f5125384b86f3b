"""What a search returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    """A passage that was found."""

    document: str
    """Its path below the folder, or its URL. The notes are `notes`."""
    title: str
    url: str
    """Empty if the document has no address."""
    text: str
    """Markdown, without its headings."""
    headings: tuple[str, ...] = ()
    base_id: int | None = None
    """None for the notes and the manual."""
    score: float = 0
    """From 0 to 1, relative to the other hits of the same search."""

    def __str__(self) -> str:
        return f"**{self.headings[-1]}**\n\n{self.text}" if self.headings else self.text


@dataclass(frozen=True)
class Found:
    hits: tuple[Hit, ...] = ()
    """The best first, whether or not they answer the question."""
    confidence: float = 0
    answerable: bool = False
    """Whether the confidence reaches the Agent's `min_confidence`."""
    by_meaning: bool = False
    """False if it went by words alone."""
