"""The console's pages for knowledge, without scripts."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from deployments.models import Agent, KnowledgeBase, Role
from tests.console.forms import HOSTILE, Console, errors, member_of, page_of
from tests.deployments.knowledge.support import SHOP
from tests.factories import AgentFactory

LIST = "/admin/deployments/knowledgebase/"
ADD = f"{LIST}add/"


def uploads(files):
    return [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]


@pytest.fixture
def console(admin):
    return Console(admin)


@pytest.fixture
def base(console, worker):
    AgentFactory(name="nova")
    files = {**SHOP, "scan.pdf": "not a PDF", "odd.md": f"# Odd `{HOSTILE}`\n\nOddities {HOSTILE}"}
    console.save(ADD, name="shop", uploads=uploads(files), base_url="https://wiki.example")
    worker.drain()
    return KnowledgeBase.objects.get()


def test_uploads_are_learnt_given_to_the_agent_and_listed_with_failures_first(console, base):
    page = console.get(page_of(base))

    first = page.context["documents"][0]
    assert (Agent.objects.get().knowledge, base.document_count) == ([base.pk], 4)
    assert first.name == "scan.pdf"
    assert "Not read" in page.text
    assert console.get(LIST).context["cl"].result_list[0].failures == 1


def test_the_search_box_shows_passages_and_confidence_as_text(console, base):
    found = console.get(page_of(base), {"q": "How long do refunds take?"}).text
    odd = console.get(page_of(base), {"q": f"oddities {HOSTILE}\0"}).text

    assert all(each in found for each in ("Answerable", "confidence 0.", "Send it back"))
    assert "Oddities" in odd
    assert "<img src=x" not in odd


def test_documents_are_added_and_removed_after_a_confirmation(console, base, worker):
    remove = f"{page_of(base, 'remove')}?document=refunds.md"
    console.save(page_of(base), uploads=uploads({"parking.md": "# Parking\n\nBehind the shop."}))
    assert "Remove it" in console.get(remove).text
    assert base.documents.filter(current=True, name="refunds.md").exists()

    console.post(remove)
    worker.drain()

    names = set(base.documents.filter(live=True).values_list("name", flat=True))
    assert names & {"parking.md", "refunds.md"} == {"parking.md"}


def test_a_base_holds_files_or_a_site(console):
    both = console.post(ADD, {"name": "both", "url": "http://127.0.0.1:9/", "uploads": uploads(SHOP)})
    bad = console.post(ADD, {"name": "bad", "url": "docs"})

    assert "files or a site" in errors(both)["url"]
    assert "Choose the files again" in errors(both)["uploads"]
    assert list(errors(bad)) == ["url"]
    assert not KnowledgeBase.objects.exists()


def test_a_viewer_may_search_and_change_nothing(base):
    viewer = Console(member_of("Viewers"))

    assert "Send it back" in viewer.get(page_of(base), {"q": "refunds"}).text
    for url in (page_of(base), page_of(base, "sync"), f"{page_of(base, 'remove')}?document=refunds.md"):
        assert viewer.post(url).status_code == 403


def test_an_agent_and_a_role_choose_their_bases(console, base):
    agent, role = Agent.objects.get(), Role.objects.create(name="guest")
    console.save(page_of(agent), knowledge=None, min_confidence="0.7")
    chosen = []
    for changes in (
        {"bases": [base.pk]},
        {"instructions": "Hi"},
        {"bases": None},
        {"narrows_knowledge": None},
    ):
        console.save(page_of(role), **changes)
        chosen.append(Role.objects.get(pk=role.pk).knowledge)

    assert Agent.objects.values_list("knowledge", "min_confidence").get() == ([], 0.7)
    assert chosen == [[base.pk], [base.pk], [], None]


def test_a_messages_page_shows_what_was_found_and_what_was_cited(console, base, make_bot, model):
    model.script.append("A week [1].")
    message = make_bot({"knowledge": [base.pk]}).send("How long do refunds take?")

    found, _, cited = console.get(f"/admin/messages/{message.pk}/").text.partition("Cited:")

    assert "Parcels leave on Fridays" in found
    assert "https://wiki.example/refunds.md" in cited
    assert "shipping.md" not in cited
