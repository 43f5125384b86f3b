"""The questions that the Agent could not answer."""

import pytest

pytestmark = pytest.mark.store

PARKING = "Where do visitors park?"
WIFI = "What is the office Wi-Fi password?"


def test_questions_that_mean_the_same_are_one_row_most_asked_first(desk):
    for question in ("Is there a gym?", PARKING, WIFI, "where can a visitor park", "@desk visitor parking?"):
        desk.ask(question)
    assert desk.gaps == [(PARKING, 3, None), ("Is there a gym?", 1, None)]


def test_a_greeting_or_thanks_is_no_gap(desk):
    for text in (
        "hello there",
        "OK, thanks so much!",
        "👍",
        ":pray:",
        "that worked, thanks all",
        "Hi, gym? Thanks",
    ):
        desk.ask(text)
    assert desk.gaps == [("Hi, gym? Thanks", 1, None)]


def test_a_gap_closes_when_the_search_can_answer_it(desk, api):
    desk.ask(PARKING)
    desk.ask("Is there a gym?")
    api.patch(desk.url, {"notes": "# Visitor parking\nVisitors park in row C."})
    assert desk.gaps == [("Is there a gym?", 1, None)]


def test_a_voted_down_reply_is_a_gap_until_there_is_another_answer(desk):
    asked = desk.ask(WIFI)
    desk.vote(asked, "👍", "bob")
    assert desk.gaps == []
    desk.vote(asked, "👎")
    assert desk.gaps == [(WIFI, 1, None)]
    desk.correct(asked, "It is tulip.", sender="bob")
    assert desk.gaps == [(WIFI, 1, None)]
    desk.correct(asked, "It is tulip.")
    assert desk.gaps == []


def test_a_handed_over_question_offers_what_the_helper_said(desk):
    desk.ask(WIFI)
    desk.bot.send("/human", room="ops", sender="ann")
    for sender, text in (("bob", "Lunch is here."), ("hal", "Which floor?"), ("hal", "It is tulip.")):
        desk.bot.send(text, room="ops", sender=sender)
    assert desk.gaps == [(WIFI, 1, "It is tulip.")]


def test_a_question_that_came_with_the_human_command_is_listed_without_it(desk):
    desk.bot.send(f"/human {PARKING}", room="ops", sender="ann")
    assert desk.gaps == [(PARKING, 1, None)]


def test_an_unasked_question_offers_a_persons_answer_until_that_is_recalled(desk, model):
    desk.bot.edit(attention_policy="proactive", response_instruction="Help.", require_sources=True)
    asked = desk.bot.send(PARKING, room="ops", sender="ann", message_id="q")
    assert asked.reason_code == "not_in_knowledge"
    desk.bot.send("In row C.", room="ops", sender="bob", reply_to="q", message_id="a")
    assert desk.gaps == [(PARKING, 1, "In row C.")]
    desk.bot.send(recall="a")
    assert desk.gaps == [(PARKING, 1, None)]
    desk.bot.send(recall="q")
    assert desk.gaps == []


def test_an_agent_sees_only_its_own_gaps(desk, make_bot):
    make_bot(agent={"runtime": "faq", "notes": "# Tea\nIn the kitchen."}).send(PARKING, sender="ann")
    assert desk.gaps == []
