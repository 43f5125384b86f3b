from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User

from deployments.actions.records import Draft, refuse
from deployments.actions.subjects import cleaned_participant
from deployments.models import AccountLink, Deployment


def link_account(deployment: Deployment, participant: str, user: User, *, actor: User | None) -> AccountLink:
    """Make `participant` run as `user`, replacing any earlier link. This is no edit of the Deployment."""
    if not deployment.account_links.filter(participant=participant).exists():
        participant = cleaned_participant(deployment, participant)
    existing = deployment.account_links.filter(participant=participant).first()
    draft = Draft(existing or AccountLink(deployment=deployment), {"participant": participant, "user": user})
    draft.check_fields()
    return draft.commit(actor)


def change_account_link(link: AccountLink, changes: Mapping[str, Any], *, actor: User | None) -> AccountLink:
    draft = Draft(link, changes)
    if draft.touches("participant"):
        draft.row.participant = cleaned_participant(link.deployment, draft.row.participant)
    draft.check_fields()
    if link.deployment.account_links.filter(participant=draft.row.participant).exclude(pk=link.pk).exists():
        raise refuse("participant", "This sender already has a link. Change or delete that one.")
    return draft.commit(actor)
