"""What the wording of two questions says, however close an embedding model finds them."""

import pytest

from deployments.knowledge.alike import grouped, likeness
from deployments.knowledge.wording import Wording


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("How do I enable two-factor login?", "How do I disable two-factor login?"),
        ("Does it run on Python 3.11?", "Does it run on Python 3.12?"),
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
