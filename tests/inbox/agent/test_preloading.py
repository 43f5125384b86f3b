"""A worker loads the default model's SDK ahead of its first Turn, and calls nothing to do so."""

import pytest

from astrabox.signals import worker_started
from inbox.agent.llm import client


@pytest.fixture
def loads():
    client._start_loading.cache_clear()
    return lambda: client._start_loading.cache_info().misses


def test_the_first_turn_finds_the_default_model_loaded(bot, model, loads):
    worker_started.send(None)
    assert (loads(), len(model.requests)) == (1, 0)

    assert bot.send("hello").outcome == "answered"
    assert loads() == 1


def test_without_a_model_nothing_is_loaded(db, loads):
    worker_started.send(None)

    assert loads() == 0
