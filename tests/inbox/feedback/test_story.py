"""From a wrong answer to the right one and back, through the webhook, the API and `erase`."""

import io

import pytest
from django.apps import apps
from django.core.management import call_command

from inbox.agent import knowledge
from inbox.turns import run
from tests.fakes.model import call

WIFI = "What is the office Wi-Fi password?"
REWORDED = "does anyone know the password for the wifi"


def tables_holding(word):
    rows = {model._meta.label: str(list(model._base_manager.values())) for model in apps.get_models()}
    return sorted(label for label, text in rows.items() if word in text)


@pytest.mark.store
def test_a_wrong_answer_is_voted_down_corrected_for_every_chat_and_erased(desk, api):
    asked = desk.ask(WIFI, room="ops", sender="ann")
    assert "sunflower" in desk.bot.replies[-1]

    desk.vote(asked, "👎", "ann")
    assert api.get(f"{desk.bot.url}/messages/{asked.pk}").json()["votes"] == {"up": 0, "down": 1}
    assert desk.gaps == [(WIFI, 1, None)]

    desk.correct(asked, "It is tulip now.", sender="hal")
    assert desk.gaps == []

    desk.ask(REWORDED, room="sales", sender="sam")
    assert desk.bot.replies[-1] == "It is tulip now."
    assert [(each["author"], each["uses"]) for each in desk.answers] == [("hal", 1)]
    assert "label" in desk.reply_to("What is the printer password?", room="sales")
    assert "deployments.SavedAnswer" in tables_holding("tulip")

    call_command("erase", "hal", stdout=io.StringIO())
    assert tables_holding("tulip") == []
    assert "sunflower" in desk.reply_to(REWORDED, room="sales")
    assert desk.gaps == [(WIFI, 1, None)]


def test_a_correction_in_a_dm_stays_there(desk):
    desk.correct(desk.ask(WIFI, room=None, sender="hal"), "It is tulip.", room=None)
    assert desk.reply_to(REWORDED, room=None, sender="hal") == "It is tulip."
    elsewhere = [desk.reply_to(WIFI, room=None), desk.reply_to(WIFI, sender="hal"), desk.found(WIFI)]
    assert ["sunflower" in each for each in elsewhere] == [True] * 3


@pytest.fixture
def model_desk(desk, api, model):
    api.patch(desk.url, {"runtime": "model"})
    return desk


def test_a_suggestion_reaches_no_prompt(model_desk, model):
    model_desk.correct(model_desk.ask(WIFI), "It is tulip.", sender="bob", message_id="hint")
    model.script.extend([call("channel_read"), call("search_notes", query="wifi"), "No."])
    model_desk.ask(WIFI, reply_to="hint")
    assert len(model.requests) == 4
    assert "tulip" not in str(model.requests)


@pytest.mark.store
def test_a_recalled_correction_leaves_the_passages_that_turns_were_given(model_desk, model):
    model_desk.correct(model_desk.ask(WIFI), "It is tulip.", message_id="fix")
    model.script.extend([call("search_notes", query="wifi password"), "See above [1]."])
    model_desk.ask(REWORDED, room="sales")
    assert "[1] Saved answer" in model.requests[-1].prompt
    assert {"inbox.ToolCall", "inbox.Turn"} < set(tables_holding("tulip"))
    model_desk.bot.send(recall="fix")
    assert tables_holding("tulip") == []


@pytest.mark.parametrize("moment", ["searching", "writing"])
def test_a_turn_under_way_starts_over_when_its_saved_answer_is_erased(
    model_desk, model, worker, monkeypatch, moment
):
    model_desk.correct(model_desk.ask(WIFI), "It is tulip.")
    module, name = (knowledge, "search") if moment == "searching" else (run, "_call_runtime")
    step = getattr(module, name)

    def then_erase(*arguments, **options):
        result = step(*arguments, **options)
        call_command("erase", "hal", stdout=io.StringIO())
        return result

    monkeypatch.setattr(module, name, then_erase)
    model.respond = lambda request: "It is tulip [1]." if "tulip" in request.prompt else "It is sunflower."
    model_desk.ask(REWORDED, room="sales")
    worker.later(60)

    assert model_desk.bot.replies[-1].startswith("It is sunflower.")
    assert tables_holding("tulip") == []


def test_an_agent_without_documents_is_told_only_of_an_answer_that_fits(model_desk, api, model):
    api.patch(model_desk.url, {"notes": ""})
    model_desk.correct(model_desk.ask(WIFI), "It is tulip.")
    model_desk.ask("Write a haiku about autumn.", room="poets")
    assert "passages" not in (model.requests[-1].system + model.requests[-1].prompt).lower()
    model_desk.ask(REWORDED, room="sales")
    assert "It is tulip." in model.requests[-1].prompt
