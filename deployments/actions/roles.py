from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User

from astrabox.common.utils.errors import APIError
from deployments.actions.knowledge import checked_base_ids
from deployments.actions.records import Draft, delete_configured, refuse
from deployments.models import DEFAULT_ROLE, Deployment, FeatureContext, Role


def save_role(role: Role | None, changes: Mapping[str, Any], *, actor: User | None) -> Role:
    draft = Draft(role or Role(), changes)
    draft.check_fields()
    if role and "name" in draft.changed:
        _require_role_unused(role)
    if draft.touches("knowledge") and draft.row.knowledge is not None:
        draft.row.knowledge = checked_base_ids(draft.row.knowledge)
    known = set(FeatureContext.objects.values_list("name", flat=True))
    if draft.touches("contexts") and (unknown := sorted(set(draft.row.contexts) - known)):
        raise refuse("contexts", f"There is no feature context named {', '.join(unknown)}.")
    return draft.commit(actor)


def delete_role(role: Role, *, actor: User | None) -> None:
    _require_role_unused(role)
    delete_configured(role, actor=actor)


def save_feature_context(
    context: FeatureContext | None, changes: Mapping[str, Any], *, actor: User | None
) -> FeatureContext:
    draft = Draft(context or FeatureContext(), changes)
    draft.check_fields()
    if context and "name" in draft.changed:
        _require_context_unused(context)
    return draft.commit(actor)


def delete_feature_context(context: FeatureContext, *, actor: User | None) -> None:
    _require_context_unused(context)
    delete_configured(context, actor=actor)


def _require_context_unused(context: FeatureContext) -> None:
    for role in Role.objects.only("name", "contexts"):
        if context.name in role.contexts:
            raise APIError("IN_USE", f"The role {role.name} admits {context.name}.", 409)
    for deployment in Deployment.objects.only("name", "access"):
        if any(context.name in (rule.pins or ()) for _, rule in deployment.rules.tiers()):
            raise APIError("IN_USE", f"The rules of {deployment.name} pin {context.name}.", 409)


def _require_role_unused(role: Role) -> None:
    if role.name == DEFAULT_ROLE:
        raise APIError("IN_USE", "The role `default` always exists.", 409)
    for deployment in Deployment.objects.only("name", "access"):
        if any(rule.role == role.name for _, rule in deployment.rules.tiers()):
            raise APIError("IN_USE", f"The rules of {deployment.name} name the role {role.name}.", 409)
