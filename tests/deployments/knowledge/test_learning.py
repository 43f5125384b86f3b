"""Knowledge bases through the API: uploads, versions, failures and permissions."""

import pytest
from django.contrib.auth.models import Group

from astrabox.signals import preparing
from deployments.actions import save_role
from deployments.knowledge import learning
from deployments.models import Document, KnowledgeBase, Passage, Role
from deployments.users.permissions import make_groups
from tests.deployments.knowledge.support import SHOP, docx, pdf
from tests.factories import UserFactory


@pytest.mark.store
def test_an_unreadable_file_is_listed_with_its_cause_and_the_others_go_on(library):
    library.add(
        {
            "broken.pdf": b"%PDF-",
            "scan.pdf": pdf(),
            "pay.pdf": pdf("Salaries are paid monthly."),
            "leave.docx": docx(("Heading1", "Leave"), ("Normal", "Five days carry over.")),
        }
    )

    documents = library.documents
    assert (library.status["state"], library.status["document_count"]) == ("ready", 2)
    assert [row["state"] for row in documents.values()] == ["failed", "failed", "ready", "ready"]
    assert "damaged" in documents["broken.pdf"]["error"]
    assert "no text" in documents["scan.pdf"]["error"]
    assert [library.answer("salaries"), library.answer("leave")] == ["pay.pdf", "leave.docx"]


def test_an_unreadable_upload_does_not_replace_a_readable_one(library):
    library.add({"pay.pdf": pdf("Salaries are paid monthly.")})

    assert library.upload({"pay.pdf": b"cut"})[0]["state"] == "failed"
    library.worker.drain()

    assert library.answer("salaries") == "pay.pdf"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("help/tea.md", "# Tea\n\nAt four."),
        ("tea.pdf", "Tea\n===\nAt four."),
        ("a.html", "<h1>Tea</h1>At four."),
    ],
)
def test_text_can_be_posted_as_json(library, api, name, text):
    library.add()

    api.post(f"{library.base}/documents", {"name": name, "text": text})
    library.worker.drain()

    assert (library.answer("tea"), library.search("tea")["results"][0]["text"]) == (name, "At four.")


def test_the_first_document_of_posted_yaml_is_no_front_matter(library, api):
    library.add()

    api.post(f"{library.base}/documents", {"name": "menu.yaml", "text": "---\ntea: four\n\n---\nrum: no"})
    library.worker.drain()

    assert "tea: four" in library.search("tea")["results"][0]["text"]


@pytest.mark.store
def test_only_a_changed_passage_is_embedded_and_the_old_version_serves_until_then(library, embeddings):
    both = SHOP["refunds.md"] + "\n\n# Vouchers\n\nVouchers last a year."
    library.add({**SHOP, "refunds.md": both})
    library.upload({**SHOP, "refunds.md": both.replace("a year", "a month")})
    assert library.search("vouchers")["results"][0]["text"] == "Vouchers last a year."
    embeddings.texts.clear()

    library.worker.drain()

    assert embeddings.texts == ["Refunds > Vouchers\nVouchers last a month."]
    assert library.search("vouchers")["results"][0]["text"] == "Vouchers last a month."
    assert (Document.objects.count(), Passage.objects.count()) == (3, 4)


@pytest.mark.store
def test_a_deleted_document_is_no_longer_found(library, api):
    library.add(SHOP)

    assert api.delete(f"{library.base}/documents/{library.documents['refunds.md']['id']}").status_code == 204
    library.worker.drain()

    assert (library.search("refunds")["results"], library.status["document_count"]) == ([], 2)


@pytest.mark.store
def test_what_is_uploaded_during_learning_is_learnt_too(library):
    library.add()
    library.upload(SHOP)
    base, late = KnowledgeBase.objects.get(), [{"tea.md": "# Tea\n\nAt four."}]
    base.claim()

    learning.Learning(base, lambda *_: late and library.upload(late.pop())).run()

    assert (library.answer("tea"), library.status["state"]) == ("tea.md", "ready")


@pytest.mark.store
def test_a_worker_that_lost_its_lease_writes_nothing(library):
    library.add()
    library.upload(SHOP)
    frozen = KnowledgeBase.objects.get()
    frozen.claim()
    library.worker.later(60)
    finished = library.status

    with pytest.raises(learning.LeaseLost):
        learning.Learning(frozen).run()

    assert (finished["document_count"], library.status) == (3, finished)


def test_a_failing_endpoint_keeps_the_old_version_and_is_tried_again(library, embeddings):
    library.add(SHOP)
    embeddings.status = 503
    library.upload({"lunch.md": "# Lunch\n\nAt one.", "refunds.md": "# Refunds\n\nNone."})
    library.worker.drain()
    assert (library.status["state"], library.answer("lunch")) == ("failed", None)
    assert "HTTP 503" in library.status["error"]
    assert "30 days" in library.search("refunds")["results"][0]["text"]

    embeddings.status = 200
    library.worker.later(10)

    assert (library.status["state"], library.status["error"], library.answer("lunch")) == (
        "ready",
        "",
        "lunch.md",
    )


def test_without_its_model_a_new_base_is_searched_by_words_and_says_why(library, embeddings, settings):
    right, settings.EMBEDDING_API_KEY = settings.EMBEDDING_API_KEY, "a-wrong-key"
    library.add(SHOP)
    assert (library.status["state"], library.answer("refunds")) == ("ready", "refunds.md")
    assert "HTTP 401" in library.status["error"]

    settings.EMBEDDING_API_KEY = right
    library.sync()

    assert (library.status["error"], library.answer("vacation")) == ("", "holidays.md")


def test_a_base_that_an_older_version_learnt_by_words_needs_no_model_either(library, embeddings, monkeypatch):
    embeddings.status = 401
    with monkeypatch.context() as older:
        older.setattr("deployments.knowledge.embedding._FORMAT", 0)
        library.add(SHOP)

    library.sync()

    assert (library.status["state"], library.answer("refunds")) == ("ready", "refunds.md")


def test_a_model_folder_without_a_model_is_named(library, settings, tmp_path):
    settings.EMBEDDING_MODEL_NAME = str(tmp_path)

    library.add(SHOP)

    assert f"The folder {tmp_path} needs a tokenizer.json" in library.status["error"]


@pytest.mark.store
def test_another_model_embeds_everything_again_after_a_start(library, embeddings, settings):
    library.add(SHOP)
    settings.EMBEDDING_MODEL_NAME, embeddings.dimensions = "other", 64
    embeddings.texts.clear()
    assert (library.answer("refunds"), library.answer("vacation")) == ("refunds.md", None)

    preparing.send(None)
    library.worker.later(1)

    assert len(embeddings.texts) == Passage.objects.count() == 3
    assert library.answer("vacation") == "holidays.md"


def test_too_many_passages_are_refused(library, monkeypatch):
    monkeypatch.setattr(learning, "PASSAGES", 2)

    library.add(SHOP)

    assert (library.status["state"], library.status["document_count"]) == ("failed", 0)
    assert "more than 2 passages" in library.status["error"]


@pytest.mark.store
def test_deleting_a_base_takes_it_from_agents_and_roles(library, api):
    save_role(None, {"name": "public", "knowledge": [library.add(SHOP)]}, actor=None)

    assert api.delete(library.base).status_code == 204

    assert (api.get(library.agent).json()["knowledge"], Role.objects.get().knowledge) == ([], [])
    assert not Passage.objects.exists()


@pytest.mark.store
@pytest.mark.parametrize(
    ("fields", "blamed"),
    [
        ({"url": "/etc"}, "url"),
        ({"url": "file:///etc"}, "url"),
        ({"kind": "site"}, "url"),
        ({"url": "http://ann:secret@127.0.0.1/"}, "url"),
        ({"kind": "files", "url": "http://127.0.0.1/"}, "url"),
        ({"folder": "/etc"}, "folder"),
        ({"base_url": "javascript:alert(1)"}, "base_url"),
        ({"refresh_hours": -1}, "refresh_hours"),
        ({"refresh_hours": "NaN"}, "refresh_hours"),
    ],
)
def test_a_bad_base_is_refused(api, fields, blamed):
    response = api.post("/api/v1/knowledge-bases", {"name": "x", **fields})

    assert (response.status_code, list(response.json()["fields"])) == (400, [blamed])


def test_an_agent_cannot_be_given_a_base_that_does_not_exist(library, api):
    assert (
        "no knowledge base with the ID 99" in api.patch(library.agent, {"knowledge": [99]}).json()["message"]
    )


@pytest.mark.parametrize(("group", "uploads"), [("Viewers", 403), ("Operators", 201)])
def test_viewers_search_operators_upload_and_neither_gives_an_address(library, api_for, site, group, uploads):
    library.add(SHOP)
    make_groups()
    user = UserFactory()
    user.groups.add(Group.objects.get(name=group))
    api = api_for(user)

    assert api.post(f"{library.agent}/search", {"question": "refunds"}).status_code == 200
    assert api.get(f"{library.base}/documents").status_code == 200
    assert api.post(f"{library.base}/documents", {"name": "a.md", "text": "A"}).status_code == uploads
    assert api.post("/api/v1/knowledge-bases", {"name": "x", "url": site.url}).status_code == 403


@pytest.mark.parametrize(
    "text",
    [
        "Q: Parking?\nA: In the basement.\n---\nQ: Tea?\nA: At four.\n---\nAsk us for more.",
        "Parking is in the basement.\n---\nTea is at four.\n---\nAsk us for more.",
        "# Office\n\n## Tea\n\nAt four.\n\n## Parking is in the basement",
    ],
)
def test_text_that_markdown_takes_for_a_heading_is_not_lost(library, text):
    library.add({"office.txt": text})

    assert "basement" in library.search("basement parking")["results"][0]["text"]


def test_front_matter_and_comments_are_not_passages(library):
    text = "The printer is upstairs.\n\n```html\n<!-- example -->\n```"
    library.add(
        {"a.md": f'+++\ntitle = "Printers"\n+++\n<!--\nLicence\n\n-->\n\n# Where\n\n<!-- TODO -->\n{text}'}
    )

    assert [(each["title"], each["text"]) for each in library.search("printers")["results"]] == [
        ("Printers", text)
    ]
