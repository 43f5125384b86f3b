"""A site to learn, and the endpoint that embeds it. Each edition rewrites every page, and replaces one."""

from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from tests.chaos.party import Party

QUESTION = "lighthouse"
"""Each page has one passage with this word."""

_PAGES = 4
# With so many, the first three pages are a batch of embeddings, and the last is another.
_OTHER_SECTIONS = 11


def passages_of(edition):
    """What a search for `QUESTION` finds in a whole edition."""
    return [_passage(edition, page) for page in _pages_of(edition)]


def _pages_of(edition):
    return range(edition, edition + _PAGES)


def _passage(edition, page):
    return f"The {QUESTION} of page {page} in edition {edition}."


class Library(Party):
    """Holding it stops a sync at its last page, when the others are stored."""

    def __init__(self):
        super().__init__()
        self.edition = 0
        self.routes = [
            Route("/site/", self._first_page),
            Route("/site/{page:int}", self._later_page),
            Route("/v1/embeddings", self._embed, methods=["POST"]),
        ]

    async def _first_page(self, request):
        return self._page(self.edition)

    async def _later_page(self, request):
        page = request.path_params["page"]
        return self._page(page) if page in _pages_of(self.edition)[1:] else Response(status_code=404)

    def _page(self, page):
        menu = "".join(f'<a href="{each:05}">Next</a>' for each in _pages_of(self.edition)[1:])
        others = "".join(
            f"<h2>Part {part}</h2><p>More of page {page} in edition {self.edition}.</p>"
            for part in range(_OTHER_SECTIONS)
        )
        return HTMLResponse(f"<nav>{menu}</nav><h1>Page</h1><p>{_passage(self.edition, page)}</p>{others}")

    async def _embed(self, request):
        texts = (await request.json())["input"]
        if any(passages_of(self.edition)[-1] in text for text in texts):
            await self.refusal(request)
        vectors = ([1, 0] if QUESTION in text else [0, 1] for text in texts)
        return JSONResponse({"data": [{"embedding": vector} for vector in vectors]})
