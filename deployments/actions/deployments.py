from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db.models import F

from astrabox import plugins
from astrabox.common.utils.errors import APIError
from astrabox.db.locks import serialised
from deployments.access import canonical_policy
from deployments.actions import platform, policies, subjects
from deployments.actions.records import Draft, refuse
from deployments.models import AccessMode, Deployment, ExecutionMode
from deployments.models.base import new_secret
from deployments.models.deployments import SCENE_PREFIX
from deployments.signals import deployment_changed


def save_deployment(
    deployment: Deployment | None, changes: Mapping[str, Any], *, actor: User | None
) -> Deployment:
    """Create or edit a Deployment. A save that changes nothing keeps the revision.

    `credentials` are laid over the stored ones. A change to the platform's settings is checked
    with the platform, so make it outside any transaction.
    """
    draft = Draft(deployment or Deployment(), _with_implied(changes, deployment))
    _check_identity(draft)
    _check_execution(draft, changes, actor)
    draft.check_fields()
    policies.settle(draft, changes)
    subjects.settle(draft)
    platform.settle(draft, changes)
    with serialised("deployments"):
        platform.require_own_account(
            draft
        )  # Again, as another may have been saved during the platform's check.
        fields = draft.changed
        saved = draft.commit(actor, revision=1 if draft.is_new else F("revision") + 1)
        if fields:
            deployment_changed.send(Deployment, deployment=saved, previous=draft.original, fields=fields)
    return saved


def rotate_secret(deployment: Deployment, *, actor: User | None) -> Deployment:
    return save_deployment(deployment, {"secret": new_secret(), "secret_generated": True}, actor=actor)


def _with_implied(changes: Mapping[str, Any], stored: Deployment | None) -> dict[str, Any]:
    implied = dict(changes)
    if "attention_policy" in changes:
        implied["attention_policy"] = canonical_policy(changes["attention_policy"])
    if changes.get("access") and (stored is None or changes["access"] != stored.access):
        implied.setdefault("access_mode", AccessMode.RULES)
    if "secret" in changes and (stored is None or changes["secret"] != stored.secret):
        implied.setdefault("secret_generated", False)
    return implied


def _check_identity(draft: Draft[Deployment]) -> None:
    row = draft.row
    for field in ("agent", "scene"):
        if not draft.is_new and field in draft.changed:
            raise refuse(field, "This cannot change, as the history belongs to it. Make a new Deployment.")
    if draft.is_new and not (row.scene.startswith(SCENE_PREFIX) and row.provider_installed):
        scenes = ", ".join(SCENE_PREFIX + name for name in plugins.channels.installed)
        raise refuse("scene", f"There is no adapter for {row.scene!r}. Choose one of: {scenes}.")
    if draft.is_new and not row.name:
        row.name = f"{row.provider_name}-{row.pk.hex[:8]}"
    if (
        draft.touches("chat_policy")
        and row.chat_policy
        and row.chat_policy not in plugins.chat_policies.installed
    ):
        installed = ", ".join(plugins.chat_policies.installed) or "none"
        raise refuse("chat_policy", f"No chat policy is named {row.chat_policy!r}. Installed: {installed}.")


def _check_execution(draft: Draft[Deployment], changes: Mapping[str, Any], actor: User | None) -> None:
    row = draft.row
    if not draft.touches("execution_mode", "execution_account"):
        return
    modes = row.provider.describe().execution_modes
    usual = ExecutionMode.OWNER if ExecutionMode.OWNER in modes else modes[0]
    if draft.is_new and "execution_mode" not in changes:
        row.execution_mode = usual
    if row.execution_mode not in modes:
        raise refuse("execution_mode", f"{row.scene} can only run as: {', '.join(modes)}.")
    chosen = not draft.is_new or row.execution_mode != usual or row.execution_account is not None
    if chosen and actor and not actor.has_perm("deployments.change_execution_mode"):
        raise APIError("PERMISSION_DENIED", "Only an administrator may change the execution mode.", 403)
    if row.execution_mode != ExecutionMode.ACCOUNT:
        row.execution_account = None
    elif row.execution_account is None:
        raise refuse("execution_account", "Name the account that every message runs as.")
