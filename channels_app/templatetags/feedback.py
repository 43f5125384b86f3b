"""Template tags that show the votes on a reply."""

from typing import Any

from django import template
from django.contrib.auth.models import User

from channels_app.console.watch.chats import participant_of
from channels_app.models import Delivery
from inbox.feedback.votes import Tally, tally
from inbox.models import Turn

register = template.Library()


@register.filter
def votes(turn: Turn | None) -> Tally:
    return tally(turn.votes.all() if turn else ())


@register.inclusion_tag("console/watch/parts/thumbs.html")
def thumbs(delivery: Delivery, user: User) -> dict[str, Any]:
    cast, counted = delivery.turn.votes.all() if delivery.turn else (), votes(delivery.turn)
    own = next((vote.up for vote in cast if vote.participant == participant_of(user)), None)
    buttons = [
        {"emoji": "👍", "icon": "thumb_up", "label": "It helped", "count": counted.up, "own": own is True},
        {
            "emoji": "👎",
            "icon": "thumb_down",
            "label": "It did not help",
            "count": counted.down,
            "own": own is False,
        },
    ]
    return {"delivery": delivery, "buttons": buttons}
