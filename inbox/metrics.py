"""Figures about messages and Turns. Each query reads only the end of an index, or a partial one."""

from collections.abc import Iterator

from django.db.models import Count, Max
from django.utils import timezone
from prometheus_client import Metric

from astrabox.operations.metrics import gauge, gauges, measure
from inbox.models import Admission, InboxState, Message, Turn
from inbox.models.admissions import IN_STATE
from inbox.turns.usage import daily_totals

_UNFINISHED = (Turn.State.RUNNING, Turn.State.READY, Turn.State.ASKING, Turn.State.DEFERRED)


@measure
def messages() -> Iterator[Metric]:
    newest = Message.objects.aggregate(newest=Max("pk"))["newest"] or 0
    yield gauge("last_message_id", "The newest message's ID. Its slope is the rate of messages.", newest)
    undecided = Message.objects.filter(due_at__isnull=False).count()
    yield gauge("messages_undecided", "Messages that wait for a judge, a policy or their text.", undecided)
    broken = Admission.objects.filter(IN_STATE[InboxState.NEEDS_REPAIR]).count()
    yield gauge("needs_repair", "Inbox items whose Turn failed for good.", broken)


@measure
def turns() -> Iterator[Metric]:
    found = dict(Turn.objects.filter(due_at__isnull=False).values_list("state").annotate(Count("pk")))
    counts = {state.value: found.get(state, 0) for state in _UNFINISHED}
    yield gauges("turns_unfinished", "Turns that have not ended.", "state", counts)
    today = timezone.now().date()
    total = daily_totals(today)[today]
    used = {"input": total.input_tokens, "output": total.output_tokens}
    yield gauges("tokens_today", "Tokens used since midnight UTC.", "direction", used)
