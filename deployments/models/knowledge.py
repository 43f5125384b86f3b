"""Knowledge bases, their documents and the passages that are searched. See docs/knowledge.md."""

from datetime import datetime
from urllib.parse import quote

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from astrabox.work.leases import Leased, after


class KnowledgeBase(Leased):
    """Documents from one folder, one site or uploads. Learning them is leased work on this row."""

    class Kind(models.TextChoices):
        FILES = "files", "Files"
        SITE = "site", "A site"

    class State(models.TextChoices):
        PENDING = "pending", "Waiting"
        READING = "reading", "Reading"
        LEARNING = "learning", "Learning"
        READY = "ready", "Ready"
        FAILED = "failed", "Failed"

    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.FILES)
    url = models.CharField(
        "address", max_length=500, blank=True, help_text="Only the pages under this address are read."
    )
    base_url = models.CharField(
        "base URL", max_length=500, blank=True, help_text="A file's link is this address plus its path."
    )
    refresh_hours = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(24 * 366)],
        help_text="How often a site is read again. Empty for never.",
    )
    folder = models.TextField(blank=True, editable=False)
    """What `astrabox learn` read, and a sync reads again. Nothing else can set it."""
    state = models.CharField(max_length=10, choices=State, default=State.READY, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    # These describe the version that searches see.
    version = models.CharField(max_length=32, blank=True, editable=False)
    recipe = models.CharField(max_length=64, blank=True, editable=False)
    """Names the model, and the way of cutting and counting, that its passages were made with."""
    document_count = models.PositiveIntegerField(default=0, editable=False)
    passage_count = models.PositiveIntegerField(default=0, editable=False)
    learned_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        permissions = [("crawl_site", "Can give a site's address to learn")]
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="knowledge_due")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def lock_key(self) -> str:
        """The key of the lock that every change to the base or its documents takes."""
        return f"knowledge:{self.pk}"

    @property
    def has_source(self) -> bool:
        """Whether there is a site or a folder to read again, and not only uploads."""
        return bool(self.url or self.folder)

    def next_refresh(self) -> datetime | None:
        return after(self.refresh_hours * 3600) if self.refresh_hours and self.has_source else None

    def link_to(self, name: str) -> str:
        """The address of the document with this name, if it has one."""
        if self.kind == self.Kind.SITE:
            return name
        return f"{self.base_url.rstrip('/')}/{quote(name)}" if self.base_url else ""


class Document(models.Model):
    """One version of a file or page. A changed one gets a new row, so that the old can still be searched."""

    class State(models.TextChoices):
        PENDING = "pending", "Waiting"
        READY = "ready", "Ready"
        FAILED = "failed", "Failed"

    base = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="documents")
    name = models.TextField()
    """Its path below the folder, or its URL."""
    current = models.BooleanField(default=False)
    """It is in the newest set of documents, which is the one to list."""
    live = models.BooleanField(default=False)
    """It is in the set that searches see."""
    uploaded = models.BooleanField(default=False)
    digest = models.CharField(max_length=64)
    recipe = models.CharField(max_length=64, blank=True)
    """Empty until it has its passages."""
    passage_count = models.PositiveIntegerField(default=0)
    title = models.TextField(blank=True)
    error = models.TextField(blank=True)
    text = models.TextField(blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        return self.State.FAILED if self.error else self.State.READY if self.live else self.State.PENDING

    @property
    def url(self) -> str:
        return self.base.link_to(self.name)


class Passage(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="passages")
    digest = models.BigIntegerField(db_index=True)
    """Of the model and the text that it embedded. A passage with the same one reuses the vector."""
    words = models.BinaryField()
    vector = models.BinaryField()
    headings = models.JSONField(default=list)
    text = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Passage {self.pk}"
