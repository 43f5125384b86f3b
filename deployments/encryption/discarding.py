"""Giving up the secrets whose key is lost, and keeping everything else. See docs/operations.md."""

from dataclasses import dataclass
from typing import Any

from django.db import models

from astrabox.db.locks import serialised
from astrabox.server.startup import no_server_running
from deployments.actions import audit
from deployments.encryption import keys
from deployments.encryption.rotation import secret_columns
from deployments.models import Deployment, Installation


@dataclass(frozen=True)
class Secret:
    """Where one secret is stored."""

    model: type[models.Model]
    column: str
    pk: Any

    @property
    def row(self) -> models.QuerySet[Any]:
        return self.model._base_manager.filter(pk=self.pk)

    def is_readable(self) -> bool:
        try:
            self.row.values_list(self.column).get()
        except keys.EncryptionKeyError:
            return False
        return True

    def reset(self) -> None:
        """Empty it, or make a new one if it is of a kind that we generate."""
        field: Any = self.model._meta.get_field(self.column)
        self.row.update(**{self.column: field.get_default()})

    def __str__(self) -> str:
        name = self.row.values_list("name", flat=True).get()
        return f"{self.model._meta.verbose_name} {name}: {self.column}"


def unreadable_secrets() -> list[Secret]:
    stored = (
        Secret(model, column, pk)
        for model, column in secret_columns()
        for pk in model._base_manager.values_list("pk", flat=True)
    )
    return [secret for secret in stored if not secret.is_readable()]


def discard(lost: list[Secret]) -> None:
    """Reset these secrets, under a key that this process holds or a new one.

    Their Deployments are disabled, since a platform no longer knows them by what is left.
    """
    keys.require_owner()
    with no_server_running(), serialised("keys"):
        if keys.is_missing(Installation.load().key_fingerprint):
            Installation.objects.update(key_fingerprint="")
        keys.active_key()
        for secret in lost:
            secret.reset()
        cut_off = {secret.pk for secret in lost if secret.model is Deployment}
        Deployment.objects.filter(pk__in=cut_off).exclude(scene="channel:console").update(
            enabled=False, secret_generated=True
        )
        audit(None, "secrets_discarded", Installation.load(), count=len(lost))
