"""The operators' commands, beside a real server that stands behind an HTTPS proxy."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import httpx2
import pytest

from tests.e2e.harness import Install, write_plugin
from tests.fakes.model import FakeModel, Say
from tests.fakes.receiver import Receiver
from tests.fakes.server import free_port, wait_for

pytestmark = [pytest.mark.e2e, pytest.mark.store]

PROXIED = {"ASTRABOX_PUBLIC_URL": "https://bot.example.com", "ASTRABOX_SHUTDOWN_SECONDS": "60"}


@pytest.fixture(scope="module")
def model():
    with FakeModel() as server:
        yield server


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory, model):
    with Install(tmp_path_factory.mktemp("operations"), model.env | PROXIED) as install:
        install.start()
        yield install


@pytest.fixture(scope="module")
def deployment(server, receiver):
    return server.deploy(channel_config={"callback_url": f"{receiver.url}/replies"})


@pytest.fixture(scope="module")
def backup(server, deployment):
    """Made, and the key rotated, while messages keep arriving. Every one must be accepted."""
    done = threading.Event()

    def keep_sending():
        count = 0
        while not done.wait(0.1):
            count += 1
            sent = server.trigger(deployment, message_id=f"load-{count}", sender="ann", room="ops", text="hi")
            assert sent.status_code == 200, sent.text

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(keep_sending)
        try:
            assert json.loads(server.run("rotate_keys", "--json").stdout)["new_key"]
            assert "keys are inside" in server.run("backup", "backup.zip").stdout
        finally:
            done.set()
        sending.result()
    return server.folder / "backup.zip"


def get(server, path, **headers):
    return httpx2.get(server.url + path, headers=headers, trust_env=False, timeout=60)


def doctor(install):
    done = install.run("doctor", "--json", check=False)
    return done.returncode, {each["check"]: each for each in json.loads(done.stdout)["findings"][::-1]}


def test_the_deployment_checks_are_clean_and_loopback_still_works(server):
    server.run("check", "--deploy", "--fail-level", "WARNING")
    assert [get(server, path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    assert server.api.get("deployments").status_code == 200
    assert get(server, "/admin/login/").headers["location"] == "https://bot.example.com/admin/login/"
    proxied = get(server, "/admin/login/", **{"host": "bot.example.com", "x-forwarded-proto": "https"})
    assert (proxied.status_code, "strict-transport-security" in proxied.headers) == (200, True)


def test_doctor_and_metrics_see_the_running_worker(server):
    wait_for(lambda: "astrabox_worker_alive 1" in server.api.get(f"{server.url}/metrics").text, "a heartbeat")
    code, found = doctor(server)
    assert (code, {each["level"] for each in found.values()}) == (0, {"ok"})


def test_doctor_still_reports_with_a_broken_database_broker_and_plugin(tmp_path):
    env = write_plugin(tmp_path / "site", "raise RuntimeError('no luck')", {"channel": {"broken": "Broken"}})
    env["ASTRABOX_DATABASE_URL"] = f"postgresql://me:database-password@127.0.0.1:{free_port()}/astrabox"
    env["ASTRABOX_REDIS_URL"] = f"redis://127.0.0.1:{free_port()}"
    code, found = doctor(Install(tmp_path, env, cluster=False))
    assert code == 1
    assert [found[name]["level"] for name in ("database", "broker", "plugins")] == ["error"] * 3
    assert "no luck" in found["plugins"]["text"]
    assert "database-password" not in str(found)


def test_a_backup_is_not_restored_under_a_running_server(server, backup):
    assert "Another server" in server.run("restore", backup, "--force", check=False).stderr


def test_a_backup_made_under_load_starts_a_new_install(server, backup, deployment, model, receiver, tmp_path):
    with ZipFile(backup) as archive:
        stored = json.loads(archive.read("manifest.json"))["rows"]["inbox_message"]

    with Install(tmp_path, model.env) as install:
        install.run("restore", backup)
        install.start()
        # The first server's token and secret are as good here.
        address = f"{install.url}/api/v1/deployments/{deployment['id']}"
        assert len(server.results(f"{address}/messages")) == stored > 0
        server.api.post(
            f"{address}/trigger",
            json={"message_id": "after", "sender": "bob", "text": "restored?"},
            headers={"authorization": f"Bearer {deployment['secret']}"},
        ).raise_for_status()
        wait_for(lambda: any("restored?" in each["text"] for each in receiver.accepted()), "the reply")


def test_sigterm_lets_a_turn_finish_and_the_next_start_delivers_it_once(server, deployment, model, receiver):
    gate, asked = threading.Event(), len(model.requests)
    model.script.append(Say("Finished in time.", gate=gate))
    sent = server.trigger(deployment, message_id="in-flight", sender="cy", text="take your time").json()
    wait_for(lambda: len(model.requests) > asked, "the Turn")
    [process] = server.processes
    process.send_signal(signal.SIGTERM)
    wait_for(lambda: not _listening(server), "the port to close")
    assert process.poll() is None
    gate.set()
    assert server.stop() == [0]

    key_file = Path(server.env["ASTRABOX_HOME"]) / "encryption_keys"
    kept = key_file.rename(server.folder / "kept")
    refused = server.run("serve", "--port", server.port, check=False)
    assert "encryption key" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert not key_file.exists()
    kept.rename(key_file)

    server.start()
    wait_for(lambda: len(_lines_about(server, sent["id"])) == 2, "the delivery")
    assert _lines_about(server, sent["id"]) == ["The Turn settled.", "The reply was delivered."]
    assert [each["text"] for each in receiver.accepted()].count("Finished in time.") == 1
    assert len(model.requests) == asked + 1
    assert deployment["secret"] not in server.log


def _listening(server):
    try:
        get(server, "/healthz")
    except httpx2.TransportError:
        return False
    return True


def _lines_about(server, message_id):
    lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    return [line["event"] for line in lines if line.get("message") == message_id]
