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
        ("When\u2019s the team day?", "Where\u2019s the team day?"),
        ("Is there a C++ client?", "Is there a C# client?"),
        ("is there a c++ client?", "is there a c client?"),
        ("Does it run on 1.2?", "Does it run on 2.1?"),
        ("Does it run on Python 3?", "Does it run on Python 3.12?"),
        ("What does -v do?", "What does -V do?"),
        ("What does == do?", "What does === do?"),
        ("Is the price in $?", "Is the price in €?"),
        ("What is in plan A?", "What is in plan B?"),
        ("How do I upgrade from 2 to 3?", "How do I upgrade from 3 to 2?"),
        ("Wie komme ich von 2 auf 3?", "Wie komme ich von 3 auf 2?"),
        ("How do I turn a CSV file into JSON?", "How do I turn JSON to a CSV file?"),
        ("How do I import from Jira?", "How do I import into Jira?"),
        ("Is Postgres faster than MySQL?", "Is MySQL faster than Postgres?"),
        ("Can I cancel before the trial ends?", "Can I cancel after the trial ends?"),
        ("Which files are backed up?", "Which files aren't backed up?"),
    ],
)
def test_a_high_cosine_does_not_join_questions_that_contradict_each_other(one, other):
    assert likeness(Wording.of(one), Wording.of(one), 0.95)
    assert likeness(Wording.of(one), Wording.of(other), 0.95) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Is there a C++ client?", "do u have a client for c++"),
        ("How do I upgrade from 2 to 3?", "How do I upgrade to 3 from 2?"),
        ("How do I upgrade from 2 to 3?", "how to upgrade 2.0 -> 3.0"),
        ("Does Python 3 run on Ubuntu 22?", "Does Ubuntu 22 run Python 3?"),
        ("What's the guest wifi password?", "What is the password of the wifi for guests?"),
        ("How do I log in?", "I can't log in"),
        ("How do I connect to the VPN?", "VPN: how to connect?"),
        ("Can I upgrade to Pro?", "Pro, is it possible to upgrade?"),
        ("can u reset passwords", "r passwords reset"),
    ],
)
def test_another_order_or_spelling_is_no_contradiction(one, other):
    assert likeness(Wording.of(one), Wording.of(other), 0.95)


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
