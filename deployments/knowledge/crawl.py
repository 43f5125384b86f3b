"""Crawling a site: one request at a time, and only under the address given."""

import asyncio
import codecs
import hashlib
import mimetypes
import re
import time
import zlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

import httpx2
from bs4 import BeautifulSoup
from django.conf import settings
from protego import Protego

from astrabox.common import http, limits
from deployments.knowledge import convert, webpage
from deployments.knowledge.sources import NO_TEXT, Read, SourceError, read_file, too_large

PAGES = 5000
SITE_BYTES = 1024 * limits.MIB

_AGENT = "AstraBox"
_URL_CHARS = 1000
_SITEMAPS = 50
_REDIRECTS = 5
_MOVED_FOR_NOW = (302, 303, 307)
_REQUEST_SECONDS = 60
_LONGEST_WAIT_SECONDS = 30
_FAILURES_IN_A_ROW = 10
_PAGE_SUFFIXES = {*convert.SUFFIXES, ".php", ".asp", ".aspx", ".jsp"}
# Some rules have a colon too, as in "max-image-preview: none".
_CRAWLER_NAME = re.compile(r"(?!max-|unavailable_after)[\w-]+")
_HTML = ("text/html", "application/xhtml+xml")
_ASSETS = ("image/", "audio/", "video/", "font/", "text/css", "application/zip")
# Such an address is requested, because a page may be called "next.js" or "stdio.h".
_CODE = ("text/javascript", "application/javascript", "text/x-")


class _Unavailable(Exception):
    """The server gave no answer, or one that may be different later."""


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class _Answer:
    url: httpx2.URL
    status: int
    media_type: str = ""
    data: bytes = b""
    redirect: httpx2.URL | None = None
    rules: frozenset[str] = frozenset()
    """Those of its X-Robots-Tag headers that are meant for us."""


class Crawl:
    """One visit to a site's pages.

    Call `next` until it returns None. `known` are the pages that the last crawl found.
    """

    def __init__(self, address: str, known: Iterable[str] = ()) -> None:
        self._start = httpx2.URL(address).copy_with(fragment=None)
        path = PurePosixPath(self._start.path)
        self._folder = path.parent if path.suffix.lower() in _PAGE_SUFFIXES else path
        self._known = list(known)
        self._has_added_known = False
        self._first: _Answer | None = None
        self._robots = Protego.parse("")
        self._waiting: deque[httpx2.URL] = deque()
        self._seen: set[str] = set()
        self._contents: set[bytes] = set()
        self._texts: set[bytes] = set()
        self._next_request = 0.0
        self._bytes = self._failures = 0
        self.warning = ""

    @property
    def size(self) -> int:
        """How many addresses it has found so far."""
        return len(self._seen)

    @property
    def visited(self) -> int:
        return self.size - len(self._waiting)

    async def next(self) -> Read | None:
        if not self._seen and (first := await self._begin()):
            return first
        while self._waiting:
            if self._bytes > SITE_BYTES:
                self.warning = (
                    f"The crawl stopped at {SITE_BYTES // limits.MIB:,} MiB. Give a narrower address."
                )
                return None
            if read := await self._visit(self._waiting.popleft()):
                return read
        if self._first and len(self._texts) == 1 and len(self._known) > 1:
            await self._refuse_notice(self._first)
        return None

    async def _begin(self) -> Read | None:
        """Read robots.txt, the first page and the sitemaps. If either of the first two fails, it is down."""
        self._seen.add(str(self._start))
        try:
            robots = await self._site_file(self._start.join("/robots.txt"))
            self._robots = await asyncio.to_thread(Protego.parse, convert.decode(robots[: limits.MIB]))
            if not self._robots.can_fetch(str(self._start), _AGENT):
                raise SourceError("The site's robots.txt forbids crawling this address.")
            answer = await self._page(self._start)
            if answer.redirect:
                raise SourceError(
                    f"The address redirects to {answer.redirect.copy_with(query=None, userinfo=b'')}, "
                    "which the crawl may not follow. Give that address instead."
                )
            if answer.status != 200:
                raise SourceError(f"The site answered with HTTP {answer.status}.")
            self._first = answer
            first = await self._read(answer)
            await self._read_sitemaps()
        except _Unavailable as error:
            raise SourceError(f"The site cannot be reached. {error}") from None
        except _TooLarge:
            raise SourceError(too_large("").error) from None
        return first

    async def _refuse_notice(self, first: _Answer) -> None:
        """Raise if the site's only page also stands in for an earlier one, as it does during maintenance."""
        earlier = (url for url in map(httpx2.URL, self._known[::-1]) if url not in (self._start, first.url))
        if (url := next(filter(self._may_visit, earlier), None)) is None:
            return
        try:
            answer = await self._get(url)
        except _Unavailable as error:
            if self._has_added_known:  # Every earlier page was tried, and those that failed keep their text.
                return
            raise SourceError(f"The site stopped answering. {error}") from None
        except _TooLarge:
            return
        is_sent_back = answer.status in _MOVED_FOR_NOW and answer.redirect == first.url
        if is_sent_back or await asyncio.to_thread(_look_the_same, first, answer):
            raise SourceError("The site shows the same page at every address, so it seems to be down.")

    async def _visit(self, url: httpx2.URL) -> Read | None:
        try:
            answer = await self._page(url)
        except _TooLarge:
            return too_large(str(url))
        except _Unavailable as error:
            self._failures += 1
            if self._failures == _FAILURES_IN_A_ROW:
                raise SourceError(f"The site stopped answering. {error}") from None
            await self._add_known()
            return Read(str(url), error=str(error), is_temporary=True)
        self._failures = 0
        if answer.redirect or answer.status in (404, 410):
            return None
        if answer.status != 200:
            return Read(str(url), error=f"The site answered with HTTP {answer.status}.")
        return await self._read(answer)

    async def _read(self, answer: _Answer) -> Read | None:
        url = str(answer.url)
        content = hashlib.sha256(answer.data).digest()
        if content in self._contents or not _is_document(answer.url, answer.media_type):
            return None
        self._contents.add(content)
        is_page = answer.media_type.startswith(_HTML) and convert.is_small_markup(answer.data)
        rules = answer.rules
        if is_page:
            markup = convert.decode(answer.data, is_html=True)
            found = await asyncio.to_thread(webpage.directions, markup, url)
            rules |= _robot_rules(found.robots)
            if rules.isdisjoint(["nofollow", "none"]):
                await self._add(found.links)
        if not rules.isdisjoint(["noindex", "none"]):
            return None
        read = await asyncio.to_thread(read_file, url, answer.data, answer.media_type, url)
        if read.text:
            # One page at two addresses may differ in what no reader sees, such as a token.
            text = hashlib.sha256(f"{read.title}\0{read.text}".encode()).digest()
            if text in self._texts:
                return None
            self._texts.add(text)
        return None if is_page and read.error == NO_TEXT else read

    async def _add_known(self) -> None:
        """Visit the last crawl's pages too. What has just failed may have been the only way to them."""
        if not self._has_added_known:
            self._has_added_known = True
            await self._add(self._known)

    async def _add(self, addresses: Iterable[str]) -> None:
        # Checking a sitemap's 50,000 addresses takes seconds, which the shared event loop cannot spare.
        await asyncio.to_thread(self._enqueue, addresses)

    def _enqueue(self, addresses: Iterable[str]) -> None:
        for address in addresses:
            url = _parsed(address)
            if url is None or str(url) in self._seen or not self._may_visit(url):
                continue
            if (mimetypes.guess_type(url.path)[0] or "").startswith(_ASSETS):
                continue
            if len(self._seen) >= PAGES:
                self.warning = f"The crawl stopped at {PAGES:,} pages. Give a narrower address."
                return
            self._seen.add(str(url))
            self._waiting.append(url)

    def _is_on_site(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.netloc, url.userinfo) == (self._start.scheme, self._start.netloc, b"")

    def _may_visit(self, url: httpx2.URL) -> bool:
        # Servers differ on what they decode, so a path that could climb in any reading is refused.
        path = PurePosixPath(unquote(url.path).replace("\\", "/").replace(";", "/"))
        inside = self._is_on_site(url) and path.is_relative_to(self._folder) and ".." not in path.parts
        return inside and self._robots.can_fetch(str(url), _AGENT)

    async def _read_sitemaps(self) -> None:
        usual = [
            str(self._start.join(str(folder / "sitemap.xml")))
            for folder in (self._folder, PurePosixPath("/"))
        ]
        maps = list(dict.fromkeys([*self._robots.sitemaps, *usual]))
        for count, address in enumerate(maps):  # It grows while an index of sitemaps is read.
            url = _parsed(address)
            if count >= _SITEMAPS or url is None or not self._is_on_site(url):
                continue
            try:
                others, pages = await asyncio.to_thread(_sitemap, await self._site_file(url))
            except _Unavailable:
                await self._add_known()
                continue
            maps += [other for other in others[:_SITEMAPS] if other not in maps]
            await self._add(pages)

    async def _site_file(self, url: httpx2.URL) -> bytes:
        """robots.txt or a sitemap, which may lie above the address given. Empty if there is none."""
        try:
            for _ in range(_REDIRECTS):
                answer = await self._get(url, any_type=True)
                if not (answer.redirect and self._is_on_site(answer.redirect)):
                    return answer.data
                url = answer.redirect
        except _TooLarge:
            pass
        return b""

    async def _page(self, url: httpx2.URL) -> _Answer:
        """Follow redirects. One that leaves the crawl, or leads to a page found before, is returned."""
        trail = {str(url)}
        answer = await self._get(url)
        while (target := answer.redirect) and len(trail) <= _REDIRECTS:
            if str(target) in self._seen or not self._may_visit(target):
                break
            trail.add(str(target))
            self._seen.add(str(target))
            answer = await self._get(target)
        return answer

    async def _get(self, url: httpx2.URL, *, any_type: bool = False) -> _Answer:
        """Fetch an address at the crawl's pace. If the server says when to try again, try once more."""
        for is_last in (False, True):
            await asyncio.sleep(max(self._next_request - time.monotonic(), 0))
            pause = max(self._robots.crawl_delay(_AGENT) or 0, settings.CRAWL_PAUSE_SECONDS)
            self._next_request = time.monotonic() + min(pause, _LONGEST_WAIT_SECONDS)
            try:
                async with asyncio.timeout(_REQUEST_SECONDS), http.client().stream("GET", url) as response:
                    if not http.is_transient(response):
                        return await self._answer(url, response, any_type)
            except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
                raise _Unavailable(f"No answer came back ({type(error).__name__}).") from None
            wait = http.retry_after(response)
            if is_last or wait is None or wait > _LONGEST_WAIT_SECONDS:
                break
            self._next_request += wait
        raise _Unavailable(f"It answered with HTTP {response.status_code}.")

    async def _answer(self, url: httpx2.URL, response: httpx2.Response, any_type: bool) -> _Answer:
        if response.next_request:
            return _Answer(
                url, response.status_code, redirect=response.next_request.url.copy_with(fragment=None)
            )
        media_type = response.headers.get("content-type", "").lower()
        data = bytearray()
        if response.status_code == 200 and (any_type or _is_document(url, media_type)):
            async for chunk in response.aiter_bytes():
                data += chunk
                self._bytes += len(chunk)
                if len(data) > limits.FILE_BYTES:
                    raise _TooLarge
        rules = _robot_rules(response.headers.get_list("x-robots-tag"))
        return _Answer(url, response.status_code, media_type, bytes(data), rules=rules)


def _robot_rules(lines: Iterable[str]) -> frozenset[str]:
    """The rules in headers or `<meta>` tags. Those after "otherbot:" are for that crawler alone."""
    ours = set()
    for line in lines:
        crawler = _AGENT.lower()
        for part in line.lower().split(","):
            name, colon, rest = map(str.strip, part.partition(":"))
            if colon and _CRAWLER_NAME.fullmatch(name):
                crawler, name = name, rest
            if crawler == _AGENT.lower():
                ours.update(name.replace(";", " ").split())
    return frozenset(ours)


def _parsed(address: str) -> httpx2.URL | None:
    try:
        url = httpx2.URL(address).copy_with(fragment=None)
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if len(str(url)) <= _URL_CHARS else None


def _is_document(url: httpx2.URL, media_type: str) -> bool:
    """Code, data and feeds are text too, but they answer no questions."""
    if PurePosixPath(url.path).suffix.lower() in convert.SUFFIXES:
        return True
    if (mimetypes.guess_type(url.path)[0] or "").startswith(_CODE):
        return media_type.startswith(_HTML)
    return media_type.startswith((*_HTML, "text/markdown", "text/plain", "application/pdf"))


def _look_the_same(first: _Answer, other: _Answer) -> bool:
    """Whether they show the same words. Those with a digit may be the time, or the request's ID."""
    url = str(first.url)
    texts = (read_file(url, each.data, each.media_type, url).text for each in (first, other))
    ours, theirs = ([word for word in text.split() if not any(map(str.isdigit, word))] for text in texts)
    return bool(theirs) and ours == theirs


def _sitemap(data: bytes) -> tuple[list[str], list[str]]:
    """The further sitemaps that a sitemap lists, and the pages."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = zlib.decompressobj(wbits=31).decompress(data, convert.MARKUP_BYTES)
        except zlib.error:
            return [], []
    if data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"http"):  # The protocol's plain form.
        return [], data[: convert.MARKUP_BYTES].decode("utf-8-sig", "replace").split()
    xml = BeautifulSoup(data[: convert.MARKUP_BYTES], "xml")
    listed = [location.get_text().strip() for location in xml.find_all("loc")]
    return (listed, []) if xml.find("sitemapindex") else ([], listed)
