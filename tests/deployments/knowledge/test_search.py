"""`agents/{id}/search`."""

import pytest
from django.conf import settings

from deployments.actions import save_role
from deployments.knowledge import index, shelves
from deployments.knowledge import search as searching
from deployments.models import Agent
from tests.deployments.knowledge.support import SHOP
from tests.fakes.server import wait_for


def test_a_result_has_its_document_title_link_and_text(library):
    library.add({"my refunds.md": SHOP["refunds.md"]}, base_url="https://example.com/help/")

    found = library.search("How do I get a refund?")

    assert found["answerable"]
    assert found["results"] == [
        {
            "document": "my refunds.md",
            "title": "Refunds",
            "url": "https://example.com/help/my%20refunds.md",
            "headings": ["Refunds"],
            "text": "Send it back within 30 days. Refunds take a week to arrive.",
            "score": 1,
        }
    ]


@pytest.mark.parametrize(
    "question", ["Do penguins migrate on Fridays?", "hello", "thanks!", '"NEAR( * OR \x00 ^', "zebra " * 9999]
)
def test_a_question_that_nothing_answers_is_declined(library, question):
    library.add(SHOP)

    assert library.answer(question) is None


def test_a_heading_of_common_words_is_found_whole(library):
    library.add({**SHOP, "about.md": "# Who are you?\n\nThe shop's assistant."})

    assert [library.answer("Hi, who are you"), library.answer("who is this?")] == ["about.md", None]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("my bot is ignoring me", "/why"),
        ("why isn't the bot answering in my group", "/why"),
        ("the bot doesn't reply to me", "/why"),
        ("does it work with local models", "Ollama"),
        ("what can you do?", "self-hosted service"),
        ("how much will this cost me", "budget"),
        ("how much is this going to cost me", "budget"),
        ("I am trying to uninstall it", "remove the checkout"),
        ("I lost my password", "changepassword"),
        ("How do I connect a webhook?", "channel:generic_json"),
        ("can it search the web", "MCP server"),
        ("the bot gave a wrong answer, how do I fix it", "/correct"),
        ("is my data sent anywhere", "no telemetry"),
        ("who won the world cup", None),
        ("how do I reverse a list in python", None),
    ],
)
def test_the_manual_answers_newcomers_by_words_alone(library, question, expected):
    library.set(knows_manual=True)

    found = library.search(question)

    assert found["answerable"] == bool(expected)
    assert not expected or expected in found["results"][0]["text"]


def test_a_teams_own_document_comes_before_the_manual(library):
    library.add({"it.md": "# Forgot your password?\n\nRing the help desk, which resets a password at once."})
    library.set(knows_manual=True)

    assert library.answer("I forgot my password") == "it.md"


def test_an_administrator_leans_it_either_way(library):
    library.add(SHOP)

    library.set(min_confidence=0.05)
    assert library.answer("Do penguins migrate on Fridays?") == "shipping.md"
    library.set(min_confidence=0.999)
    assert library.answer("When do parcels leave?") is None


def test_a_follow_up_uses_the_previous_question_and_a_new_subject_does_not(library):
    library.add(SHOP)
    follow_up = "how long do they take to arrive?"

    assert library.answer(follow_up, history=["Can I get a refund?", "Yes."]) == "refunds.md"
    assert library.answer(follow_up, history=["When do parcels leave?", "On Fridays."]) == "shipping.md"
    assert (
        library.answer("holidays?", history=["When do parcels leave for shipping on Fridays?", ""])
        == "holidays.md"
    )
    assert library.answer("nice weather", history=["Can I get a refund?", "Yes."]) is None


@pytest.mark.parametrize(
    ("question", "document"),
    [
        ("怎么开发票？", "zh.md"),
        ("返品はどうすればいいですか", "ja.md"),
        ("환불 기간", "ko.md"),
        ("ＣＡＦＥ wifi", "fr.md"),
        ("今天天气怎么样？", None),
        ("明日の天気はどうですか", None),
    ],
)
def test_other_scripts_and_spellings_are_found(library, question, document):
    library.add(
        {
            "zh.md": "# 发票\n\n请联系财务部门开具发票。",
            "ja.md": "# 返品について\n\n商品の返品は三十日以内にお願いします。",
            "ko.md": "# 환불\n\n환불 기간은 삼십 일입니다.",
            "fr.md": "# Café\n\nLe Wi-Fi est gratuit.",
        }
    )

    assert library.answer(question) == document


def test_c_and_its_namesakes_are_different_words(library):
    library.add({f"{name}.md": f"# The {name} client\n\nInstall it." for name in ("C", "C#", "C++")})

    assert [library.answer(f"{name} client?") for name in ("c", "c#", "c++")] == ["C.md", "C#.md", "C++.md"]


def test_an_agent_finds_only_its_own_bases_as_narrowed_by_the_role(library):
    shop = library.add(SHOP)
    staff = library.add({"pay.md": "# Salaries\n\nPaid monthly."}, name="staff")
    library.add({"keys.md": "# Vault\n\nThe vault code is 1234."}, name="other")
    library.set(knowledge=[shop, staff], notes="# Parking\n\nBehind the shop.")
    save_role(None, {"name": "public", "knowledge": [shop]}, actor=None)

    assert library.search("vault code")["results"] == []
    assert library.answer("salaries") == "pay.md"
    assert library.search("salaries", role="public")["results"] == []
    assert [library.answer(each, role="public") for each in ("refunds", "parking")] == ["refunds.md", "notes"]


def test_an_agent_without_knowledge_costs_no_statement(db, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert searching.search(Agent(), "anything") == searching.Found()


def test_one_long_document_does_not_fill_the_results(library):
    long = "".join(f"# Refunds {n}\n\nRefunds for order type {n}.\n\n" for n in range(30))
    library.add({"long.md": long, **SHOP})

    documents = [hit["document"] for hit in library.search("refunds")["results"]]

    assert len(documents) == 10
    assert "refunds.md" in documents[:3]


@pytest.mark.parametrize("likeness", [0, 2])
def test_meaning_finds_other_words_whatever_the_models_usual_cosine(library, embeddings, likeness):
    embeddings.likeness = likeness
    library.add(SHOP)

    assert library.answer("vacation?") == "holidays.md"
    assert library.answer("penguins?") is None
    assert len(library.search("penguins?")["results"]) == 3


def test_a_large_base_ranks_as_if_every_vector_were_read(library, embeddings, monkeypatch):
    pages = {**SHOP, **{f"{n}.md": f"# Shelf{n}\n\nIt holds item{n}." for n in range(30)}}
    questions = ("vacation?", "item7", "When do parcels arrive?")

    def best_of_each():
        return [(found["confidence"], found["results"][0]) for found in map(library.search, questions)]

    library.add(pages)
    exact = best_of_each()
    monkeypatch.setattr(index, "_READ_WHOLE", 10)
    monkeypatch.setattr(index, "_SHORTLIST", 5)
    monkeypatch.setattr(shelves, "_indexes", {})

    assert best_of_each() == exact


@pytest.mark.parametrize("fault", [{"status": 500}, {"body": {"data": "?"}}, {"dimensions": 8}])
def test_words_alone_answer_while_the_endpoint_fails(library, embeddings, fault):
    library.add(SHOP)
    vars(embeddings).update(fault)

    found = library.search("refunds")

    assert (found["answerable"], found["by_meaning"]) == (True, False)


def test_notes_are_searched_by_meaning_and_only_an_edited_section_is_embedded_again(library, embeddings):
    library.set(notes="\n\n".join(SHOP.values()))
    assert library.search("vacation?")["results"][0]["title"] == "Holidays"
    embeddings.texts.clear()

    library.set(notes="\n\n".join(SHOP.values()).replace("August", "July"))

    assert library.search("vacation?")["results"][0]["text"] == "Holidays: closed in July."
    assert embeddings.texts == ["Holidays\nHolidays: closed in July.", "vacation?"]


def test_long_notes_are_searched_by_words_until_they_are_embedded(library, embeddings):
    library.add({"holidays.md": SHOP["holidays.md"]})
    library.set(notes="".join(f"# Shelf{n}\n\nIt holds item{n}.\n\n" for n in range(40)))

    assert library.answer("vacation?") == "holidays.md"
    assert library.answer("item7") == "notes"
    wait_for(lambda: library.search("item7")["by_meaning"], "the notes' vectors")
    assert (settings.HOME / "vectors" / f"notes-{Agent.objects.get().pk}.npz").exists()
