import pytest


@pytest.fixture(autouse=True)
def short_replies(model):
    """An echo would repeat a prompt in the next one, and hide what has left it."""
    model.respond = lambda request: "Done."
