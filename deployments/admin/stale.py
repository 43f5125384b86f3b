"""Noticing that somebody else saved while a form was open.

A page carries the values that it was opened with, and they are compared with the stored ones when it is sent.
"""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import BadRequest

from deployments.admin.fields import is_write_only

OPENED_WITH = "_opened_with"
"""The name of the hidden input."""


@dataclass(frozen=True)
class OtherChange:
    """A field that somebody else changed."""

    label: str
    before: str
    now: str
    also_typed: bool
    """Whether this person changed it too, so that saving again replaces the other change."""


def stamp(form: forms.BaseForm) -> str:
    """Return the stored values of the form's fields, packed for the hidden input."""
    stored = {field.name: _stored(field) for field in _compared(form)}
    return signing.Signer(salt=OPENED_WITH).sign_object(stored, compress=True)


def catch_up(form: Any) -> list[OtherChange]:
    """Return what others have changed since the form was opened.

    Their values are put in the fields that this person left alone, so that saving again keeps both edits.
    """
    if OPENED_WITH not in form.data:
        return []
    opened, changes = _unpack(form.data[OPENED_WITH]), []
    form.data = form.data.copy()
    for field in _compared(form):
        now, typed = _stored(field), _as_sent(field, field.data)
        before = opened.get(field.name, now)
        if now in (before, typed):
            continue
        if typed == before:
            form.data.setlist(field.html_name, now)
        changes.append(
            OtherChange(str(field.label), _words(field, before), _words(field, now), typed != before)
        )
    return changes


def _unpack(packed: str) -> dict[str, list[str]]:
    try:
        return dict(signing.Signer(salt=OPENED_WITH).unsign_object(packed))
    except signing.BadSignature:
        raise BadRequest("The form's record of its first values is damaged.") from None


def _compared(form: forms.BaseForm) -> list[forms.BoundField]:
    return [each for each in form.visible_fields() if not (each.field.disabled or is_write_only(each.field))]


def _stored(field: forms.BoundField) -> list[str]:
    return _as_sent(field, field.field.prepare_value(field.initial))


def _as_sent(field: forms.BoundField, value: Any) -> list[str]:
    """Return a value as the texts that a browser sends for it, so that stored and typed ones compare."""
    widget = field.field.widget
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    shown: Any = widget.format_value(value)
    texts = shown if isinstance(shown, list) else [shown or ""]
    return sorted(filter(None, (text.replace("\r\n", "\n").strip() for text in texts)))


def _words(field: forms.BoundField, sent: list[str]) -> str:
    if isinstance(field.field.widget, forms.CheckboxInput):
        return "On" if sent else "Off"
    labels = {str(value): str(label) for value, label in getattr(field.field, "choices", ())}
    return ", ".join(labels.get(text, text) for text in sent or [""]) or "Empty"
