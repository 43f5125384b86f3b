"""Reading a folder or a file on this machine. Only `astrabox learn` can name one."""

import os
from collections.abc import Iterator
from pathlib import Path

from astrabox.common import limits
from deployments.knowledge import convert
from deployments.knowledge.sources import DOCUMENTS, Read, SourceError, read_file, too_large

# These are documents too, so they are listed as unreadable rather than passed over like pictures and code.
_UNSUPPORTED = {".doc", ".odt", ".rtf", ".pages", ".ppt", ".pptx", ".odp", ".xls", ".ods", ".epub"}
_SKIPPED_FOLDERS = {"node_modules", "__MACOSX"}


def list_files(path: Path) -> dict[str, Path]:
    """The documents at or below `path`, by their names in the knowledge base."""
    if path.is_file():
        return {_as_text(path.name): path}
    if not path.is_dir():
        raise SourceError(f"There is no file or folder at {path}. A site's address starts with https://.")
    files: dict[str, Path] = {}
    for file in _documents(path):
        files[_as_text(file.relative_to(path).as_posix())] = file
        if len(files) > DOCUMENTS:
            raise SourceError(
                f"{path} holds more than {DOCUMENTS:,} documents. Learn its folders one by one."
            )
    if not files:
        raise SourceError(f"{path} holds no Markdown, text, HTML, PDF, DOCX or XLSX files.")
    return dict(sorted(files.items()))


def list_again(path: Path) -> dict[str, Path]:
    """`list_files` for a path that was learnt before, unless it has since become a link to another place."""
    try:
        if path.resolve() != path:
            raise SourceError(f"{path} has become a link.")
        return list_files(path)
    except (OSError, RuntimeError) as error:
        raise SourceError(f"{path} cannot be read: {error}") from None


def _as_text(name: str) -> str:
    """Spell out the bytes that are not UTF-8, as in a ZIP from Windows, so that such names stay distinct."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _documents(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise SourceError(f"The folder {error.filename} cannot be read: {error.strerror}.")

    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        for file in (Path(folder, name) for name in names if not name.startswith((".", "~$"))):
            if file.suffix.lower() in convert.SUFFIXES | _UNSUPPORTED:
                yield file


def read(name: str, file: Path, root: Path) -> Read:
    try:
        # A cloned repository could otherwise put any file of this machine into a chat.
        if not file.resolve().is_relative_to(root.resolve()):
            return Read(name, error="It is a link to a file outside the folder.")
        if not file.is_file():
            return Read(name, error="It is not a regular file.")
        if file.stat().st_size > limits.FILE_BYTES:
            return too_large(name)
        return read_file(name, file.read_bytes())
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        return Read(name, error=f"The file cannot be opened: {cause}.", is_temporary=True)
