"""A migrated database with no rows, made once for each set of migrations, for tests and installs to copy."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from filelock import FileLock

_ROOT = Path(__file__).parents[2]
_SCHEMA_FILES = [_ROOT / "constraints.txt", *sorted(_ROOT.glob("*/migrations/*.py"))]
_NAME = f"astrabox_blank_{hashlib.sha256(b''.join(map(Path.read_bytes, _SCHEMA_FILES))).hexdigest()[:16]}"
_FOLDER = Path(tempfile.gettempdir()) / f"{_NAME}_{os.getuid()}"
_FILE = "astrabox.sqlite3"
_LOCK = FileLock(f"{_FOLDER}.lock")


def copy_to(env):
    """Give the install with this environment the tables, unless it has some."""
    if url := env.get("ASTRABOX_DATABASE_URL"):
        with psycopg.connect(url) as own:
            has_tables = own.execute("SELECT to_regclass('django_migrations')").fetchone()[0]
        if not has_tables:
            copy_on_server(url, env["ASTRABOX_REDIS_URL"], urlsplit(url).path[1:])
    elif not (file := Path(env["ASTRABOX_HOME"], _FILE)).exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        copy_file(file)


def copy_file(target):
    """Write the SQLite database to `target`."""
    with _LOCK:
        if not (_FOLDER / "done").exists():
            shutil.rmtree(_FOLDER, ignore_errors=True)
            _migrate()
            (_FOLDER / "done").touch()
        for file in _FOLDER.glob(f"{_FILE}*"):
            shutil.copy(file, f"{target}{file.name.removeprefix(_FILE)}")


def copy_on_server(url, redis_url, name):
    """Make the database `name` on the PostgreSQL server at `url`, in place of any that has that name."""
    with _LOCK, _administer(url) as admin:
        if not admin.execute("SELECT 1 FROM pg_database WHERE datname = %s", [_NAME]).fetchone():
            admin.execute(f"CREATE DATABASE {_NAME}")
            _migrate(ASTRABOX_DATABASE_URL=_with_database(url, _NAME), ASTRABOX_REDIS_URL=redis_url)
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {_NAME}")


def drop_on_server(url, name):
    with _administer(url) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _administer(url):
    return psycopg.connect(_with_database(url, "postgres"), autocommit=True)


def _with_database(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def _migrate(**settings):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ASTRABOX_", "DJANGO_"))}
    env |= {"ASTRABOX_HOME": str(_FOLDER), "ASTRABOX_ENV_FILE": os.devnull, **settings}
    subprocess.run(
        [sys.executable, _ROOT / "manage.py", "migrate", "--skip-checks", "-v0"], env=env, check=True
    )
