"""What a folder, a site or an upload gives: files that have been read, or the reason why not."""

from dataclasses import dataclass

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.common.redaction import ExplainedError
from deployments.knowledge import convert

DOCUMENTS = 20_000
NO_TEXT = "It has no text. Text in pictures and scans is not read."


class SourceError(ExplainedError):
    """The folder or site as a whole cannot be read, so the knowledge base stays as it is."""


@dataclass(frozen=True)
class Read:
    name: str
    """Its path below the folder, or its URL."""
    title: str = ""
    text: str = ""
    error: str = ""
    is_temporary: bool = False
    """Whether the error may pass, in which case an earlier version of the document is kept."""


def read_file(name: str, data: bytes, media_type: str = "", url: str = "") -> Read:
    name = storable(name)
    try:
        converted = convert.convert(data, name.partition("?")[0] if url else name, media_type, url=url)
    except convert.Unreadable as error:
        return Read(name, error=str(error))
    if converted.is_cut:
        return Read(name, error=f"It has more than {convert.TEXT_CHARS:,} characters of text. Split it.")
    if not converted.text:
        return Read(name, converted.title, error=NO_TEXT)
    return Read(name, converted.title, converted.text)


def too_large(name: str) -> Read:
    return Read(name, error=f"The file is larger than {limits.FILE_BYTES // limits.MIB} MiB.")
