"""A file that a runtime or a tool returns, and that an adapter uploads. See docs/files.md."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class File:
    name: str
    data: bytes = field(repr=False)
    media_type: str = ""
    """If it is empty, core works it out from the name. An adapter always gets one."""
