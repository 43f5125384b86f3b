"""The read-only view of a Deployment that its adapter is handed."""

from types import MappingProxyType
from typing import Any

from astrabox.seams.channel import Binding
from astrabox.server.address import public_url
from deployments.models import Deployment


def trigger_url(deployment: Deployment) -> str:
    return f"{public_url()}/api/v1/deployments/{deployment.pk}/trigger"


def callback_url(deployment: Deployment) -> str | None:
    path = deployment.provider.describe().callback_path if deployment.provider_installed else None
    return f"{public_url()}/api/v1/deployments/{deployment.pk}/callback/{path.lstrip('/')}" if path else None


def verifying_binding(deployment: Deployment) -> Binding:
    """Return the binding without credentials, for a request that is not yet authenticated."""
    return MappingProxyType(_shared(deployment))


def trusted_binding(deployment: Deployment, **extra: Any) -> Binding:
    """Return the binding with credentials, for sources, deliveries and other calls that we start."""
    return MappingProxyType(
        {**_shared(deployment), "channel_credentials": dict(deployment.credentials), **extra}
    )


def _shared(deployment: Deployment) -> dict[str, Any]:
    return {
        "deployment_id": str(deployment.pk),
        "agent_id": str(deployment.agent_id),
        "scene": deployment.scene,
        "channel_config": dict(deployment.channel_config),
        "secret": deployment.secret,
        "attention_policy": deployment.attention_policy,
        "source_cursor": None,
        "trigger_url": trigger_url(deployment),
        "callback_url": callback_url(deployment),
    }
