"""Real `astrabox` processes for end-to-end tests."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psycopg
import redis

from tests.e2e import blank, forking
from tests.fakes.server import free_port, wait_for

ROOT = Path(__file__).parents[2]
MANAGE = (sys.executable, ROOT / "manage.py")
FORKS = ()
POSTGRES_URL = os.environ.get("ASTRABOX_TEST_DATABASE_URL", "")
REDIS_URL = os.environ.get("ASTRABOX_TEST_REDIS_URL", "")
ADMIN_PASSWORD = "correct-horse-battery"

_REDIS_DATABASES = range(1, 16)


class Install:
    """One data folder and database, and the processes that run on them. A context manager.

    It is a cluster when the suite runs on PostgreSQL and Redis, and embedded otherwise. Unless it is
    `fresh`, a first `serve` finds the tables already made, which spares it seconds of migrating.
    `program` is the `astrabox` command to run. Without one, a test gets `FORKS`, and a script `MANAGE`.
    """

    def __init__(self, folder, env=None, *, cluster=bool(POSTGRES_URL), fresh=False, program=None):
        self.folder, self.port, self.cluster = Path(folder), free_port(), cluster
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes = []
        self._log = self.folder / "server.log"
        self._api = None
        self._program = (
            (FORKS if "PYTEST_CURRENT_TEST" in os.environ else MANAGE) if program is None else program
        )
        self._wants_tables = not fresh and "ASTRABOX_DATABASE_URL" not in (env or {})
        self.env = {
            **{
                name: value
                for name, value in os.environ.items()
                if not name.startswith(("ASTRABOX_", "DJANGO_"))
            },
            "ASTRABOX_HOME": str(self.folder / "home"),
            "ASTRABOX_ADMIN_PASSWORD": ADMIN_PASSWORD,
            **(self._make_cluster_stores() if cluster else {}),
            **(env or {}),
        }

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.kill()
        if self._api:
            self._api.close()
        if self.cluster:
            with psycopg.connect(POSTGRES_URL, autocommit=True) as admin:
                admin.execute(f"DROP DATABASE IF EXISTS {self._database} WITH (FORCE)")
            with redis.Redis.from_url(REDIS_URL) as broker:
                broker.delete(self._redis_claim)

    def _make_cluster_stores(self):
        self._database = f"e2e_{uuid.uuid4().hex}"
        with psycopg.connect(POSTGRES_URL, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self._database}")
        # Installs that run side by side each claim a Redis database of their own.
        with redis.Redis.from_url(REDIS_URL) as broker:
            number = next(n for n in _REDIS_DATABASES if broker.set(f"e2e-database-{n}", 1, nx=True, ex=1200))
        self._redis_claim = f"e2e-database-{number}"
        redis_url = urlsplit(REDIS_URL)._replace(path=f"/{number}").geturl()
        with redis.Redis.from_url(redis_url) as broker:
            broker.flushdb()
        database_url = urlsplit(POSTGRES_URL)._replace(path=f"/{self._database}").geturl()
        return {"ASTRABOX_DATABASE_URL": database_url, "ASTRABOX_REDIS_URL": redis_url}

    def launch(self, only=None, port=None):
        """Start `serve` and return its process, without waiting for it."""
        if self._wants_tables:
            self._wants_tables = False
            blank.copy_to(self.env)
        arguments = ["serve", "--port", str(port or self.port), *(["--only", only] if only else [])]
        place = {"env": self.env, "cwd": self.folder}
        with self._log.open("a") as log:
            if self._program:
                process = subprocess.Popen([*self._program, *arguments], **place, stdout=log, stderr=log)
            else:
                process = forking.Fork(arguments, **place, stdout=self._log, stderr=self._log)
        self.processes.append(process)
        return process

    def start(self, only=None, port=None):
        """`launch`, and wait until it is ready."""
        ready_before = self.log.count("AstraBox is ready")
        process = self.launch(only, port)
        wait_for(
            lambda: process.poll() is not None or self.log.count("AstraBox is ready") > ready_before,
            "serve",
            120,
        )
        assert process.poll() is None, self.log
        return process

    def kill(self):
        """`kill -9` every process."""
        self._end(signal.SIGKILL)

    def stop(self):
        """SIGTERM every process, and return their exit codes."""
        return self._end(signal.SIGTERM)

    def _end(self, number):
        processes, self.processes = self.processes, []
        for process in processes:
            with suppress(ProcessLookupError):
                process.send_signal(number)
        return [process.wait(60) for process in processes]

    def run(self, *arguments, check=True, timeout=180):
        """Run a management command beside the server."""
        arguments = [*map(str, arguments)]
        options = {"env": self.env, "cwd": self.folder, "timeout": timeout}
        if self._program:
            done = subprocess.run([*self._program, *arguments], capture_output=True, text=True, **options)
        else:
            done = forking.run(arguments, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    @property
    def api(self):
        """A client for paths under /api/v1, logged in as `admin`."""
        if self._api is None:
            headers = {
                "authorization": f"Bearer {self.run('create_token').stdout.strip()}",
                "connection": "close",
            }
            self._api = httpx2.Client(
                base_url=f"{self.url}/api/v1/", headers=headers, timeout=60, trust_env=False
            )
        return self._api

    def create(self, route, **fields):
        response = self.api.post(route, json=fields)
        assert response.status_code == 201, response.text
        return response.json()

    def deploy(self, scene="generic_json", agent=None, **fields):
        """A new Agent (`agent` holds its fields) on a new Deployment, which is returned."""
        agent_id = self.create("agents", **{"name": "nova", **(agent or {})})["id"]
        return self.create("deployments", agent_id=agent_id, scene=f"channel:{scene}", **fields)

    def trigger(self, deployment, **payload):
        """Post to a webhook Deployment, with its secret as the bearer token."""
        headers = {"authorization": f"Bearer {deployment['secret']}"}
        return self.api.post(f"deployments/{deployment['id']}/trigger", json=payload, headers=headers)

    def results(self, route, **query):
        """Every row of a list, across its pages."""
        page = self.api.get(route, params={"limit": 500, **query}).raise_for_status().json()
        rows = page["results"]
        while page["next"]:
            page = self.api.get(page["next"]).raise_for_status().json()
            rows += page["results"]
        return rows

    def messages(self, deployment, **query):
        """The Deployment's messages, oldest first."""
        return self.results(f"deployments/{deployment['id']}/messages", **query)[::-1]


def write_plugin(folder, source, entry_points):
    """Lay out an installed distribution whose module `plugin` is `source`. Returns the `env` that finds it.

    `entry_points` maps a kind, such as `tool`, to `{name: class name}`.
    """
    info = Path(folder) / "test_plugin-1.0.dist-info"
    info.mkdir(parents=True)
    (info.parent / "plugin.py").write_text(source)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: test-plugin\nVersion: 1.0\n")
    groups = (
        f"[astrabox.providers.{kind}]\n"
        + "".join(f"{name} = plugin:{target}\n" for name, target in named.items())
        for kind, named in entry_points.items()
    )
    (info / "entry_points.txt").write_text("\n".join(groups))
    return {"PYTHONPATH": str(info.parent)}
