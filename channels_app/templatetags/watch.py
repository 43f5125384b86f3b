"""Filters for templates/console/watch/."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from django import template
from django.utils.html import format_html

from channels_app.actions import is_dismissible, why_not_resendable
from channels_app.console.watch.markup import render_markdown
from channels_app.console.watch.wording import on_screen, shown_state
from channels_app.queries import NOT_DELIVERED
from inbox.models import Message
from inbox.turns.usage import as_money

register = template.Library()

_TONES = {
    "good": ("answered", "handled", "delivered", "posted", "settled", "finished", "completed"),
    "info": ("processing", "running", "sending", "started", "deferred", "progress"),
    "warn": (
        "pending",
        "held",
        "retrying",
        "ready",
        "asking",
        "open",
        "blocked",
        "waiting-human",
        "draft",
        "awaiting_review",
    ),
    "bad": ("failed", "needs_repair", "refused", NOT_DELIVERED),
}

register.filter("markdown", render_markdown)
register.filter("dismissible", is_dismissible)
register.filter("shown_state", shown_state)
register.filter("money", as_money)
register.filter("not_resendable", lambda delivery: why_not_resendable(delivery, force=True))


@register.filter
def badge(state: str, label: str = "") -> str:
    tone = next((tone for tone, states in _TONES.items() if state in states), "")
    return format_html('<span class="ab-badge {}">{}</span>', tone, label or on_screen(state))


@register.filter
def sender(message: Message) -> str:
    """Return the sender's name, or their ID. The name is hidden whenever the text is."""
    name = message.event.sender_name if message.event and message.tier else ""
    return name or message.participant or "Unnamed sender"


@register.filter
def words(code: str) -> str:
    return code.replace("_", " ")


@register.filter
def when(moment: datetime | str, precision: str = "minute") -> str:
    """Render a time in UTC, which the page's script then puts in the reader's own time zone."""
    at = _moment(moment).astimezone(UTC)
    html = '<time datetime="{}" data-precision="{}">{} UTC</time>'
    return format_html(html, at.isoformat(), precision, f"{at:%Y-%m-%d %H:%M:%S}")


@register.filter
def since(end: datetime | str | None, start: datetime) -> str:
    return duration(_moment(end) - start) if end else ""


@register.filter
def duration(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    for unit, size, least in (("d", 86_400, 172_800), ("h", 3600, 5400), ("min", 60, 90), ("s", 1, 1)):
        if seconds >= least:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


@register.filter
def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _moment(value: datetime | str) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value
