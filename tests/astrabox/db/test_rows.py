"""A Row is made, and read back, as Django would do it."""

import pytest
import time_machine
from django.apps import apps
from django.db import models

from astrabox.db.rows import Row
from astrabox.db.statements import compiled
from inbox.models import Admission, Message

ROWS = [model for model in apps.get_models() if issubclass(model, Row)]


def fields_of(row):
    return {name: value for name, value in vars(row).items() if name != "_state"}


@pytest.mark.parametrize("model", ROWS)
@time_machine.travel(0, tick=False)
def test_a_new_row_has_djangos_defaults_and_shares_none(model):
    plain = model.__new__(model)
    models.Model.__init__(plain)
    first, second = fields_of(model()), fields_of(model())
    random = {field.attname for field in model._meta.fields if field.get_internal_type() == "UUIDField"}

    assert first.keys() == fields_of(plain).keys()
    for name, value in fields_of(plain).items():
        assert first[name] != second[name] if name in random and value else first[name] == value
        assert not isinstance(value, list | dict) or first[name] is not second[name]


def test_a_relation_is_given_as_a_row_or_an_id(bot, django_assert_num_queries):
    message = bot.send("hello")

    with django_assert_num_queries(0):
        admission = Admission(message=message, event_id=7, turn=None)
        assert (admission.message, admission.message_id) == (message, message.pk)
        assert (admission.event_id, admission.turn, admission.turn_id) == (7, None, None)


def test_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="colour"):
        Message(colour="red")


def test_related_rows_are_read_with_a_row_even_where_there_are_none(bot, django_assert_num_queries):
    bot.send("hello")
    bot.send(None)

    def read():
        return Message.objects.select_related("conversation__channel", "turn").order_by("pk")

    def described(rows):
        related = [(row, row.turn, row.conversation and row.conversation.channel) for row in rows]
        return [[each and fields_of(each) for each in rows] for rows in related]

    expected = described(read())
    with django_assert_num_queries(1):
        assert described(compiled(read)().all()) == expected
    assert [row[1] is None for row in expected] == [False, True]
