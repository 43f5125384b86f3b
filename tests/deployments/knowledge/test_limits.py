"""What happens past the limits on uploads, crawls and files of questions."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from deployments.knowledge import convert, crawl, sources
from deployments.knowledge.evaluation import read_questions
from tests.deployments.knowledge.support import pdf
from tests.fakes.site import page


@pytest.mark.parametrize(("count", "cause"), [(3, "holds 2 documents at most"), (101, "may hold 100 files")])
def test_an_upload_of_too_many_files_stores_none(library, monkeypatch, count, cause):
    monkeypatch.setattr(sources, "DOCUMENTS", 2)
    library.add()
    files = [SimpleUploadedFile(f"{number}.md", b"Text.") for number in range(count)]

    refusal = library.api.post(f"{library.base}/documents", {"file": files}, format="multipart")

    assert cause in refusal.json()["message"]
    assert library.documents == {}


def test_a_document_past_a_limit_fails_alone(library, monkeypatch):
    monkeypatch.setattr(convert, "PDF_PAGES", 0)

    library.add({"a.pdf": pdf("Text."), "b.md": "a" * (convert.TEXT_CHARS + 1), "c.md": "Text."})

    assert {name: each["error"] for name, each in library.documents.items()} == {
        "a.pdf": "The PDF has more than 0 pages. Split it.",
        "b.md": "It has more than 2,000,000 characters of text. Split it.",
        "c.md": "",
    }


def test_a_crawl_past_its_bytes_keeps_what_it_has(library, site, monkeypatch):
    monkeypatch.setattr(crawl, "SITE_BYTES", 10)
    site.pages = {"/": page("Home", "Welcome.", "/next"), "/next": page("Next", "More.")}

    library.add(url=site.url)

    assert library.status["document_count"] == 1
    assert "The crawl stopped at" in library.status["error"]


def test_a_file_of_questions_that_is_too_large_is_not_read(tmp_path):
    with (tmp_path / "questions.jsonl").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)

    with pytest.raises(APIError, match="larger than 25 MiB"):
        read_questions(tmp_path / "questions.jsonl")
