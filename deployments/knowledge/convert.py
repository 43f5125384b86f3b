"""Reading a file as Markdown. It needs no database, and files in chats go through it too."""

import io
import mimetypes
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import PurePosixPath
from typing import Any

from astrabox.common import limits
from astrabox.common.payloads import storable
from deployments.knowledge.passages import plain

UNPACKED_BYTES = 100 * limits.MIB
MARKUP_BYTES = 10 * limits.MIB
"""For a web page, and for the XML of a Word file: parsed, they take dozens of times as much memory."""
MARKUP_TAGS = 400_000
TEXT_CHARS = 2_000_000
PDF_PAGES = 2000
WORKBOOK_CELLS = 10_000_000
"""Empty ones count too. A few bytes can put a cell in the billionth row."""

_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_TYPES_BY_SUFFIX = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "text/markdown"),
    **dict.fromkeys((".txt", ".text", ".rst", ".adoc"), "text/plain"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "text/html"),
    ".pdf": "application/pdf",
    ".docx": _DOCX,
    ".xlsx": _XLSX,
}
SUFFIXES = frozenset(_TYPES_BY_SUFFIX)
"""The endings of documents' names. Other text, such as code or JSON, can be read too."""

_OTHER_TEXT = ("text/", "application/json", "application/xml", "application/yaml", "application/x-yaml")
_FRONT_MATTER = re.compile(r"\n*(---|\+\+\+)[ \t]*\n(.{0,10000}?)\n\1[ \t]*(?:\n|\Z)", re.DOTALL)
_FRONT_REMARKS = re.compile(r"\A(?:#.*\n)*")
_FRONT_FIELD = re.compile(r"[\w-]+ ?[:=]")
_FRONT_TITLE = re.compile(r"^title ?[:=] *(.+)", re.MULTILINE)
_FIRST_HEADING = re.compile(r"(?:<!--.{0,2000}?-->\s*)?(?:# +([^\n]+)|([^\n]+)\n=+ *(?:\n|\Z))", re.DOTALL)
_CLOSING_MARKS = re.compile(r" #+$")
_TITLE_CHARS = 200
_STRAY_CONTROLS = 3
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_SAMPLE_CHARS = 100_000


class Unreadable(Exception):
    """The file cannot be read. The message names the cause, for the person who gave it."""


@dataclass(frozen=True)
class Converted:
    title: str
    """Empty if the file states none."""
    text: str
    """Empty if the file has none, as a scan has none."""
    is_cut: bool = False
    """Whether there was more than `max_chars`."""


@dataclass(frozen=True)
class _File:
    data: bytes
    charset: str | None
    url: str
    max_chars: int


def can_read(name: str, media_type: str = "") -> bool:
    return _reader(name, media_type) is not None


def convert(
    data: bytes, name: str = "", media_type: str = "", *, url: str = "", max_chars: int = TEXT_CHARS
) -> Converted:
    """Read Markdown, text, HTML, PDF, DOCX or XLSX, or raise `Unreadable`.

    `media_type` may be a whole Content-Type header, whose charset is honoured. A page's links are made
    absolute with `url`.
    """
    reader = _reader(name, media_type)
    if reader is None:
        raise Unreadable("This kind of file is not supported. Use Markdown, text, HTML, PDF, DOCX or XLSX.")
    if len(data) > limits.FILE_BYTES:
        raise Unreadable(f"The file is larger than {limits.FILE_BYTES // limits.MIB} MiB.")
    read = reader(_File(data, _header(media_type).get_content_charset(), url, max_chars))
    text = storable(read.text).lstrip("\n").rstrip()
    title = " ".join(storable(read.title or _first_heading(text)).split())[:_TITLE_CHARS]
    return Converted(title, text[:max_chars], is_cut=len(text) > max_chars)


def decode(data: bytes, charset: str | None = None, *, is_html: bool = False) -> str:
    """Bytes as text, with Unix line ends. A byte order mark outranks `charset`, as in a browser."""
    from bs4 import UnicodeDammit

    if not data:
        return ""
    text = UnicodeDammit(data, is_html=is_html, user_encodings=_encodings(data, charset, is_html))
    return re.sub(r"\r\n?", "\n", text.unicode_markup or "")


def _encodings(data: bytes, charset: str | None, is_html: bool) -> Iterator[str]:
    """The encodings to try: the header's, UTF-8, the one that a page declares, and last a guess."""
    from bs4.dammit import EncodingDetector
    from chardet import EncodingEra, detect

    yield from (_as_browsers_read(charset or "utf-8"), "utf-8")
    if is_html and (declared := EncodingDetector.find_declared_encoding(data, is_html=True)):
        yield _as_browsers_read(declared)
    yield detect(data, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(data))["encoding"] or "utf-8"


def _as_browsers_read(charset: str) -> str:
    return "windows-1252" if charset in ("iso-8859-1", "latin1") else charset


def is_small_markup(data: bytes) -> bool:
    return len(data) <= MARKUP_BYTES and data.count(b"<") <= MARKUP_TAGS


def _header(media_type: str) -> Message:
    header = Message()
    header["content-type"] = media_type.partition("\n")[0].strip()
    return header


def _reader(name: str, media_type: str) -> Callable[[_File], Converted] | None:
    declared = media_type.partition(";")[0].strip().lower()
    named = _TYPES_BY_SUFFIX.get(PurePosixPath(name.lower()).suffix) or mimetypes.guess_type(name)[0] or ""
    # Servers and browsers call Markdown plain text, and what they do not know a stream or a ZIP file.
    kind = declared if declared in _READERS else named if named in _READERS else None
    if kind is None or (declared == "text/plain" and kind == "text/html"):
        return _text if declared.startswith(_OTHER_TEXT) or named.startswith(_OTHER_TEXT) else None
    return _READERS[kind]


def _first_heading(text: str) -> str:
    match = _FIRST_HEADING.match(text.lstrip())
    return plain(_CLOSING_MARKS.sub("", (match[1] or match[2]).rstrip())) if match else ""


def _text(file: _File) -> Converted:
    text = decode(file.data, file.charset)
    sample = text[:_SAMPLE_CHARS]
    if len(_CONTROL.findall(sample)) > max(_STRAY_CONTROLS, len(sample) / 100) or (file.data and not text):
        raise Unreadable("The file holds binary data, not text. Save it as UTF-8.")
    return Converted("", text)


def _markdown(file: _File) -> Converted:
    read = _text(file)
    front = _FRONT_MATTER.match(read.text)
    if not front or (title := _front_title(front[2])) is None:
        return read
    return Converted(title, read.text[front.end() :])


def _front_title(front: str) -> str | None:
    """The title in front matter, if any. None for a text that only stands between two rules."""
    import yaml

    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        fields = yaml.load(front, yaml.BaseLoader)
        if isinstance(fields, dict) and "title" in fields and isinstance(fields["title"], str):
            return fields["title"]
    if not _FRONT_FIELD.match(_FRONT_REMARKS.sub("", front)):
        return None
    title = _FRONT_TITLE.search(front)  # TOML, or YAML with a slip such as an unquoted colon.
    return title[1].strip("\"' ") if title else ""


def _html(file: _File) -> Converted:
    if not is_small_markup(file.data):
        raise Unreadable(
            f"The page is larger than {MARKUP_BYTES // limits.MIB} MiB or {MARKUP_TAGS:,} tags. Split it."
        )
    return _from_html(decode(file.data, file.charset, is_html=True), file.url)


def _from_html(markup: str, url: str = "") -> Converted:
    from deployments.knowledge import webpage

    try:
        return Converted(*webpage.read(markup, url))
    except RecursionError:
        raise Unreadable("The page's elements are nested too deeply.") from None


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """Report whatever a parser raises as a damaged file."""
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:
        cause = type(error).__name__
        raise Unreadable(f"The file is damaged, has a password or is not {kind} ({cause}).") from None


def _gathered(parts: Iterator[str], file: _File, kind: str) -> str:
    """Join a parser's output until there is more than enough."""
    kept, size = [], 0
    while size <= file.max_chars + 100:
        with _parsing(kind):
            part = next(parts, None)
        if part is None:
            break
        kept.append(part)
        size += len(part)
    return "".join(kept)


def _pdf(file: _File) -> Converted:
    from pypdf import PdfReader

    with _parsing("a PDF"):
        pdf = PdfReader(io.BytesIO(file.data))
        if pdf.is_encrypted and not pdf.decrypt(""):
            raise Unreadable("The PDF has a password. Save a copy without one.")
        if len(pdf.pages) > PDF_PAGES:
            raise Unreadable(f"The PDF has more than {PDF_PAGES:,} pages. Split it.")
        contents = (page.get_contents() for page in pdf.pages)
        _check_unpacked((len(each.get_data()) for each in contents if each is not None), UNPACKED_BYTES)
        title = str(pdf.metadata.title or "") if pdf.metadata else ""
    levels: dict[str, int] = {}
    with suppress(Exception):  # The text is worth having without its bookmarks.
        levels = dict(_bookmarks(pdf.outline))
    pages = (_with_headings(page.extract_text(), levels) + "\n\n" for page in pdf.pages)
    return Converted(title, _gathered(pages, file, "a PDF"))


def _bookmarks(outline: Iterable[Any], level: int = 1) -> Iterator[tuple[str, int]]:
    for item in outline:
        if isinstance(item, list):
            yield from _bookmarks(item, min(level + 1, 6))
        elif name := _unnumbered(item.title):
            yield name, level


def _with_headings(text: str, levels: dict[str, int]) -> str:
    """Mark as headings the lines that a PDF's bookmarks repeat. A PDF marks none itself."""
    return "\n".join(
        f"\n{'#' * level} {line.strip()}\n" if (level := levels.get(_unnumbered(line))) else line
        for line in text.splitlines()
    )


def _unnumbered(heading: str) -> str:
    return "".join(heading.split()).lstrip("0123456789.")


def _check_archive(data: bytes, markup_bytes: int) -> None:
    """Refuse an archive that would unpack past the limits.

    The sizes that an archive declares can be trusted, because `zipfile` unpacks no more than those.
    """
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    markup = [member for member in members if not member.filename.startswith(("word/media/", "xl/media/"))]
    for counted, most in ((markup, markup_bytes), (members, UNPACKED_BYTES)):
        _check_unpacked((member.file_size for member in counted), most)


def _check_unpacked(sizes: Iterable[int], most: int) -> None:
    if any(total > most for total in accumulate(sizes)):
        raise Unreadable(f"The file unpacks to more than {most // limits.MIB} MiB.")


def _docx(file: _File) -> Converted:
    import mammoth

    with _parsing("a Word document"):
        _check_archive(file.data, MARKUP_BYTES)
        markup = mammoth.convert_to_html(
            io.BytesIO(file.data), style_map="p[style-name='Title'] => h1:fresh", convert_image=lambda _: []
        ).value
    return _from_html(markup)


def _xlsx(file: _File) -> Converted:
    import openpyxl

    with _parsing("an Excel workbook"):
        _check_archive(file.data, UNPACKED_BYTES)
        book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
    by_sheet = groupby(_filled_rows(book), key=itemgetter(0))
    lines = (line for title, rows in by_sheet for line in _table(title, map(itemgetter(1), rows)))
    return Converted("", _gathered(lines, file, "an Excel workbook"))


def _filled_rows(book: Any) -> Iterator[tuple[str, Sequence[object]]]:
    """The visible sheets' rows that hold a value, each with its sheet's name."""
    cells = 0
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        sheet.reset_dimensions()  # Some programs state a wrong size.
        for row in sheet.iter_rows(values_only=True):
            cells += len(row) or 1
            if cells > WORKBOOK_CELLS:
                raise Unreadable(
                    f"The workbook spans over {WORKBOOK_CELLS:,} cells. Delete its unused rows and columns."
                )
            if row.count(None) < len(row):
                yield sheet.title, row


def _table(title: str, rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A sheet under its name. Its header is the first row with several cells; titles may stand above it."""
    heading, has_header = f"\n## {title}\n\n", False
    for row in rows:
        cells = [_cell(value) for value in row]
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        line = f"| {' | '.join(cells)} |\n"
        if not has_header:
            has_header = len(filled) > 1
            line = f"{line}|{'---|' * len(cells)}\n" if has_header else f"{filled[0]}\n\n"
        yield heading + line
        heading = ""


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
    return " ".join(text.removesuffix(" 00:00:00").split()).replace("|", "\\|")


_READERS: dict[str, Callable[[_File], Converted]] = {
    "text/markdown": _markdown,
    "text/html": _html,
    "application/xhtml+xml": _html,
    "application/pdf": _pdf,
    _DOCX: _docx,
    _XLSX: _xlsx,
}
