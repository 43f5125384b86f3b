"""Changing users and their API tokens. Nobody can grant or gain a right that they do not hold."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from knox.models import AuthToken

from astrabox.common.payloads import invalid
from astrabox.common.utils.errors import APIError
from deployments.actions.records import Draft, audit, change, delete_configured, refuse, set_related
from deployments.users import permissions

_RIGHTS = {"group", "is_active", "is_superuser"}


@transaction.atomic
def save_user(user: User | None, changes: Mapping[str, Any], *, actor: User) -> User:
    """Create or edit a user.

    Beside a User's fields, `changes` may hold a plain `password`, and a ready-made `group` or None.
    """
    _check_rights(user, changes, actor)
    fields = {name: value for name, value in changes.items() if name not in ("group", "password")}
    draft = Draft(user or _without_password(), fields)
    try:
        draft.row.full_clean(exclude=["password"])
    except ValidationError as error:
        raise invalid(error.message_dict) from None
    saved = draft.commit(actor)
    if user and "is_active" in draft.changed:
        # On reactivating too, for a user whom an earlier release deactivated.
        _end_tokens_and_logins(saved, actor)
    if "group" in changes:
        _set_group(user or saved, changes["group"], actor)
    if "password" in changes:
        _set_password(saved, changes["password"], actor)
    if {"group", "is_superuser"} & set(changes):
        saved.is_staff = saved.is_superuser or saved.groups.exists()
        saved.save(update_fields=["is_staff"])
    return saved


def delete_user(user: User, *, actor: User) -> None:
    if user == actor:
        raise _denied("You cannot delete your own account.")
    _require_managed(user, actor)
    delete_configured(user, actor=actor)


@transaction.atomic
def create_token(user: User, lifetime: timedelta | None, *, actor: User | None) -> str:
    """Create an API token and return it. Only its hash is stored, so it cannot be shown again."""
    _require_own_or_managed(user, actor)
    if not user.is_active:
        raise refuse("user", f"{user} is inactive, so a token would never work. Activate them first.")
    row, token = AuthToken.objects.create(user, lifetime)
    audit(actor, "token created", user, expires=row.expiry and row.expiry.isoformat())
    return str(token)


@transaction.atomic
def revoke_token(token: AuthToken, *, actor: User) -> None:
    _require_own_or_managed(token.user, actor)
    audit(actor, "token revoked", token.user, made=token.created.isoformat())
    token.delete()


def _without_password() -> User:
    user = User()
    user.set_unusable_password()
    return user


def _check_rights(user: User | None, changes: Mapping[str, Any], actor: User) -> None:
    if user == actor and _RIGHTS & set(changes):
        raise _denied("You cannot change your own rights. Ask another administrator.")
    if user == actor and "password" in changes:
        raise _denied("Change your own password from the account menu, which asks for the old one.")
    if user:
        _require_managed(user, actor)
    if changes.get("is_superuser") and not actor.is_superuser:
        raise _denied("Only a superuser may make another superuser.")
    if changes.get("group") and not permissions.may_grant(actor, changes["group"]):
        raise _denied(f"{changes['group']} hold rights that you do not.")


def _set_group(user: User, group: Group | None, actor: User) -> None:
    groups = list(user.groups.all())
    before = ", ".join(each.name for each in groups if each.name in permissions.GROUPS)
    others = [each for each in groups if each.name not in permissions.GROUPS]
    if set_related(user, "groups", [*others, *filter(None, [group])]):
        audit(actor, "changed", user, group=change(before or None, group.name if group else None))


def _end_tokens_and_logins(user: User, actor: User) -> None:
    for token in AuthToken.objects.filter(user=user):
        revoke_token(token, actor=actor)
    for login in Session.objects.filter(expire_date__gt=timezone.now()):
        if login.get_decoded().get(SESSION_KEY) == str(user.pk):
            login.delete()


def _set_password(user: User, password: str, actor: User) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise invalid({"password": error.messages}) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    audit(actor, "changed", user, password="changed")


def _require_own_or_managed(user: User, actor: User | None) -> None:
    if actor is None or user == actor:
        return
    if not actor.has_perm("auth.change_user"):
        raise _denied("Only an administrator may manage another user's tokens.")
    _require_managed(user, actor)


def _require_managed(user: User, actor: User) -> None:
    if not permissions.may_manage(actor, user):
        raise _denied(f"{user} holds rights that you do not.")


def _denied(message: str) -> APIError:
    return APIError("PERMISSION_DENIED", message, 403)
