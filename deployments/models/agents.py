import uuid
from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from deployments.fields import EncryptedJSONField
from deployments.models.base import Configured, new_secret, validate_names


def _amount(help_text: str) -> "models.FloatField[float | None, float | None]":
    """An optional sum of money."""
    within = [MinValueValidator(0), MaxValueValidator(10**9)]
    return models.FloatField(null=True, blank=True, validators=within, help_text=help_text)


class Team(Configured):
    """A group of Agents whose replies in a common room are visible to one another."""

    name = models.CharField(max_length=100, unique=True)

    def __str__(self) -> str:
        return self.name


class ModelEndpoint(Configured):
    class Provider(models.TextChoices):
        OPENAI = "openai", "OpenAI, or any compatible server"
        OPENAI_RESPONSES = "openai_responses", "A server with OpenAI's Responses API"
        ANTHROPIC = "anthropic", "Anthropic"
        AZURE = "azure", "Azure OpenAI"
        GOOGLE = "google", "Google Gemini"
        DEEPSEEK = "deepseek", "DeepSeek"
        OPENROUTER = "openrouter", "OpenRouter"
        MISTRAL = "mistral", "Mistral"
        OLLAMA = "ollama", "Ollama"

    name = models.CharField(max_length=100, unique=True)
    provider = models.CharField(max_length=20, choices=Provider, default=Provider.OPENAI)
    model_name = models.CharField(max_length=200, help_text="The model's ID at the provider.")
    base_url = models.CharField(
        "base URL", max_length=500, blank=True, help_text="Empty for the provider's own."
    )
    api_key: Any = EncryptedJSONField(default=str)
    context_window = models.PositiveIntegerField(
        default=32_000, validators=[MinValueValidator(256)], help_text="In tokens. History is cut to fit."
    )
    max_output_tokens = models.PositiveIntegerField(default=4096, validators=[MinValueValidator(1)])
    is_default = models.BooleanField("default model", default=False)
    fallback = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        help_text="Takes over on an outage, a rate limit or a spent quota.",
    )
    input_price = _amount("Per million tokens. Empty for the list price.")
    output_price = _amount("Per million tokens. Empty for the list price.")

    class Meta:
        verbose_name = "model"
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"], condition=models.Q(is_default=True), name="one_default_model"
            )
        ]

    def __str__(self) -> str:
        return self.name


class McpServer(Configured):
    """A source of tools, which are named `<server>_<tool>`."""

    class Transport(models.TextChoices):
        HTTP = "http", "HTTP"
        STDIO = "stdio", "A local command"

    name = models.CharField(
        max_length=24,
        unique=True,
        validators=[RegexValidator(r"^[a-z][a-z0-9-]*\Z", "Use lower-case letters, digits and dashes.")],
    )
    transport = models.CharField(max_length=10, choices=Transport, default=Transport.HTTP)
    url = models.CharField("URL", max_length=500, blank=True)
    command = models.JSONField(
        default=list, blank=True, validators=[validate_names], help_text="The program and its arguments."
    )
    secrets: Any = EncryptedJSONField(default=dict)
    """HTTP headers, or the command's environment."""
    needs_approval = models.BooleanField(default=True, help_text="Ask in the chat before each call.")
    timeout_seconds = models.PositiveIntegerField(default=60, validators=[MinValueValidator(1)])

    class Meta:
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.name


class Agent(Configured):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=100)
    instructions = models.TextField(blank=True)
    notes = models.TextField(
        blank=True, help_text="Markdown that the faq runtime and search_notes answer from."
    )
    knows_manual = models.BooleanField(default=False, help_text="Add AstraBox's manual to the notes.")
    knowledge = models.JSONField(default=list, blank=True, help_text="The knowledge bases that it searches.")
    min_confidence = models.FloatField(
        default=0.5,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="How sure a search must be of an answer. Lower answers more; higher declines more.",
    )
    runtime = models.CharField(max_length=64, default="model")
    runtime_config = models.JSONField(default=dict, blank=True)
    secret: Any = EncryptedJSONField(default=new_secret)
    """Signs the requests of the `http` runtime."""
    headers: Any = EncryptedJSONField(null=True)
    """Sent with each request of the `http` and `a2a` runtimes. Null when there are none."""
    model = models.ForeignKey(
        ModelEndpoint, models.PROTECT, null=True, blank=True, help_text="Empty for the default model."
    )
    tools = models.JSONField(
        default=list,
        blank=True,
        validators=[validate_names],
        help_text="The plugin and MCP tools that it may use, by name. * matches any text.",
    )
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="agents")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    archived = models.BooleanField(default=False)
    max_concurrent_turns = models.PositiveIntegerField(default=200, validators=[MinValueValidator(1)])
    daily_token_budget = models.PositiveBigIntegerField(
        null=True, blank=True, help_text="For Turns and judging together, per UTC day. Empty for no limit."
    )
    monthly_budget = _amount("In the currency of the prices, per UTC month. Empty for no limit.")
    has_answers = models.BooleanField(default=False, editable=False)
    """Set with its first saved answer, so that no other Agent's search pays for looking."""
    follows_default_model = models.BooleanField(default=False, editable=False)
    """The starter Agent's runtime is `model` when there is a default model and `faq` when not."""

    def __str__(self) -> str:
        return self.name

    @property
    def team_key(self) -> str:
        """The key of the Agent's Team, or of the Agent itself when it has none."""
        return f"team:{self.team_id}" if self.team_id else f"agent:{self.pk}"
