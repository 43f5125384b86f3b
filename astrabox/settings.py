"""Django settings. docs/settings.md describes the ones that an operator sets."""

import secrets
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from pydantic import Field, PositiveFloat, PositiveInt

from astrabox.common import limits
from astrabox.common.files import read_or_create
from astrabox.common.redaction import remember_secret
from astrabox.console.theme import UNFOLD as UNFOLD
from astrabox.environment import load_env_file, setting

load_env_file(setting("ENV_FILE", Path(".env"), Path))

# Where things are

HOME = setting("HOME", platformdirs.user_data_path("astrabox"), Path).expanduser().resolve()
try:
    HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
except OSError as error:
    raise ImproperlyConfigured(f"ASTRABOX_HOME ({HOME}) cannot be used: {error.strerror}.") from None

# A wheel carries templates/ and docs/ inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
_BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
MANUAL_DIR = _BUNDLED / "docs"
MEDIA_ROOT = HOME / "files"

DATABASE_URL = setting("DATABASE_URL", "")
REDIS_URL = setting("REDIS_URL", "")
if bool(DATABASE_URL) != bool(REDIS_URL):
    raise ImproperlyConfigured("Set both ASTRABOX_DATABASE_URL and ASTRABOX_REDIS_URL, or neither.")
if DATABASE_URL and not DATABASE_URL.startswith(("postgres://", "postgresql://")):
    raise ImproperlyConfigured("ASTRABOX_DATABASE_URL must start with postgresql://.")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("ASTRABOX_REDIS_URL must start with redis:// or rediss://.")
EMBEDDED = not DATABASE_URL

PUBLIC_URL = setting("PUBLIC_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
    raise ImproperlyConfigured("ASTRABOX_PUBLIC_URL must look like https://bot.example.com, with no path.")

# Keys

SECRET_KEY = setting("SECRET_KEY", "") or read_or_create(
    HOME / "secret_key", lambda: secrets.token_urlsafe(50)
)
ENCRYPTION_KEYS = setting("ENCRYPTION_KEYS", "").replace(",", " ").split()
ADMIN_PASSWORD = setting("ADMIN_PASSWORD", "")

# Models

MODEL_PROVIDER_URLS = {
    "openai": "https://api.openai.com/v1",
    "openai_responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "azure": "",  # Each customer has an address of their own.
    "google": "https://generativelanguage.googleapis.com",
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "mistral": "https://api.mistral.ai",
    "ollama": "http://localhost:11434/v1",
}
MODEL_PROVIDER = setting("MODEL_PROVIDER", "openai", Literal[tuple(MODEL_PROVIDER_URLS)])
MODEL_NAME = setting("MODEL_NAME", "")
MODEL_BASE_URL = setting("MODEL_BASE_URL", "")
if not (MODEL_BASE_URL or MODEL_PROVIDER_URLS[MODEL_PROVIDER]):
    raise ImproperlyConfigured(f"ASTRABOX_MODEL_BASE_URL must be set for the provider {MODEL_PROVIDER}.")
MODEL_API_KEY = setting("MODEL_API_KEY", "")
_Price = Annotated[float, Field(ge=0, le=10**9)]
MODEL_INPUT_PRICE: float | None = setting("MODEL_INPUT_PRICE", None, _Price)
MODEL_OUTPUT_PRICE: float | None = setting("MODEL_OUTPUT_PRICE", None, _Price)
MODEL_CONTEXT_WINDOW = setting("MODEL_CONTEXT_WINDOW", 32_000, PositiveInt)
MODEL_MAX_OUTPUT_TOKENS = setting("MODEL_MAX_OUTPUT_TOKENS", 4096, PositiveInt)
TITLE_MODEL_ENABLED = setting("TITLE_MODEL_ENABLED", True)
TITLE_MODEL_NAME = setting("TITLE_MODEL_NAME", "")
TITLE_MODEL_BASE_URL = setting("TITLE_MODEL_BASE_URL", "")
TITLE_MODEL_API_KEY = setting("TITLE_MODEL_API_KEY", "")
TRANSCRIBE_MODEL_NAME = setting("TRANSCRIBE_MODEL_NAME", "")
TRANSCRIBE_BASE_URL = setting("TRANSCRIBE_BASE_URL", "")
TRANSCRIBE_API_KEY = setting("TRANSCRIBE_API_KEY", "")
TRANSCRIBE_LOCAL_MODEL = setting("TRANSCRIBE_LOCAL_MODEL", "")
EMBEDDING_BASE_URL = setting("EMBEDDING_BASE_URL", "")
EMBEDDING_MODEL_NAME = setting(
    "EMBEDDING_MODEL_NAME", "" if EMBEDDING_BASE_URL else "Xenova/all-MiniLM-L6-v2"
)
EMBEDDING_API_KEY = setting("EMBEDDING_API_KEY", "")
if not EMBEDDING_MODEL_NAME:
    raise ImproperlyConfigured(
        "Set ASTRABOX_EMBEDDING_MODEL_NAME to a model that the embedding endpoint serves."
    )
CHANNEL_ACCOUNT_RESOLVER = setting("CHANNEL_ACCOUNT_RESOLVER", "links")

for _secret in (
    SECRET_KEY,
    MODEL_API_KEY,
    TITLE_MODEL_API_KEY,
    TRANSCRIBE_API_KEY,
    EMBEDDING_API_KEY,
    *ENCRYPTION_KEYS,
):
    remember_secret(_secret)
for _url in (DATABASE_URL, REDIS_URL):
    remember_secret(unquote(urlsplit(_url).password or ""))

# Waits, timeouts and retry windows


def _seconds(name: str, default: float) -> float:
    return setting(f"{name}_SECONDS", default, PositiveFloat)


LEASE_SECONDS = _seconds("LEASE", 15)
SWEEP_SECONDS = _seconds("SWEEP", 2)
RETRY_FIRST_SECONDS = _seconds("RETRY_FIRST", 1)
SHUTDOWN_SECONDS = _seconds("SHUTDOWN", 8)
PLUGIN_TIMEOUT_SECONDS = _seconds("PLUGIN_TIMEOUT", 30)
JUDGE_TIMEOUT_SECONDS = _seconds("JUDGE_TIMEOUT", 30)
JUDGE_RETRY_SECONDS = _seconds("JUDGE_RETRY", 15 * 60)
QUOTE_WAIT_SECONDS = _seconds("QUOTE_WAIT", 5)
OBSERVATION_WAIT_SECONDS = _seconds("OBSERVATION_WAIT", 24 * 3600)
MESSAGE_STALE_SECONDS = _seconds("MESSAGE_STALE", 24 * 3600)
SCHEDULE_LATE_SECONDS = _seconds("SCHEDULE_LATE", 3600)
HOOK_GATHER_SECONDS = _seconds("HOOK_GATHER", 2)
HOOK_GAP_SECONDS = _seconds("HOOK_GAP", 60)
HOOK_REPEAT_SECONDS = _seconds("HOOK_REPEAT", 600)
MODEL_TIMEOUT_SECONDS = _seconds("MODEL_TIMEOUT", 120)
TURN_TIMEOUT_SECONDS = _seconds("TURN_TIMEOUT", 15 * 60)
TURN_ATTEMPTS = setting("TURN_ATTEMPTS", 6, PositiveInt)
QUESTION_SECONDS = _seconds("QUESTION", 3600)
HANDOVER_SECONDS = _seconds("HANDOVER", 24 * 3600)
DEFERRED_TURN_SECONDS = _seconds("DEFERRED_TURN", 3600)
DELIVERY_TIMEOUT_SECONDS = _seconds("DELIVERY_TIMEOUT", 30)
DELIVERY_RETRY_SECONDS = _seconds("DELIVERY_RETRY", 24 * 3600)
EMBEDDING_TIMEOUT_SECONDS = _seconds("EMBEDDING_TIMEOUT", 4)
CRAWL_PAUSE_SECONDS = _seconds("CRAWL_PAUSE", 0.1)
WORKER_TURNS = setting("WORKER_TURNS", 256, PositiveInt)

RETENTION_DAYS = setting("RETENTION_DAYS", 0, Annotated[int, Field(ge=0, le=36_500)])
# A message's row is what recognises its redelivery. No platform redelivers after more than a day or two.
FEWEST_ROWS_DAYS = 7
RETENTION_ROWS_DAYS = setting("RETENTION_ROWS_DAYS", 0, Annotated[int, Field(ge=0, le=36_500)])
if 0 < RETENTION_ROWS_DAYS < FEWEST_ROWS_DAYS:
    raise ImproperlyConfigured(
        f"ASTRABOX_RETENTION_ROWS_DAYS must be 0 or at least {FEWEST_ROWS_DAYS}, so that a message "
        "which a platform sends again is still recognised."
    )

# Storage and tasks

if EMBEDDED:
    _database: dict[str, Any] = {
        "ENGINE": "astrabox.db.backends.sqlite",
        "NAME": HOME / "astrabox.sqlite3",
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "cached_statements": 256,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-640",
        },
    }
    CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
    _heartbeat: dict[str, Any] = {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": HOME / "heartbeat",
    }
    CELERY_BROKER_URL = "memory://localhost/"
    CELERY_BROKER_TRANSPORT = "astrabox.server.broker:Transport"
else:
    _database = environ.Env.db_url_config(DATABASE_URL, engine="astrabox.db.backends.postgresql")
    _database["OPTIONS"] = {
        "pool": {
            "min_size": 1,
            "max_size": setting("DATABASE_CONNECTIONS", 8, PositiveInt),
            "timeout": 2.5,
            # Its pauses double until it gives up, and would outlast an outage by minutes.
            "reconnect_timeout": 2,
        },
        "connect_timeout": 3,
        # Only `astrabox.db.statements` binds on the server, so only its statements are prepared.
        "prepare_threshold": 5,
        # `restore` tells other processes' connections from its own by this.
        "application_name": f"astrabox-{secrets.token_hex(4)}",
        # A frozen process must not hold a Team's lock for longer than this.
        "options": "-c idle_in_transaction_session_timeout=10s",
        **_database.get("OPTIONS", {}),
    }
    # The other Redis layer times out after five idle seconds with redis-py 8.
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [REDIS_URL]},
        }
    }
    _heartbeat = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": [REDIS_URL],
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    }
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "ack_emulation": False,
        "socket_connect_timeout": 1,
        "socket_timeout": 5,
    }

DATABASES = {"default": _database}
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}, "heartbeat": _heartbeat}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
CELERY_WORKER_TIMER_PRECISION = 0.1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_DISABLE_RATE_LIMITS = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BEAT_SCHEDULE = {
    "sweep": {"task": "astrabox.sweep", "schedule": SWEEP_SECONDS, "options": {"expires": SWEEP_SECONDS * 5}}
}
if RETENTION_DAYS or RETENTION_ROWS_DAYS:
    CELERY_BEAT_SCHEDULE["prune"] = {"task": "astrabox.prune", "schedule": 3600, "options": {"expires": 3600}}

# Django

INSTALLED_APPS = [
    # Earlier apps win where two offer the same template or command.
    "channels_app",
    "judges",
    "inbox",
    "deployments",
    "astrabox",
    "unfold",
    "django.contrib.admin.apps.SimpleAdminConfig",  # Workers need no pages: urls.py finds them.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "knox",
    "drf_spectacular",
]
MIDDLEWARE = [
    "astrabox.operations.probes.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "deployments.repeated_forms.ActOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
# Not in a cookie, which would be lost with the first response to a double click.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_BUNDLED / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "astrabox.urls"
ASGI_APPLICATION = "astrabox.asgi.application"
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES

ALLOWED_HOSTS = [_public.hostname, "localhost", "127.0.0.1", "[::1]"] if PUBLIC_URL else ["*"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    # A platform does not follow a redirect with its message, and `say` calls over loopback.
    SECURE_REDIRECT_EXEMPT = ["^api/"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Subdomains and the browsers' preload list are for the domain's owner to decide on.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["astrabox.api.access.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["astrabox.api.access.ModelPermissions"],
    "DEFAULT_PARSER_CLASSES": ["astrabox.api.requests.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "astrabox.api.pagination.CursorPagination",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "astrabox.api.errors.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
}
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer", "TOKEN_TTL": None}
SPECTACULAR_SETTINGS = {
    "TITLE": "AstraBox",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "ENUM_NAME_OVERRIDES": {
        "AttentionPolicyEnum": "deployments.models.POLICY_NAMES",
        "KnowledgeStateEnum": "deployments.models.KnowledgeBase.State",
        "DocumentStateEnum": "deployments.models.Document.State",
        "InboxStateEnum": "inbox.models.InboxState.values",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "astrabox.common.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    # Libraries stay at warnings: below that, HTTP clients log addresses that hold tokens.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "pypdf": {"level": "CRITICAL"},  # A damaged PDF is listed with its cause.
        **{
            package: {"level": setting("LOG_LEVEL", "INFO", Literal["DEBUG", "INFO", "WARNING", "ERROR"])}
            for package in ("astrabox", "channels_app", "deployments", "inbox", "judges")
        },
    },
}
