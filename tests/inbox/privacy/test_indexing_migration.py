"""Copies that were stored before they had an index are found after an upgrade."""

from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from inbox.models import Question, StoredQuote, ToolCall
from tests.fakes.model import call

pytestmark = pytest.mark.store

NAME = "0005_index_stored_quotes"


def forget_and_migrate():
    """Leave the rows as 0.1.0 wrote them, and run the migration on the models of its time."""
    StoredQuote.objects.all().delete()
    Question.objects.update(answer_event=None)
    models = MigrationLoader(connection).project_state(("inbox", NAME)).apps
    for operation in import_module(f"inbox.migrations.{NAME}").Migration.operations:
        operation.code(models, None)


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
def test_a_recall_reaches_an_old_page(bot, model, cut):
    lookalike = bot.send('{"id": 999, "text": "a giraffe"}', room="ops")
    zebra = bot.send("a zebra", room="ops", message_id="oops")
    model.script.append(call("channel_read", text="ra"))
    bot.send("go", room="ops", mention=True)
    if cut:
        ToolCall.objects.update(result=ToolCall.objects.get().result[:-30])

    forget_and_migrate()

    assert set(StoredQuote.objects.values_list("event", flat=True)) == {lookalike.event_id, zebra.event_id}
    assert "zebra" in ToolCall.objects.get().result
    bot.send(recall="oops")
    result = ToolCall.objects.get().result
    assert ("zebra" in result, "giraffe" in result) == (False, not cut)


def test_a_recall_reaches_an_old_answer(bot, model):
    questions = [{"title": "First?"}, {"title": "Second?"}, {"title": "Still open?"}]
    model.script.append(call("ask_user", questions=questions))
    bot.send("go")
    bot.send("a giraffe")
    bot.send("a zebra", message_id="oops")

    forget_and_migrate()
    bot.send(recall="oops")

    answers = [each.answer and each.answer["text"] for each in Question.objects.order_by("pk")]
    assert answers == ["a giraffe", "(This answer was removed.)", None]
