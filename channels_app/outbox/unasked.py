"""Giving schedules and event hooks their way into the outbox."""

from typing import Any

from django.dispatch import receiver

from channels_app.models import Delivery, Subscription
from channels_app.outbox.relay import split
from channels_app.outbox.send import enqueue
from deployments.models import Deployment
from inbox.models import Run, Session
from inbox.signals import route_chosen, text_posted


@receiver(route_chosen)
def subscribe(session: Session, reply_context: dict[str, Any], **_: Any) -> None:
    Subscription.objects.update_or_create(
        session=session, conversation=session.conversation, defaults={"reply_context": reply_context}
    )


@receiver(text_posted)
def post_text(deployment: Deployment, run: Run, **_: Any) -> None:
    """Send a schedule's fixed text. A reminder counts as part of the Turn that set it, for `erase`."""
    schedule = run.schedule
    assert schedule is not None
    route = {
        "deployment": deployment,
        "conversation": run.conversation,
        "reply_context": schedule.reply_context,
        "response_id": run.uid,
        "turn_id": schedule.message.turn_id if schedule.message else None,
    }
    parts = split(deployment, schedule.text)
    enqueue([Delivery(**route, part=index, text=part) for index, part in enumerate(parts)])
