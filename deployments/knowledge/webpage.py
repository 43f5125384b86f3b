"""Reading HTML: a page's own content as Markdown, and the links that a crawl may follow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin

from bs4 import BeautifulSoup, SoupStrainer, Tag
from markdownify import MarkdownConverter

_NEVER_TEXT = {"script", "style", "noscript", "template", "svg", "iframe", "select", "img", "nav", "dialog"}
_NAVIGATION_ROLES = {"navigation", "banner", "contentinfo", "search"}
_NAVIGATION_NAMES = re.compile(
    r"(site-|page-|main-|top-)?(nav|navbar|navigation|navheader|navfooter|breadcrumbs?|toc|pagination)"
    r"|headerlink|hash-link|header-anchor|skip-link|sr-only|linenos"
)
# These frame a page that does not mark its main part. Inside a main part, they may hold content.
_FRAME_TAGS = {"header", "footer", "aside"}
_FRAME_NAMES = re.compile(r"(site-|page-|main-|top-)?(header|footer|sidebar|menu)")
_MENU_LINKS = 5
_NUMBERED_ITEMS = 500
_WIDE_SPAN = re.compile(r"\d{3}")
# XHTML may start with one, about which Beautiful Soup would print a warning.
_XML_DECLARATION = re.compile(r"\A<\?xml[^>]*>")
_PERMALINKS = {"#", "¶", "§", "🔗"}
_HEADING = re.compile("h[1-6]$")
_TABLE_PARTS = ["thead", "tbody", "tfoot", "tr", "td", "th", "caption"]
# The converter does not know these as blocks, and would run their text together.
_OTHER_BLOCKS = ["details", "summary", "header", "footer", "aside", "address", "center", "fieldset", "legend"]
_EXPONENT = re.compile(r"[-+\u2212]?\d+")


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Fence code with more backticks than it holds, or its own would end the block."""
        fence = "`" + max(re.findall("``+", text), key=len, default="``")
        code = re.sub(r"\A[ \n]*\n", "", text).rstrip(" \n")
        return f"\n\n{fence}\n{code}\n{fence}\n\n" if text else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Keep a power or a footnote's number from joining the number before it."""
        return f"^{text}" if _EXPONENT.fullmatch(text) else text


_markdown = _Converter(
    heading_style="ATX",
    bullets="-",
    escape_underscores=False,
    escape_asterisks=False,
    table_infer_header=True,
)


def read(markup: str, url: str) -> tuple[str, str]:
    """The page's title, and its content without the site's navigation."""
    page = BeautifulSoup(_XML_DECLARATION.sub("", markup), "lxml")
    stated = next((tag.get_text() for tag in page.find_all("title") if not tag.find_parent("svg")), "")
    main = _main_part(page)
    content = main or page.body
    if content is None:
        return stated, ""
    _drop_navigation(content, has_frame=main is None)
    _simplify_giants(content)
    _mark_blocks(content)
    for link in content.find_all("a", href=True):
        target = _absolute(url, str(link["href"]))
        # Without its address, a link is written as its text. Most links in a heading are to itself.
        keep = target.startswith(("http://", "https://", "mailto:")) and not str(link["href"]).startswith("#")
        link.attrs = {"href": target.replace(" ", "%20")} if keep else {}
    heading = content.find("h1")
    for line_break in heading.find_all("br") if heading else ():
        line_break.append(" ")
    title = heading.get_text().strip() if heading else ""
    return title or stated, re.sub(r"\n{3,}", "\n\n", _markdown.convert_soup(content))


def _main_part(page: BeautifulSoup) -> Tag | None:
    """The part that is marked as the content. A mark on a part with no text is only a place to jump to."""
    articles = page.find_all("article", limit=2)
    marked = [*page.find_all(role="main"), *page.find_all("main"), *(articles if len(articles) == 1 else ())]
    return next((tag for tag in marked if tag.get_text(strip=True)), None)


def _drop_navigation(content: Tag, *, has_frame: bool) -> None:
    def is_dropped(tag: Tag) -> bool:
        return _is_navigation(tag) or (has_frame and _is_frame(tag)) or _is_menu(tag)

    waiting = [content]
    while waiting:
        parent = waiting.pop()
        kept = [child for child in parent.children if not (isinstance(child, Tag) and is_dropped(child))]
        if len(kept) < len(parent.contents):  # Taking out one child would search all its siblings.
            parent.clear()
            parent.extend(kept)
        waiting += [child for child in kept if isinstance(child, Tag)]


def _simplify_giants(content: Tag) -> None:
    """Flatten huge numbered lists and column spans, which would be slow to convert.

    The converter counts a numbered item's siblings for each item, and writes out every spanned column.
    """
    for numbered in content.find_all("ol"):
        if len(items := numbered.find_all("li", recursive=False)) > _NUMBERED_ITEMS:
            numbered.name = "ul"
            for number, item in enumerate(items, 1):
                item.insert(0, f"({number}) ")
    for cell in content.find_all(colspan=_WIDE_SPAN):
        del cell["colspan"]


def _mark_blocks(content: Tag) -> None:
    """Make plain blocks of the tables that only lay a page out, as a Markdown cell holds one line."""
    blocks = list(content.find_all(_OTHER_BLOCKS))
    for table in content.find_all("table"):
        parts = list(_parts_of(table))
        if not any(part.name == "th" for part in parts) and any(map(_holds_blocks, parts)):
            blocks += [table, *parts]
    for block in blocks:
        block.name = "div"


def _parts_of(table: Tag) -> Iterator[Tag]:
    """Its rows and cells, without those of the tables inside it."""
    for part in table.children:
        if isinstance(part, Tag) and part.name in _TABLE_PARTS:
            yield part
            yield from () if part.name in ("td", "th") else _parts_of(part)


def _holds_blocks(cell: Tag) -> bool:
    """Whether it holds code, a table or a section. A heading alone may only be the name of a column."""
    inner = [tag for tag in cell.descendants if isinstance(tag, Tag)] if cell.name == "td" else []
    heading = next((tag for tag in inner if _HEADING.match(tag.name)), None)
    has_section = heading is not None and heading.get_text(strip=True) != cell.get_text(strip=True)
    return has_section or any(tag.name in ("pre", "table") for tag in inner)


def _is_navigation(tag: Tag) -> bool:
    if tag.name in _NEVER_TEXT or tag.get("role") in _NAVIGATION_ROLES:
        return True
    if tag.name == "a" and str(tag.get("href")).startswith("#") and tag.get_text().strip() in _PERMALINKS:
        return True
    return _is_named(tag, _NAVIGATION_NAMES)


def _is_frame(tag: Tag) -> bool:
    if tag.name in _FRAME_TAGS:
        return not tag.find_parent(["article", "section"]) and not tag.find("h1")
    return _is_named(tag, _FRAME_NAMES)


def _is_named(tag: Tag, names: re.Pattern[str]) -> bool:
    """Whether the tag's class or ID is one of these names.

    A section about navigation may have that word as its ID, so one with a heading and prose is kept.
    """
    named = any(
        names.fullmatch(name.lower()) for name in [*tag.get_attribute_list("class"), str(tag.get("id"))]
    )
    return named and not _HEADING.match(tag.name) and not (tag.find(["h1", "h2", "h3"]) and tag.find("p"))


def _is_menu(tag: Tag) -> bool:
    """A list that holds little but links within the site, such as a table of contents."""
    if tag.name not in ("ul", "ol") or tag.find_parent("li"):
        return False
    links = [link for link in tag.find_all("a", href=True) if "//" not in link["href"]]
    linked = sum(len(link.get_text(strip=True)) for link in links)
    return len(links) >= _MENU_LINKS and linked > 0.9 * len(tag.get_text(strip=True))


@dataclass(frozen=True)
class Directions:
    """What a page tells a crawler."""

    links: list[str]
    robots: list[str]
    """What its `robots` tags say."""


def directions(markup: str, url: str) -> Directions:
    markup = _XML_DECLARATION.sub("", markup)
    page = BeautifulSoup(markup, "lxml", parse_only=SoupStrainer(["a", "base", "meta", "frame"]))
    if base := page.find("base", href=True):
        url = _absolute(url, str(base["href"]))
    robots = [
        str(tag["content"]) for tag in page.select("meta[content]:is([name=robots i], [name=astrabox i])")
    ]
    targets = [
        str(tag.get("href") or tag.get("src") or "")
        for tag in page.find_all(["a", "frame"])
        if "nofollow" not in tag.get_attribute_list("rel")
    ]
    for refresh in page.select("meta[http-equiv=refresh i]"):
        targets += re.findall(r"url=['\"]?([^'\"]+)", str(refresh.get("content")), re.IGNORECASE)
    pages = dict.fromkeys(target.partition("#")[0] for target in targets)
    return Directions([_absolute(url, target) for target in pages if target], robots)


def _absolute(base: str, target: str) -> str:
    with suppress(ValueError):
        return urljoin(base, target.strip())
    return ""
