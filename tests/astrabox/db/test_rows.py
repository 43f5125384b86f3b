"""A compiled query reads rows as Django would."""

from astrabox.db.statements import compiled
from inbox.models import Message


def fields_of(row):
    return {name: value for name, value in vars(row).items() if name != "_state"}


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
