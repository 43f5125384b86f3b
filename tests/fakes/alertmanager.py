"""A real Prometheus Alertmanager on loopback, with clustering off."""

from contextlib import contextmanager

import httpx2

from tests.fakes.peers import PeerProcess, peer_home, scratch_folder
from tests.fakes.server import free_port


@contextmanager
def alertmanager(config):
    """Runs it with the YAML `config`, and gives a function that posts one alert."""
    program = peer_home("alertmanager", ".ci/install-alertmanager") / "usr/bin/prometheus-alertmanager"
    folder, address = scratch_folder(), f"127.0.0.1:{free_port()}"
    (folder / "alertmanager.yml").write_text(config)
    options = [
        "--config.file=alertmanager.yml",
        "--storage.path=data",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    process = PeerProcess([program, *options], folder, f"http://{address}/-/ready")
    try:
        yield lambda alert: httpx2.post(f"http://{address}/api/v2/alerts", json=[alert]).raise_for_status()
    finally:
        process.stop()
