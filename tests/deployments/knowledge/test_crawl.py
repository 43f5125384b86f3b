"""Learning a site."""

import gzip

import pytest
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from deployments.knowledge import crawl
from tests.deployments.knowledge.support import pdf
from tests.fakes.site import FakeSite, page


@pytest.fixture
def docs(site):
    site.pages = {
        "/docs/": page("Welcome", "Start here.", "refunds#top", "index.html"),
        "/docs/refunds": page("Refunds", "Within 30 days.", "deep/vouchers", "/docs/"),
        "/docs/deep/vouchers": page("Vouchers", "They last a year."),
    }
    site.pages["/docs/index.html"] = site.pages["/docs/"]
    return site


def paths(library, site):
    return sorted(name.removeprefix(site.url) for name in library.documents)


def test_pages_are_learnt_once_each_without_their_navigation(library, docs):
    library.add(url=f"{docs.url}/docs/")

    best = library.search("refunds")["results"][0]
    assert paths(library, docs) == ["/docs/", "/docs/deep/vouchers", "/docs/refunds"]
    assert (best["document"], best["url"]) == (f"{docs.url}/docs/refunds",) * 2
    assert (best["title"], best["text"], library.status["kind"]) == ("Refunds", "Within 30 days.", "site")
    assert library.search("menu copyright")["results"] == []


def test_it_requests_nothing_outside_the_address(library, site):
    with FakeSite() as other:
        escapes = [
            "/private",
            "/docs-old/a",
            "../private",
            "%2e%2e/private",
            "%252e%252e/private",
            "..%5cprivate",
        ]
        site.pages = {
            "/docs": RedirectResponse("/docs/"),
            "/docs/": page(
                "Home", "Hi.", *escapes, f"{other.url}/docs/", "up", "away", "loop", "http://[", "a.png"
            ),
            "/docs/up": RedirectResponse("/private"),
            "/docs/away": RedirectResponse(f"{other.url}/docs/"),
            "/docs/loop": RedirectResponse("/docs/loop"),
            "/robots.txt": PlainTextResponse(f"Sitemap: {other.url}/sitemap.xml"),
        }

        library.add(url=f"{site.url}/docs")

    pages = [path for path in site.requests if not path.endswith((".txt", ".xml"))]
    assert (pages, other.requests) == (["/docs", "/docs/", "/docs/up", "/docs/away", "/docs/loop"], [])
    assert paths(library, site) == ["/docs/"]


def test_robots_txt_and_sitemaps_are_honoured(library, docs):
    listed = "".join(
        f"<url><loc>{docs.url}{path}</loc></url>" for path in ("/docs/a.pdf", "/docs/no", "/blog")
    )
    docs.pages |= {
        "/robots.txt": PlainTextResponse(f"User-agent: *\nDisallow: /*/deep/\nSitemap: {docs.url}/all.xml"),
        "/all.xml": Response(
            f"<sitemapindex><sitemap><loc>{docs.url}/1.xml.gz</loc></sitemap></sitemapindex>"
        ),
        "/1.xml.gz": Response(gzip.compress(f"<urlset>{listed}</urlset>".encode())),
        "/docs/a.pdf": Response(pdf("Unlinked."), media_type="application/pdf"),
        "/docs/no": HTMLResponse('<meta name="ROBOTS" content="noindex"><p>Draft'),
    }

    library.add(url=f"{docs.url}/docs/index.html")

    assert paths(library, docs) == ["/docs/a.pdf", "/docs/index.html", "/docs/refunds"]
    assert not {"/docs/deep/vouchers", "/blog"} & set(docs.requests)


@pytest.mark.parametrize(
    ("header", "meta", "learnt"),
    [
        ("NoIndex", "", ["linked"]),
        ("noarchive, nofollow", "", ["a.txt", "page"]),
        ("otherbot: noarchive, AstraBox: none", "", []),
        ("unavailable_after: 25 Jun 2090 15:00:00 PST, noindex", "", ["linked"]),
        ("otherbot: noindex, nofollow", "max-image-preview: none", ["a.txt", "linked", "page"]),
        ("all", "none", ["a.txt"]),
    ],
)
def test_it_obeys_the_robots_rules_that_are_meant_for_it(library, site, header, meta, learnt):
    headers = {"X-Robots-Tag": header}
    site.pages = {
        "/": page("Home", "Hi.", "page", "a.txt"),
        "/page": HTMLResponse(
            f'<meta name="robots" content="{meta}">See <a href="linked">it</a>', 200, headers
        ),
        "/a.txt": PlainTextResponse("Plain.", headers=headers),
        "/linked": page("Linked", "Text."),
    }

    library.add(url=site.url)

    assert [path.lstrip("/") for path in paths(library, site)] == ["", *learnt]


def test_a_robots_tag_with_no_content_forbids_nothing(library, site):
    site.pages = {
        "/": HTMLResponse('<meta name="robots" value="all">See <a href="linked">it</a>'),
        "/linked": page("Linked", "Text."),
    }

    library.add(url=site.url)

    assert paths(library, site) == ["", "/linked"]


def test_a_refresh_embeds_what_changed_and_drops_what_is_gone(library, docs, embeddings):
    library.add(url=f"{docs.url}/docs/", refresh_hours=2)
    docs.pages["/docs/refunds"] = page("Refunds", "Within 60 days.", "deep/vouchers")
    del docs.pages["/docs/deep/vouchers"]
    embeddings.texts.clear()

    library.worker.later(3600)
    assert embeddings.texts == []
    library.worker.later(3601)

    assert embeddings.texts == ["Refunds\nWithin 60 days."]
    assert paths(library, docs) == ["/docs/", "/docs/refunds"]


@pytest.mark.parametrize(
    ("path", "response", "cause"),
    [
        ("/robots.txt", Response(status_code=503), "cannot be reached. It answered with HTTP 503"),
        ("/robots.txt", PlainTextResponse("User-agent: AstraBox\nDisallow: /"), "robots.txt forbids"),
        ("/docs/", Response(status_code=404), "HTTP 404"),
        ("/docs/", RedirectResponse("/login?token=1"), "/login, which the crawl may not follow"),
        ("/docs/", HTMLResponse("<div id=app></div>"), "JavaScript"),
    ],
)
def test_a_site_that_is_down_deletes_nothing(library, docs, path, response, cause):
    library.add(url=f"{docs.url}/docs/")
    docs.pages[path] = response

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("failed", 3)
    assert cause in library.status["error"]
    assert library.answer("vouchers")


def test_a_page_that_fails_keeps_its_text_and_the_pages_behind_it(library, docs):
    library.add(url=f"{docs.url}/docs/")
    docs.pages["/docs/refunds"] = Response(status_code=500)

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("ready", 3)
    assert "1 of the documents could not be read" in library.status["error"]


def test_a_site_that_returns_is_learnt_without_being_asked(library, docs):
    docs.is_down = True
    library.add(url=f"{docs.url}/docs/")
    docs.is_down = False

    library.worker.later(10)

    assert (library.status["state"], library.status["document_count"]) == ("ready", 3)


def test_it_waits_when_told_to(library, docs):
    docs.pages["/docs/refunds"] = [
        Response(status_code=429, headers={"retry-after": "0"}),
        page("Refunds", "Yes."),
    ]

    library.add(url=f"{docs.url}/docs/")

    assert library.answer("refunds")


def test_it_stops_at_the_page_limit_and_says_so(library, site, monkeypatch):
    monkeypatch.setattr(crawl, "PAGES", 4)
    site.pages = {f"/{n or ''}": page(f"Day {n}", "Nothing on.", f"/{n + 1}") for n in range(50)}

    library.add(url=site.url)

    assert library.status["document_count"] == 4
    assert "stopped at 4 pages" in library.status["error"]


@pytest.mark.parametrize("elsewhere", [page("Maintenance", "Back soon."), RedirectResponse("/docs/")])
def test_a_notice_at_every_address_deletes_nothing(library, docs, elsewhere):
    library.add(url=f"{docs.url}/docs/")
    docs.pages = dict.fromkeys(docs.pages, elsewhere) | {"/docs/": page("Maintenance", "Back soon.")}

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("failed", 3)
    assert "same page at every address" in library.status["error"]


@pytest.mark.parametrize(
    "notice", ["<!-- Request {0} -->", "<p>Request {0}", '<a href="/docs/status">Status</a><!-- {0} -->']
)
def test_a_notice_may_have_a_link_or_differ_at_each_request(library, docs, notice):
    library.add(url=f"{docs.url}/docs/")
    docs.pages = {
        path: HTMLResponse("<h1>Back soon</h1>" + notice.format(number))
        for number, path in enumerate([*docs.pages, "/docs/status"])
    }

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("failed", 3)


def test_a_notice_deletes_nothing_though_the_sitemap_is_still_served(library, docs):
    library.add(url=f"{docs.url}/docs/")
    sitemap = PlainTextResponse("\n".join(docs.url + path for path in docs.pages))
    docs.pages = dict.fromkeys(docs.pages, page("Maintenance", "Back soon.")) | {"/sitemap.xml": sitemap}

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("failed", 3)


def test_a_page_is_told_by_what_it_shows_and_not_by_its_address(library, site):
    site.pages = {
        "/": page("Home", "Hi.", "next.js", "code.js", "a", "a?utm_source=menu"),
        "/next.js": page("Next.js", "Supported."),
        "/code.js": PlainTextResponse("let a = 1"),
        "/a": [page("A", f"Text.<!-- Token {number} -->") for number in range(2)],
        "/sitemap.xml": PlainTextResponse(f"{site.url}/listed\r\n"),
        "/listed": page("Listed", "In a plain sitemap."),
    }

    library.add(url=site.url)

    assert paths(library, site) == ["", "/a", "/listed", "/next.js"]


def test_a_site_may_shrink_to_one_page(library, docs):
    library.add(url=f"{docs.url}/docs/")
    docs.pages = {"/docs/": page("Welcome", "That is all.")}

    library.sync()

    assert (library.status["state"], paths(library, docs)) == ("ready", ["/docs/"])


@pytest.mark.parametrize("status", [200, 404])
def test_a_site_may_shrink_though_all_its_pages_have_one_title(library, docs, status):
    library.add(url=f"{docs.url}/docs/")
    docs.pages = dict.fromkeys(docs.pages, HTMLResponse("<h1>Acme</h1><p>This has moved.", status))
    docs.pages["/docs/"] = page("Acme", "That is all.")

    library.sync()

    assert (library.status["state"], paths(library, docs)) == ("ready", ["/docs/"])


def test_one_failing_page_of_two_keeps_its_text_and_stops_nothing(library, site):
    site.pages = {"/": page("Home", "Hi.", "a"), "/a": page("A", "Text.")}
    library.add(url=f"{site.url}/")
    site.pages["/a"] = Response(status_code=500)

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("ready", 2)


@pytest.mark.parametrize("notice", ['<img src="soon.png">', '<meta name="robots" content="noindex"><p>Soon'])
def test_a_notice_with_nothing_to_learn_deletes_nothing(library, docs, notice):
    library.add(url=f"{docs.url}/docs/")
    docs.pages = dict.fromkeys(docs.pages, HTMLResponse(notice))

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("failed", 3)


def test_a_sitemap_that_fails_stops_nothing_and_loses_nothing(library, docs):
    docs.pages["/docs/unlinked"] = page("Tea", "At four.")
    docs.pages["/sitemap.xml"] = Response(f"<urlset><url><loc>{docs.url}/docs/unlinked</loc></url></urlset>")
    library.add(url=f"{docs.url}/docs/")
    docs.pages["/sitemap.xml"] = Response(status_code=500)

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("ready", 4)
