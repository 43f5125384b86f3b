"""An install with its processes, stores and far ends: everything that a fault can strike."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.chaos import releases
from tests.chaos.far_end import FarEnd
from tests.chaos.services import Postgres, Redis
from tests.e2e.harness import FORKS, ROOT, Install, write_plugin
from tests.fakes.server import free_port, wait_for

_READY = "AstraBox is ready"


class Server:
    """One `serve`. Its name is also its key for the models, which can so tell who is calling."""

    def __init__(self, install, name, only=None, port=None):
        self.name, self.url = name, f"http://127.0.0.1:{port}"
        self._install, self._only, self._port = install, only, port

    def launch(self):
        self._install.env |= {"ASTRABOX_MODEL_API_KEY": self.name, "ASTRABOX_EMBEDDING_API_KEY": self.name}
        self.process = self._install.launch(self._only, self._port)

    def kill(self):
        self.process.kill()
        self.process.wait()


@dataclass
class Stage:
    install: Install
    code: Path
    """A link to the code that a server starts with."""
    far_end: FarEnd
    webs: list
    workers: list
    postgres: Postgres | None
    redis: Redis | None

    @property
    def servers(self):
        return list(dict.fromkeys([*self.webs, *self.workers]))

    def start(self, *servers):
        """Start them side by side, and wait until all are ready."""
        expected = self.install.log.count(_READY) + len(servers)
        for server in servers:
            server.launch()

        def are_ready():
            assert all(each.process.poll() is None for each in servers), self.install.log[-5000:]
            return self.install.log.count(_READY) >= expected

        wait_for(are_ready, "the servers", 120)


@contextmanager
def set_up(folder, pace, *, cluster, sabotage=(), commit=None):
    """With a `commit`, the servers run that one's code until `code` is switched."""
    with ExitStack() as stack:
        far_end = stack.enter_context(FarEnd())
        env = pace.env | _far_end_env(far_end) | _plugin_env(folder, sabotage)
        postgres = redis = None
        if cluster:
            postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
            env |= {"ASTRABOX_DATABASE_URL": postgres.url, "ASTRABOX_REDIS_URL": redis.url}
        code = folder / "code"
        releases.switch(code, releases.unpack(commit, folder / "older") if commit else ROOT)
        program = FORKS if pace.forks and not commit else (sys.executable, code / "manage.py")
        install = stack.enter_context(
            Install(folder, env, cluster=False, fresh=bool(commit), program=program)
        )
        stage = Stage(install, code, far_end, *_servers(install, pace, cluster), postgres, redis)
        stage.start(*stage.servers)
        yield stage


def _servers(install, pace, cluster):
    if not cluster:
        everything = [Server(install, "chaos-server", port=install.port)]
        return everything, everything
    webs = [Server(install, f"chaos-web-{number}", "web", free_port()) for number in range(pace.webs)]
    return webs, [Server(install, f"chaos-worker-{number}", "worker") for number in range(2)]


def _far_end_env(far_end):
    return {
        "ASTRABOX_MODEL_NAME": "fake",
        "ASTRABOX_MODEL_BASE_URL": f"{far_end.url}/v1",
        "ASTRABOX_EMBEDDING_MODEL_NAME": "fake",
        "ASTRABOX_EMBEDDING_BASE_URL": f"{far_end.url}/v1",
        "CHAOS_ACTIONS_URL": f"{far_end.url}/actions",
    }


def _plugin_env(folder, sabotage):
    source = Path(__file__).with_name("plugin.py").read_text()
    for name in sabotage:
        source += f"\nfrom tests.chaos import sabotage\nsabotage.{name}()\n"
    entry_points = {"tool": {"act": "Act", "export": "Export"}, "channel": {"keyless": "Keyless"}}
    return write_plugin(folder / "plugin", source, entry_points)
