"""`astrabox learn` and `astrabox evaluate`."""

import io
import json
import os
import sys
from unittest.mock import Mock

import pytest
from django.core.management import CommandError, call_command

from astrabox.signals import preparing
from deployments.knowledge import folders
from deployments.models import Agent, KnowledgeBase
from tests.deployments.knowledge.support import SHOP
from tests.fakes.site import page


def run(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=io.StringIO())
    return output.getvalue()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs/help").mkdir(parents=True)
    for name, text in SHOP.items():
        (tmp_path / "docs/help" / name).write_text(text)
    return tmp_path / "docs"


@pytest.fixture
def learn(library):
    def learn(source, *options):
        report = json.loads(run("learn", source, "--agent", "nova", "--json", *options))
        library.base = f"/api/v1/knowledge-bases/{report['id']}"
        return report

    return learn


def test_a_folder_goes_to_the_starter_with_links(db, worker, folder):
    preparing.send(None)

    said = run("learn", folder, "--base-url", "https://example.com")

    base = KnowledgeBase.objects.get()
    assert said.startswith("Astra can now search docs. Documents: 3.")
    assert Agent.objects.get().knowledge == [base.pk]
    assert base.documents.first().url == "https://example.com/help/holidays.md"


def test_learning_again_takes_in_changes_and_keeps_uploads(library, learn, folder, embeddings):
    first = learn(folder)
    library.upload({"tea.md": "# Tea\n\nAt four."})
    library.worker.drain()
    (folder / "help/refunds.md").write_text("# Refunds\n\nNone.")
    (folder / "help/holidays.md").rename(folder / "closed.md")
    (folder / "help/shipping.md").unlink()

    second = learn(folder)

    assert (first["embedded"], second["embedded"], second["id"]) == (3, 1, first["id"])
    assert sorted(library.documents) == ["closed.md", "help/refunds.md", "tea.md"]
    assert library.answer("parcels") is None


def test_another_folder_of_the_same_name_gets_a_base_of_its_own(learn, folder):
    (folder / "help/docs").mkdir()
    (folder / "help/docs/tea.md").write_text("Tea")

    assert [learn(each)["name"] for each in (folder, folder / "help/docs")] == ["docs", "docs (2)"]


def test_failures_are_listed_and_other_files_passed_over(learn, folder):
    for name in ("old.doc", "logo.png", ".hidden.md", "../outside.md"):
        (folder / name).write_text("x")
    (folder / "link.md").symlink_to(folder / "../outside.md")

    report = learn(folder)

    assert report["document_count"] == 3
    assert [(each["document"], each["error"][:21]) for each in report["failures"]] == [
        ("link.md", "It is a link to a fil"),
        ("old.doc", "This kind of file is "),
    ]


def test_a_single_file_and_a_site_can_be_learnt(library, learn, folder, site):
    site.pages["/"] = page("Tea", "At four.")

    learn(folder / "help/refunds.md")
    learn(f"{site.url}/")

    assert [library.answer("refunds"), library.answer("tea")] == ["refunds.md", f"{site.url}/"]


def test_a_sync_and_a_refresh_read_the_folder_again(library, learn, folder, api):
    learn(folder)
    (folder / "tea.md").write_text("# Tea\n\nAt four.")
    library.sync()
    assert library.answer("tea") == "tea.md"

    (folder / "tea.md").unlink()
    api.patch(library.base, {"refresh_hours": 1})
    library.worker.later(3601)

    assert (library.answer("tea"), library.status["document_count"]) == (None, 3)


def test_an_upload_replaces_a_file_of_the_folder(library, learn, folder):
    learn(folder / "help")

    library.upload({"refunds.md": "# Refunds\n\nVouchers only."})
    library.worker.drain()

    assert library.answer("vouchers") == "refunds.md"


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_folder_that_has_moved_keeps_its_documents(library, learn, folder, is_linked):
    learn(folder)
    moved = folder.rename(folder.with_name("other"))
    (moved / "tea.md").write_text("# Tea\n\nAt four.")
    if is_linked:
        folder.symlink_to(moved)

    library.sync()

    assert (library.status["state"], library.status["document_count"]) == ("ready", 3)
    assert "cannot read the folder" in library.status["error"]


def test_a_server_finishes_what_a_stopped_command_began(library, learn, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(folders, "read", lambda *_: 1 / 0)
        patch.setattr("deployments.knowledge.learning.Learning._fail", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            learn(folder)

    library.worker.later(60)

    assert library.answer("refunds") == "help/refunds.md"


def test_ctrl_c_says_how_to_go_on(library, learn, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("deployments.knowledge.learning.Learning._learn", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(CommandError, match="run it again"):
            learn(folder)

    assert learn(folder)["document_count"] == 3


def test_an_empty_path_is_not_the_current_folder(learn, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(CommandError, match="Name a folder"):
        learn("")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_files_whose_names_are_not_utf_8_are_all_learnt(learn, folder):
    for name in ("请假", "请示"):
        (folder / os.fsdecode(f"{name}.md".encode("gbk"))).write_text(name)

    assert learn(folder)["document_count"] == 5


def test_a_missing_or_emptied_folder_deletes_nothing(library, learn, folder):
    learn(folder)
    for file in folder.glob("help/*"):
        file.unlink()

    with pytest.raises(CommandError, match="holds no Markdown"):
        learn(folder)
    with pytest.raises(CommandError, match="There is no file or folder"):
        learn(folder / "nowhere", "--name", "docs")
    with pytest.raises(CommandError, match=r"No Agent has the name or ID 'nobody'\. There are: nova"):
        run("learn", folder, "--agent", "nobody")

    assert library.status["document_count"] == 3


def test_evaluate_scores_hits_and_declines(learn, folder, tmp_path):
    learn(folder)
    questions = [
        {"question": "refunds?", "documents": ["help/refunds.md"]},
        {"question": "how long to arrive?", "history": ["parcels", "Yes."], "documents": ["help/refunds.md"]},
        {"question": "vacation?", "documents": ["help/holidays.md"]},
        {"question": "penguins?", "documents": []},
    ]
    file = tmp_path / "questions.jsonl"
    file.write_text("\r\n\r\n".join(map(json.dumps, questions)), encoding="utf-8-sig")

    report = json.loads(run("evaluate", "nova", file, "--json"))

    assert (report["hit@1"], report["hit@5"], report["declines_unanswerable"]) == (0.333, 0.667, 1)
    assert [miss["question"] for miss in report["misses"]] == ["how long to arrive?", "vacation?"]
    assert "4 questions, 1 unanswerable, by words alone" in run("evaluate", "nova", file)


def test_evaluate_names_a_bad_line(learn, folder, tmp_path):
    learn(folder)
    (tmp_path / "q.jsonl").write_text('{"question": "a", "documents": []}\n{"question": "b"}')

    with pytest.raises(CommandError, match=r"Line 2 of .*documents: Field required"):
        run("evaluate", "nova", tmp_path / "q.jsonl")
