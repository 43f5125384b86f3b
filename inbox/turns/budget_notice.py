"""Telling somebody who addresses an Agent that its budget is spent."""

from django.utils import timezone

from astrabox.common import values
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.facts import Facts
from inbox.messages.reasons import Reason
from inbox.models import Message
from inbox.turns import output

NOTICES = {
    Reason.TOKEN_BUDGET.value: "I have used up my budget for today. Ask me again after midnight UTC.",
    Reason.MONTHLY_BUDGET.value: "I have used up my budget for this month. An administrator can raise it.",
}

_SEARCHED_MESSAGES = 1000


def tell_once(deployment: Deployment, message: Message) -> None:
    """If a budget stopped the message, say so: once a day to each sender in a chat."""
    assert_team_locked(deployment.agent)
    notice = NOTICES.get(message.reason_code)
    if notice and message.facts.addressed and not _told_today(message):
        output.post_notice(deployment, message, notice)


def _told_today(message: Message) -> bool:
    recent = Message.objects.filter(channel=message.channel_id, deployment=message.deployment_id)
    stopped = Message.objects.filter(
        pk__in=recent.order_by("-id").values("pk")[:_SEARCHED_MESSAGES],
        participant=message.participant,
        reason_code=message.reason_code,
        received_at__gte=timezone.now().replace(hour=0, minute=0, second=0, microsecond=0),
    ).exclude(pk=message.pk)
    return any(values.load(Facts, facts).addressed for facts in stopped.values_list("facts_data", flat=True))
