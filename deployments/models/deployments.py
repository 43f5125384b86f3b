import uuid
import zoneinfo
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from astrabox import plugins
from astrabox.common import limits
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelProvider
from deployments.access import POLICY_ALIASES, Access
from deployments.fields import EncryptedJSONField
from deployments.models.agents import Agent
from deployments.models.base import Configured, new_secret, validate_names

SCENE_PREFIX = "channel:"


@cache
def timezone_names() -> list[str]:
    """The IANA names that a Deployment may use. `localtime` is left out, as it differs between machines."""
    return sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})


def validate_timezone(name: str) -> None:
    if name != "UTC" and name not in timezone_names():
        raise ValidationError(f"{name!r} is not a known time zone. Use an IANA name, such as Europe/Berlin.")


class Policy(models.TextChoices):
    ALL = "all", "Answer every message"
    PROACTIVE = "proactive", "Let the judge decide on every message"
    PARTICIPATED = "participated", "Let the judge decide where the Agent has already answered"
    DIGEST = "digest", "Read the room in batches, and speak if there is something to add"
    MENTIONS = "mentions", "Answer when addressed, knowing what was said before"
    SILENT = "silent", "Answer when addressed, and read the room only on request"
    NEVER = "never", "Never start a reply"


POLICY_NAMES = [*Policy.values, *POLICY_ALIASES]
"""Every name that the API and the command line accept for a policy."""


class AccessMode(models.TextChoices):
    OPEN = "open", "Anyone, in any chat"
    RULES = "rules", "Only the chats and people that the rules name"


class ExecutionMode(models.TextChoices):
    OWNER = "owner", "The Agent's owner"
    ACCOUNT = "account", "One fixed account"
    LINKED = "linked", "Each sender's linked account"


class Deployment(Configured):
    """One Agent on one platform account. Change it through `deployments.actions`."""

    class OnUnknown(models.TextChoices):
        RESEND = "resend", "Send again, which may post twice"
        HOLD = "hold", "Hold it for an operator"

    class Answerers(models.TextChoices):
        ASKER = "asker", "The person who started the Turn, and owners"
        MEMBERS = "members", "Every member of the chat"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=100, unique=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="deployments")
    scene = models.CharField(max_length=80)
    enabled = models.BooleanField(default=True)
    revision = models.PositiveIntegerField(default=1, editable=False)
    is_starter = models.BooleanField(default=False, editable=False)
    timezone = models.CharField("time zone", max_length=64, default="UTC", validators=[validate_timezone])

    channel_config = models.JSONField(default=dict, blank=True)
    credentials: Any = EncryptedJSONField(default=dict)
    secret: Any = EncryptedJSONField(default=new_secret)
    secret_generated = models.BooleanField(default=True, editable=False)

    attention_policy = models.CharField(max_length=20, choices=Policy, default=Policy.MENTIONS)
    response_instruction = models.TextField(blank=True, max_length=limits.INSTRUCTION_CHARS)
    screen_chatter = models.BooleanField(
        default=False, help_text="Decline plain chatter by rule, before the judge is paid."
    )
    unprompted_per_hour = models.PositiveIntegerField(
        null=True,
        blank=True,
        help_text="The most replies that nobody asked for, per chat. Empty for no limit.",
    )
    digest_size = models.PositiveSmallIntegerField(default=5, validators=[MinValueValidator(1)])
    digest_seconds = models.FloatField(
        default=30, validators=[MinValueValidator(0), MaxValueValidator(43_200)]
    )
    debounce_seconds = models.FloatField(
        default=0,
        validators=[MinValueValidator(0), MaxValueValidator(300)],
        help_text="Wait this long after a message, so that a burst becomes one Turn.",
    )

    wait_for_people_seconds = models.FloatField(
        default=0,
        validators=[MinValueValidator(0), MaxValueValidator(limits.WAIT_FOR_PEOPLE_SECONDS)],
        help_text="Give people this long to answer a message that does not address the Agent.",
    )
    require_sources = models.BooleanField(
        default=False, help_text="Answer only from the Agent's knowledge, with a citation."
    )
    review_unprompted = models.BooleanField(
        default=False, help_text="Hold a reply that nobody asked for until somebody approves it."
    )
    helpers = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_names],
        help_text="The sender IDs of the people whom the Agent hands over to.",
    )

    allowed_participants = models.JSONField(
        "allowed senders",
        default=list,
        blank=True,
        validators=[validate_names],
        help_text="Empty for anyone.",
    )
    access_mode = models.CharField(max_length=10, choices=AccessMode, default=AccessMode.OPEN)
    access = models.JSONField(default=dict, blank=True)
    chat_policy = models.CharField(max_length=100, blank=True)
    question_answerers = models.CharField(max_length=10, choices=Answerers, default=Answerers.ASKER)

    execution_mode = models.CharField(max_length=10, choices=ExecutionMode, default=ExecutionMode.OWNER)
    execution_account = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    on_unknown_delivery = models.CharField(max_length=10, choices=OnUnknown, default=OnUnknown.RESEND)

    class Meta:
        permissions = [("change_execution_mode", "Can choose the account that a deployment runs as")]

    def __str__(self) -> str:
        return self.name

    @property
    def provider_name(self) -> str:
        return self.scene.removeprefix(SCENE_PREFIX)

    @property
    def provider_installed(self) -> bool:
        return self.provider_name in plugins.channels.installed

    @property
    def provider(self) -> ChannelProvider:
        if not self.provider_installed:
            raise APIError("PROVIDER_MISSING", f"No adapter for {self.scene} is installed.", 503)
        return plugins.channels.installed[self.provider_name]

    @property
    def zone(self) -> zoneinfo.ZoneInfo:
        return zoneinfo.ZoneInfo(self.timezone)

    @cached_property
    def rules(self) -> Access:
        return Access.parse(self.access)


class AccountLink(models.Model):
    """The account that a sender runs as under the `links` resolver."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="account_links")
    participant = models.CharField(max_length=limits.KEY_CHARS)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["deployment", "participant"], name="one_account_per_sender")
        ]

    def __str__(self) -> str:
        return f"{self.participant} as {self.user}"
