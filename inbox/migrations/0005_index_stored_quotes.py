"""Index the copies that were stored before StoredQuote and `Question.answer_event` existed."""

import re
from typing import Any

from django.db import migrations

# Quotes inside a text are escaped, so only the start of a line matches. A cut page is read as far as it goes.
_LINE = re.compile(r'\{"id": (\d+), ')


def index_pages(apps: Any, _: Any) -> None:
    quote = apps.get_model("inbox", "StoredQuote")
    pages = apps.get_model("inbox", "ToolCall").objects.filter(name="channel_read")
    for pk, result in pages.values_list("pk", "result").iterator(chunk_size=200):
        quote.objects.bulk_create(
            quote(tool_call_id=pk, event_id=int(each)) for each in _LINE.findall(result)
        )


def index_answers(apps: Any, _: Any) -> None:
    """A Turn has one aside for each of its questions, in the same order."""
    questions = apps.get_model("inbox", "Question").objects
    turns = apps.get_model("inbox", "Turn").objects.filter(pk__in=questions.values("turn"))
    for pk, asides in turns.values_list("pk", "asides").iterator(chunk_size=200):
        asked = questions.filter(turn=pk).order_by("pk").values_list("pk", flat=True)
        for question, aside in zip(asked, asides, strict=False):
            questions.filter(pk=question).update(answer_event=aside.get("answer"))


class Migration(migrations.Migration):
    dependencies = [("inbox", "0004_stored_quotes")]

    operations = [
        migrations.RunPython(index_pages, migrations.RunPython.noop),
        migrations.RunPython(index_answers, migrations.RunPython.noop),
    ]
