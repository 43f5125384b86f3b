"""What the wording of two questions says, however close an embedding model finds them."""

import pytest

from deployments.knowledge.alike import grouped, likeness
from deployments.knowledge.wording import Wording


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("How do I enable two-factor login?", "How do I disable two-factor login?"),
        ("Does it run on Python 3.11?", "Does it run on Python 3.12?"),
        ("Is API v1 still supported?", "Is API v2 still supported?"),
        ("How do I turn on notifications?", "How do I turn off notifications?"),
        ("How do I log in to the portal?", "How do I log out of the portal?"),
        ("How do I build it with Docker?", "How do I build it without Docker?"),
        ("How do I return an item?", "How long do I have to return an item?"),
        ("When is the team day?", "Where is the team day?"),
    ],
)
def test_a_high_cosine_does_not_join_questions_that_contradict_each_other(one, other):
    assert likeness(Wording.of(one), Wording.of(one), 0.95)
    assert likeness(Wording.of(one), Wording.of(other), 0.95) is None


def test_greetings_mentions_and_slips_make_no_new_question():
    questions = ["Guest password?", "Guest parking?", "@desk hi all, guest pasword pls", "guest password"]

    assert grouped(questions) == [[0, 2, 3], [1]]


def test_a_name_with_an_at_sign_is_no_mention():
    assert grouped(["How do I use @property?", "How do I use @dataclass?"]) == [[0], [1]]
    assert "angular" in Wording.of("@angular/cli crashes").words


@pytest.mark.parametrize(
    "asked", ["@desk @ann parking?", "hi @desk, parking?", "Parking? @desk", "parking <@U1>"]
)
def test_a_mention_that_stands_apart_is_set_aside(asked):
    assert Wording.of(asked).text == "parking?"
