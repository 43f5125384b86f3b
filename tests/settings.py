"""Settings for tests: a scratch data folder, and nothing from the developer's own environment.

With ASTRABOX_TEST_DATABASE_URL and ASTRABOX_TEST_REDIS_URL the suite runs on PostgreSQL and Redis.
"""

import atexit
import os
import shutil
import tempfile

for _name in [
    name for name in os.environ if name.startswith("ASTRABOX_") and not name.startswith("ASTRABOX_TEST_")
]:
    del os.environ[_name]
_home = tempfile.mkdtemp(prefix="astrabox-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ |= {
    "ASTRABOX_HOME": _home,
    "ASTRABOX_ENV_FILE": os.devnull,
    "ASTRABOX_EMBEDDING_MODEL_NAME": "none",
    "ASTRABOX_CRAWL_PAUSE_SECONDS": "0.0001",
    "ASTRABOX_DATABASE_URL": os.environ.get("ASTRABOX_TEST_DATABASE_URL", ""),
    "ASTRABOX_REDIS_URL": os.environ.get("ASTRABOX_TEST_REDIS_URL", ""),
}

from astrabox.settings import *  # noqa: E402, F403
from astrabox.settings import DATABASES, EMBEDDED, HOME  # noqa: E402

# A file, so that threads share it. Tests of durability start real servers with the real settings.
DATABASES["default"]["TEST"] = {
    "NAME": str(HOME / "test.sqlite3") if EMBEDDED else f"test_astrabox_{os.getpid()}"
}
if EMBEDDED:
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise every new test client reads all the static files.
