import re

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from deployments.models.base import Configured, every_tool, validate_names

DEFAULT_ROLE = "default"


class Role(Configured):
    """What the Agent is told, and may do, in the chats whose rule names this role."""

    name = models.CharField(max_length=100, unique=True)
    instructions = models.TextField(blank=True)
    tools = models.JSONField(
        default=every_tool, blank=True, validators=[validate_names], help_text="Which of the Agent's tools."
    )
    approve = models.JSONField(
        default=list, blank=True, validators=[validate_names], help_text="Tools that need approval here."
    )
    contexts = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_names],
        help_text="The feature contexts that it admits.",
    )
    channels = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_names],
        help_text="Other groups that channel_read reaches.",
    )
    knowledge = models.JSONField(
        null=True, blank=True, help_text="Which of the Agent's knowledge bases. Null for all of them."
    )

    def __str__(self) -> str:
        return self.name


def validate_pattern(value: str) -> None:
    try:
        re.compile(value)
    except re.error as error:
        raise ValidationError(f"This is not a regular expression: {error}.") from None


class FeatureContext(Configured):
    """Instructions and tools that a Turn gets only while it is about one subject."""

    name = models.CharField(max_length=100, unique=True)
    instructions = models.TextField(blank=True)
    tools = models.JSONField(default=list, blank=True, validators=[validate_names])
    when = models.CharField(
        max_length=500,
        blank=True,
        validators=[validate_pattern],
        help_text="A regular expression that attaches it. Its first group, if any, is the entity.",
    )
    keep = models.PositiveSmallIntegerField(
        default=3, validators=[MinValueValidator(1)], help_text="How many Turns it stays attached for."
    )

    def __str__(self) -> str:
        return self.name
