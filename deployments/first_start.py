"""What a first start makes: the encryption key, the user `admin` and the starter Agent."""

import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.dispatch import receiver

from astrabox import plugins
from astrabox.signals import preparing
from deployments.actions.agents import follow_default_model
from deployments.encryption import keys
from deployments.models import DEFAULT_ROLE, Agent, Deployment, Role

LINKS_RESOLVER = "links"

_STARTER_INSTRUCTIONS = (
    "You are the assistant that comes with AstraBox. Be brief and practical. "
    "For a question about AstraBox itself, search your notes, which hold its manual."
)


@receiver(preparing)
@transaction.atomic
def prepare(**_: Any) -> str:
    _check_resolver()
    keys.active_key()
    Role.objects.get_or_create(name=DEFAULT_ROLE)
    line = "Log in as admin. To reset the password, run: astrabox changepassword admin"
    if not User.objects.filter(is_superuser=True).exists():
        password = settings.ADMIN_PASSWORD or secrets.token_urlsafe(12)
        admin, _created = User.objects.update_or_create(
            username="admin", defaults={"is_superuser": True, "is_staff": True, "is_active": True}
        )
        admin.set_password(password)
        admin.save()
        shown = "from ASTRABOX_ADMIN_PASSWORD" if settings.ADMIN_PASSWORD else f"{password} (shown only once)"
        line = f"Log in as admin with the password {shown}"
        if not Agent.objects.exists():
            _make_starter(admin)
    follow_default_model()
    return line


def _make_starter(owner: User) -> None:
    agent = Agent.objects.create(
        name="Astra",
        instructions=_STARTER_INSTRUCTIONS,
        knows_manual=True,
        follows_default_model=True,
        owner=owner,
    )
    Deployment.objects.create(name="starter", agent=agent, scene="channel:generic_json", is_starter=True)


def _check_resolver() -> None:
    installed = plugins.account_resolvers.installed
    if LINKS_RESOLVER in installed:
        raise plugins.PluginError(
            f"The channel_accounts plugin {LINKS_RESOLVER!r} has the built-in one's name."
        )
    if settings.CHANNEL_ACCOUNT_RESOLVER not in (known := [LINKS_RESOLVER, *installed]):
        raise plugins.PluginError(
            f"ASTRABOX_CHANNEL_ACCOUNT_RESOLVER is {settings.CHANNEL_ACCOUNT_RESOLVER!r}, "
            f"but the installed resolvers are: {', '.join(known)}."
        )
