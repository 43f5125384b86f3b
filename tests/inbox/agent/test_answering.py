"""Answering from knowledge, from the question to the reply and its citations."""

import threading

import pytest

from deployments.models import Role
from inbox.agent import knowledge
from inbox.agent.runtimes.faq import NO_MATCH
from inbox.models import Turn
from tests.deployments.knowledge.support import SHOP, Library
from tests.fakes.model import call
from tests.inbox.agent.test_http_runtime import _agent_server, agent, answer  # noqa: F401  (fixtures)
from tests.inbox.support import output

WIKI = "https://wiki.example"
REFUNDS = {"document": "refunds.md", "title": "Refunds", "url": f"{WIKI}/refunds.md"}
QUESTION = "How long do refunds take?"


@pytest.fixture
def shop(api, worker):
    return Library(api, worker).add(SHOP, base_url=WIKI)


@pytest.fixture
def bot(make_bot, shop):
    return make_bot({"knowledge": [shop]})


def test_the_reply_links_and_serves_only_what_it_cited(bot, model, api):
    model.script.append("A week [1]. See rows[1] [8].")

    message = bot.send(QUESTION)

    (request,) = model.requests
    assert request.last.startswith("[Passages from your documents]\n[1] Refunds\n  Send it back")
    assert "[2] Shipping" in request.last
    assert "30 days" not in request.system
    assert bot.replies == [f"A week [[1]]({WIKI}/refunds.md). See rows[1]."]
    assert bot.received[0]["citations"] == [REFUNDS]
    assert api.get(f"{bot.url}/messages/{message.pk}").json()["citations"] == [REFUNDS]


def test_a_streaming_reply_has_its_links(bot, api, mid_turn):
    during = []
    mid_turn(lambda: during.extend(output(api, bot)), f"Soon [1]. {'And so on. ' * 200}")

    bot.send(QUESTION)

    assert during[-1]["type"] == "progress"
    assert during[-1]["text"].startswith(f"Soon [[1]]({WIKI}/refunds.md). And so on.")


def test_numbers_go_on_through_a_search_and_outlast_a_question(bot, model):
    ask = call("ask_user", questions=[{"title": "Which year?"}])
    model.script.extend([call("search_notes", query="holidays in August"), ask, "August [3]."])

    bot.send(QUESTION)
    bot.send("This one")

    assert "[3] Holidays" in model.requests[1].last
    assert bot.replies[-1] == f"August [[3]]({WIKI}/holidays.md)."
    assert [len(body["citations"]) for body in bot.received] == [0, 1]


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        ("NO_ANSWER I do not know.", "I do not know."),
        ("NO_ANSWER", "I could not find an answer to that in my documents."),
    ],
)
def test_a_model_is_told_that_there_is_no_answer_and_can_say_so(bot, model, written, posted):
    model.script.append(written)

    message = bot.send("Do penguins migrate south on Fridays?")

    assert model.requests[0].last.startswith("[Your documents probably do not answer this")
    assert (bot.replies, message.turn.no_answer) == ([posted], True)


def test_having_no_answer_is_silence_when_nobody_asked(make_bot, shop, model):
    bot = make_bot({"knowledge": [shop]}, attention_policy="digest", digest_size=1)
    model.script.append("NO_ANSWER I do not know.")

    message = bot.send("lunch anyone?", room="ops")

    assert (message.outcome, message.turn.no_answer, bot.replies) == ("silent", True, [])


def test_later_prompts_begin_alike_and_hold_no_old_passages_or_numbers(bot, model):
    model.script.extend(["A week [1].", "Fridays [1].", "August."])

    for question in (QUESTION, "When do parcels leave?", "And holidays?"):
        bot.send(question)

    _, second, third = (request["messages"] for request in model.requests)
    assert third[: len(second) - 1] == second[:-1]
    assert [each["content"].splitlines()[-1] for each in second[1:3]] == [QUESTION, "A week."]


def test_a_passage_that_did_not_fit_the_window_cannot_be_cited(make_bot, model, api):
    notes = "".join(f"# Refunds {n}\n\n{'Refunds take a week. ' * 150}\n\n" for n in range(5))
    small = {"name": "small", "model_name": "fake", "base_url": model.base_url, "context_window": 8000}
    bot = make_bot({"notes": notes, "model": api.post("/api/v1/models", small).json()["id"]})
    model.script.append("A week [1][5].")

    bot.send(QUESTION)

    assert "[2]" not in model.requests[0].last
    assert bot.replies[0].startswith("A week [1].\n\n[1] Refunds")


def test_a_role_narrows_the_passages_and_can_withhold_the_notes(make_bot, shop, model):
    Role.objects.update_or_create(name="default", defaults={"tools": [], "knowledge": []})
    bot = make_bot({"knowledge": [shop], "notes": "# Refunds\n\nRefunds take a year."})

    bot.send(QUESTION)

    assert model.requests[0].last == QUESTION


def test_an_agent_without_knowledge_is_told_nothing_and_keeps_its_brackets(make_bot, model):
    bot = make_bot()
    model.script.append("NO_ANSWER [1]")

    bot.send("hi")

    assert "passage" not in model.requests[0].prompt
    assert (bot.replies, Turn.objects.get().searches) == (["NO_ANSWER [1]"], None)


def test_faq_gives_the_passage_and_its_link_or_says_that_it_has_none(make_bot, shop):
    bot = make_bot({"runtime": "faq", "knowledge": [shop]})

    bot.send(QUESTION)
    unknown = bot.send("Do penguins migrate?")

    passage = "**Refunds**\n\nSend it back within 30 days. Refunds take a week to arrive."
    assert bot.replies == [f"{passage}\n\nSource: [Refunds]({WIKI}/refunds.md)", NO_MATCH]
    assert [body["citations"] for body in bot.received] == [[REFUNDS], []]
    assert unknown.turn.no_answer


def test_an_http_agent_gets_the_passages(make_bot, shop, agent):  # noqa: F811
    bot = make_bot({"runtime": "http", "runtime_config": {"url": agent.url + "/turns"}, "knowledge": [shop]})
    answer(agent, text="A week [1].")

    bot.send(QUESTION)

    sent = agent.attempts[0].json
    assert sent["answerable"]
    assert sent["passages"][0].items() >= {"number": 1, **REFUNDS}.items()
    assert bot.replies == ["A week [1]."]


@pytest.mark.parametrize(
    ("question", "heading"),
    [
        ("my bot is ignoring me", "The bot is ignoring me"),
        ("does it work with local models", "Using a local model"),
        ("how do i add my own docs", "Teaching the bot"),
        ("forgot my password", "I cannot log in"),
    ],
)
def test_the_manual_answers_a_newcomer_with_no_model(make_bot, question, heading):
    bot = make_bot({"runtime": "faq", "knows_manual": True})

    bot.send(question)

    assert bot.replies[0].startswith(f"**{heading}")


def test_a_slow_search_keeps_its_lease(transactional_db, bot, model, settings, monkeypatch):
    settings.LEASE_SECONDS = 0.3
    renewed, renew, search = threading.Event(), Turn.renew, knowledge.search

    def slow_search(*arguments, **options):
        due_at = Turn.objects.get().due_at
        monkeypatch.setattr(Turn, "renew", lambda turn: (renew(turn), turn.due_at > due_at and renewed.set()))
        assert renewed.wait(10)
        return search(*arguments, **options)

    monkeypatch.setattr(knowledge, "search", slow_search)
    model.script.append("A week.")

    bot.send(QUESTION)

    assert bot.replies == ["A week."]
