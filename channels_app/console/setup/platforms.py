"""What the console takes from an adapter: its form fields, setup aids and diagnosis."""

import logging
from dataclasses import replace
from typing import Any

from django import forms
from django.conf import settings

from astrabox import plugins
from astrabox.common.redaction import describe_error, redact
from astrabox.seams.channel import ChannelDescriptor, ChannelField, ChannelProvider, ChannelSetupAid
from astrabox.work import aio
from deployments.admin.fields import NumberField, SecretField
from deployments.bindings import trusted_binding, verifying_binding
from deployments.models import Deployment

logger = logging.getLogger(__name__)

CONSOLE = "console"
"""Its Deployments are made by the chat page."""


def choosable() -> dict[str, ChannelDescriptor]:
    installed = plugins.channels.installed
    return {f"channel:{name}": installed[name].describe() for name in installed if name != CONSOLE}


def label_of(deployment: Deployment) -> str:
    return deployment.provider.describe().label if deployment.provider_installed else deployment.scene


def takes_requests(deployment: Deployment) -> bool:
    """Whether the platform posts to the trigger address, so that somebody needs it and its secret."""
    return (
        deployment.provider_installed
        and deployment.provider_name != CONSOLE
        and not deployment.provider.uses_source(config=deployment.channel_config)
    )


def setting_field(spec: ChannelField, stored: Any) -> forms.Field:
    options = _options(spec) | {"initial": spec.default if stored is None else stored}
    match spec.kind:
        case "boolean":
            options["required"] = False
            return forms.BooleanField(**options)
        case "select":
            unset = [("", "Not set")] if spec.default is None else []
            return forms.ChoiceField(choices=[*unset, *_choices(spec)], **options)
        case "number":
            return NumberField(widget=forms.NumberInput(_placeholder(spec)), **options)
    return forms.CharField(widget=forms.TextInput(_placeholder(spec)), **options)


def credential_field(spec: ChannelField) -> forms.Field:
    """Build the form field for a credential.

    It never shows what is stored, so every kind can be left empty.
    """
    options = _options(spec)
    hidden = forms.PasswordInput({"autocomplete": "new-password", **_placeholder(spec)})
    match spec.kind:
        case "boolean":
            answers = [("", ""), ("yes", "Yes"), ("no", "No")]
            return forms.TypedChoiceField(choices=answers, coerce="yes".__eq__, **options)
        case "select":
            return forms.ChoiceField(choices=[("", ""), *_choices(spec)], **options)
        case "number":
            return NumberField(widget=hidden, **options)
    return SecretField(widget=hidden, **options)


def _options(spec: ChannelField) -> dict[str, Any]:
    return {
        "label": spec.label,
        "help_text": spec.help or "",
        "required": spec.required and spec.default is None,
    }


def _choices(spec: ChannelField) -> list[tuple[str, str]]:
    return [(option, option) for option in spec.options]


def _placeholder(spec: ChannelField) -> dict[str, str]:
    return {"placeholder": spec.placeholder} if spec.placeholder else {}


def setup_aids(provider: ChannelProvider, deployment: Deployment | None) -> list[ChannelSetupAid]:
    descriptor = provider.describe()
    try:
        aids = list(provider.setup_aids(binding=verifying_binding(deployment) if deployment else None))
    except Exception:
        # The form is where a broken Deployment is fixed, so it must open.
        logger.exception("The %s adapter could not give its setup aids.", provider.name)
        aids = []
    links = {
        "Where bots are managed": descriptor.setup_url,
        "The platform's documentation": descriptor.documentation_url,
    }
    aids += [ChannelSetupAid(label, url) for label, url in links.items() if url not in [a.url for a in aids]]
    on_the_web = [aid if _is_web_address(aid.url) else replace(aid, url=None) for aid in aids]
    return [aid for aid in on_the_web if aid.url or aid.text]


def _is_web_address(url: str | None) -> bool:
    return url is not None and url.startswith(("https://", "http://"))


def problems_at_platform(deployment: Deployment) -> list[str]:
    try:
        aio.run(
            deployment.provider.validate_configuration(
                config=deployment.channel_config, credentials=deployment.credentials
            ),
            timeout=settings.PLUGIN_TIMEOUT_SECONDS,
        )
        asking = deployment.provider.diagnose(binding=trusted_binding(deployment))
        diagnosis = aio.run(asking, timeout=settings.PLUGIN_TIMEOUT_SECONDS)
    except Exception as error:
        return [describe_error(error)]
    return [redact(problem) for problem in (*diagnosis.problems, diagnosis.hears_only_mentions) if problem]
