"""Checking a Deployment's platform settings with its adapter, before they are saved."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.conf import settings

from astrabox.common.payloads import storable
from astrabox.common.redaction import describe_error, redact, remember_secret
from astrabox.common.utils.errors import APIError
from astrabox.work import aio
from deployments.actions.records import Draft, refuse
from deployments.bindings import trusted_binding
from deployments.models import Deployment


def settle(draft: Draft[Deployment], changes: Mapping[str, Any]) -> None:
    """Check the draft's platform settings with its adapter, and keep the values that it accepted."""
    row = draft.row
    if draft.is_new or {"channel_config", "credentials"} & set(changes):
        _normalize(draft, changes.get("credentials") or {})
    if draft.touches("channel_config", "secret"):
        with errors_on("secret"):
            row.provider.check_secret(
                secret=row.secret, generated=row.secret_generated, config=row.channel_config
            )
    if draft.touches("channel_config", "credentials"):
        with errors_on("credentials" if row.credentials else "channel_config"):
            checking = row.provider.validate_configuration(
                config=row.channel_config, credentials=row.credentials
            )
            config, credentials = aio.run(checking, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
            row.channel_config, row.credentials = storable(config), dict(credentials)
    require_own_account(draft)
    if row.enabled and draft.touches("channel_config", "credentials", "secret", "enabled"):
        with errors_on("channel_config"):
            aio.run(
                row.provider.activate(binding=trusted_binding(row)), timeout=settings.PLUGIN_TIMEOUT_SECONDS
            )


def require_own_account(draft: Draft[Deployment]) -> None:
    """Refuse to put an enabled Deployment on another's platform account. A stored pair stays editable."""
    if not draft.touches("channel_config", "enabled"):
        return
    known = [] if draft.is_new else sharing_account_with(draft.original)
    if other := next((each for each in sharing_account_with(draft.row) if each not in known), None):
        problem = (
            f"The Deployment “{other}” already uses this platform account, and the two would compete for "
            "its messages. Disable one of them, or give this one an account of its own."
        )
        raise APIError("ACCOUNT_IN_USE", problem, 409, fields={"enabled": [problem]})


def sharing_account_with(deployment: Deployment) -> list[Deployment]:
    """Return the other Deployments that are enabled on the same platform account as this enabled one."""
    keys = deployment.provider.describe().account_fields if deployment.provider_installed else ()
    if not (keys and deployment.enabled):
        return []
    others = Deployment.objects.filter(scene=deployment.scene, enabled=True).exclude(pk=deployment.pk)
    return [
        other
        for other in others.only("name", "channel_config").order_by("created_at")
        if all(_overlap(deployment.channel_config.get(key), other.channel_config.get(key)) for key in keys)
    ]


def _overlap(ours: Any, theirs: Any) -> bool:
    return ours is None or theirs is None or ours == theirs


def _normalize(draft: Draft[Deployment], given: Mapping[str, Any]) -> None:
    row, stored = draft.row, draft.original
    if not isinstance(row.channel_config, dict):
        raise refuse("channel_config", "Give a JSON object.")
    remember_secret(given)
    derived = {field.key for field in row.provider.describe().config_fields if field.derived}
    with errors_on("channel_config"):
        row.channel_config = row.provider.normalize_config(
            {key: value for key, value in row.channel_config.items() if key not in derived}
            | {key: value for key, value in stored.channel_config.items() if key in derived}
        )
    kept = stored.credentials
    if kept and addresses(row.channel_config) != addresses(stored.channel_config):
        if not given:
            raise refuse("credentials", "The address changed, so enter the credentials again.")
        kept = {}
    with errors_on("credentials"):
        row.credentials = row.provider.normalize_credentials({**kept, **given})


def addresses(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say where credentials are sent."""
    return {
        key: value
        for key, value in config.items()
        if "://" in str(value) or key.endswith(("url", "host", "endpoint", "server"))
    }


@contextmanager
def errors_on(field: str) -> Iterator[None]:
    """Turn whatever the block raises into a refusal that names `field`."""
    try:
        yield
    except APIError as error:
        message = redact(error.message)
        raise APIError(error.code, message, error.status_code, fields={field: [message]}) from None
    except ValueError as error:
        raise refuse(field, redact(str(error))) from None
    except TimeoutError:
        raise refuse(field, "The platform did not answer in time.") from None
    except Exception as error:
        raise refuse(field, describe_error(error)) from None
