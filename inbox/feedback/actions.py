"""What an operator can do with saved answers and memories.

The audit log outlasts `erase`, so it gets the names of the changed fields and never their text.
"""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User

from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from deployments.actions import audit
from deployments.actions.records import Draft, refuse
from deployments.models import SavedAnswer
from inbox.feedback import answers, memory
from inbox.locks import team_lock
from inbox.models import Memory, SourceEvent


def save_answer(saved: SavedAnswer, changes: Mapping[str, Any], *, actor: User | None) -> SavedAnswer:
    """Store an unsaved answer, or change a stored one."""
    draft = Draft(saved, changes)
    row = draft.row
    _check_texts(draft)
    with team_lock(row.agent):
        if draft.is_new:
            _require_sources(row)
            row.made_by = row.made_by or (actor.get_username() if actor else "")
            answers.add(row)
            audit(actor, "created", row)
        elif changed := draft.changed:
            if not SavedAnswer.objects.filter(pk=row.pk).exists():
                raise APIError("NOT_FOUND", "This answer has been removed meanwhile.", 404)
            draft.check_overwrite()
            if row.approved and not saved.approved:
                answers.require_room(row)
            row.save(update_fields=[*changed, "changed_at"])
            audit(actor, "changed", row, **dict.fromkeys(changed, "changed"))
    return row


def delete_answer(saved: SavedAnswer, *, actor: User | None) -> None:
    with team_lock(saved.agent):
        audit(actor, "deleted", saved)
        answers.remove(SavedAnswer.objects.filter(pk=saved.pk))


def delete_memory(kept: Memory, *, actor: User | None) -> None:
    with team_lock(kept.agent):
        audit(actor, "deleted", kept)
        memory.remove(Memory.objects.filter(pk=kept.pk))


def _check_texts(draft: Draft[SavedAnswer]) -> None:
    for name, most in (("question", limits.SAVED_QUESTION_CHARS), ("answer", limits.SAVED_ANSWER_CHARS)):
        if draft.touches(name) and not 0 < len(getattr(draft.row, name).strip()) <= most:
            raise refuse(name, f"Give a text of up to {most:,} characters.")


def _require_sources(saved: SavedAnswer) -> None:
    """Refuse to copy a message that was removed while the form was open."""
    sources = SourceEvent.objects.filter(pk__in=filter(None, [saved.question_event, saved.answer_event]))
    if sources.filter(wiped_at__isnull=False).exists():
        raise APIError("SOURCE_GONE", "The message has been removed meanwhile, so nothing was saved.", 409)
