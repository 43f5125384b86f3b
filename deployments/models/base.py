import secrets
import string
import uuid
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import models

M = TypeVar("M", bound=models.Model)


class Installation(models.Model):
    """The one row of facts about the database as a whole."""

    key_fingerprint = models.CharField(max_length=64, blank=True)
    configuration_stamp = models.CharField(max_length=32, blank=True)
    """Changes with any configuration, which tells every process to drop its cached copy."""

    class Meta:
        permissions = [("view_metrics", "Can read /metrics")]

    def __str__(self) -> str:
        return "Installation"

    @classmethod
    def load(cls) -> "Installation":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def restamp(cls) -> None:
        stamp = {"configuration_stamp": uuid.uuid4().hex}
        # The row nearly always exists, and then one statement is enough.
        if not cls.objects.filter(pk=1).update(**stamp):
            cls.objects.update_or_create(pk=1, defaults=stamp)


class ConfiguredQuerySet(models.QuerySet[M]):
    def update(self, **changes: Any) -> int:
        # Saving and deleting restamp through signals, which `update` does not send.
        count = super().update(**changes)
        Installation.restamp()
        return count


class Configured(models.Model):
    """A row that `deployments.cache` caches."""

    created_at = models.DateTimeField(auto_now_add=True)

    objects = ConfiguredQuerySet.as_manager()

    class Meta:
        abstract = True


def new_secret() -> str:
    """Make a Standard Webhooks secret. It has only letters and digits, to suit Telegram's header too."""
    return "whsec_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(44))


def validate_names(value: object) -> None:
    if not isinstance(value, list) or not all(isinstance(item, str) and item.strip() for item in value):
        raise ValidationError('Give a list of texts, such as ["one", "two"].')


def every_tool() -> list[str]:
    return ["*"]
