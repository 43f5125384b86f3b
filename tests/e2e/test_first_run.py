"""A first start with nothing configured."""

import pytest

from tests.e2e.harness import MANAGE, Install

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("first"), {"ASTRABOX_ADMIN_PASSWORD": ""}
    with Install(folder, env, cluster=False, fresh=True, program=MANAGE) as install:
        install.start()
        yield install


def test_it_says_where_the_console_is_and_how_to_log_in(server):
    assert f"{server.url}/admin/" in server.log
    assert "shown only once" in server.log


def test_the_starter_agent_answers_from_the_manual(server):
    assert "channel:generic_json" in server.run("say", "How do I connect a webhook?").stdout
    assert "Nothing in my notes matches" in server.run("say", "Which zebra sings best?").stdout


def test_a_second_server_on_the_same_folder_is_refused(server):
    assert "already using" in server.run("serve", "--port", 0, check=False).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ASTRABOX_REDIS_URL=redis://127.0.0.1:1", "Set both"),
        ("export ASTRABOX_LEASE_SECONDS = 'soon'  # a comment", "ASTRABOX_LEASE_SECONDS"),
    ],
)
def test_a_bad_setting_in_an_env_file_from_windows_is_named(tmp_path, line, cause):
    (tmp_path / ".env").write_bytes(f"\ufeff{line}\r\n".encode())

    with Install(tmp_path, cluster=False) as install:
        done = install.run("serve", check=False)

    assert cause in done.stderr
    assert "Traceback" not in done.stderr
