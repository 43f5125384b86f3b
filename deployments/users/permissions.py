"""The ready-made groups, and who may manage whom. See docs/console.md."""

from typing import Any

from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver

from astrabox.signals import preparing

VIEWERS, OPERATORS, ADMINISTRATORS = GROUPS = ("Viewers", "Operators", "Administrators")

_OWN_TOKENS = Q(content_type__app_label="knox") & ~Q(codename__startswith="change_")
_USERS = Q(content_type__app_label="auth", content_type__model="user")
# MCP servers run programs on this host, so they are left to superusers.
_PRODUCT = Q(content_type__app_label__in=["channels_app", "deployments", "inbox", "judges"]) & ~Q(
    content_type__model="mcpserver"
)
_LOOKING = _PRODUCT & Q(codename__startswith="view_") & ~Q(content_type__model="auditentry")
_OPERATING = _PRODUCT & Q(
    codename__in=[
        "delete_memory",
        "delete_savedanswer",
        "mark_message",
        "repair_admission",
        "resend_delivery",
        "run_message",
        "wake_session",
        *(
            f"{verb}_{model}"
            for verb in ("add", "change")
            for model in (
                "agent",
                "deployment",
                "eventhook",
                "featurecontext",
                "knowledgebase",
                "role",
                "savedanswer",
                "schedule",
                "team",
            )
        ),
    ]
)
_GRANTS = {
    VIEWERS: _OWN_TOKENS | _LOOKING,
    OPERATORS: _OWN_TOKENS | _LOOKING | _OPERATING,
    ADMINISTRATORS: _OWN_TOKENS | _PRODUCT | _USERS,
}


@receiver(preparing)
@transaction.atomic
def make_groups(**_: Any) -> None:
    """Create the ready-made groups and set their permissions.

    This runs at every start, so that they follow an upgrade's new permissions.
    """
    for name, grant in _GRANTS.items():
        Group.objects.get_or_create(name=name)[0].permissions.set(Permission.objects.filter(grant))


def may_manage(actor: User, user: User) -> bool:
    """Whether the actor holds every right that the user does.

    Whoever sets a user's password or makes their token can act as them.
    """
    if actor.is_superuser or user.is_superuser:
        return actor.is_superuser
    return not _held_by(user).exclude(pk__in=_held_by(actor)).exists()


def may_grant(actor: User, group: Group) -> bool:
    return actor.is_superuser or not group.permissions.exclude(pk__in=_held_by(actor)).exists()


def _held_by(user: User) -> Any:
    # Django reports no permissions for an inactive user, who gets them back on being made active.
    return Permission.objects.filter(Q(user=user) | Q(group__user=user))
