"""The WebSockets, on a real server, and the announcer that feeds them."""

import json
import queue
import threading

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from channels_app.console.watch import live
from tests.console.watching import hook
from tests.fakes.model import verdict

pytestmark = [pytest.mark.e2e, pytest.mark.store]

_LOG_IN = """
import json
from tests.console.watching import member_of
clients = {name: member_of(name) for name in ("Operators", "Viewers", "")}
clients["not staff"] = member_of("Operators")
clients["not staff"].user.is_staff = False
clients["not staff"].user.save()
print(json.dumps({name: client.cookies["sessionid"].value for name, client in clients.items()}))
"""


@pytest.fixture(scope="module")
def sessions(server):
    return json.loads(server.run("shell", "-v0", "-c", _LOG_IN).stdout)


@pytest.fixture
def socket(server, sessions):
    def opened(path, group="Operators", origin=server.url):
        cookie = {"cookie": f"sessionid={sessions.get(group, 'none')}"}
        url = f"ws://127.0.0.1:{server.port}/admin/sockets/{path}"
        return connect(url, origin=origin, additional_headers=cookie, proxy=None, open_timeout=60)

    return opened


def events_of(backtest, **asked):
    backtest.send(json.dumps(asked))
    return [json.loads(event) for event in backtest]


@pytest.mark.parametrize("path", ["live/", "backtest/"])
@pytest.mark.parametrize(
    "caller",
    [
        {"group": "logged out"},
        {"group": ""},
        {"group": "not staff"},
        {"origin": None},
        {"origin": "null"},
        {"origin": "http://["},
        {"origin": "http://127.0.0.1:1"},
    ],
    ids=str,
)
def test_a_socket_checks_login_permission_and_origin(socket, path, caller):
    with pytest.raises(InvalidStatus, match="403"):
        socket(path, **caller)


@pytest.mark.parametrize(("path", "group"), [("backtest/", "Viewers"), ("nothing/", "Operators")])
def test_other_sockets_are_refused(socket, path, group):
    with pytest.raises(InvalidStatus, match="403"):
        socket(path, group)


def test_a_viewer_is_told_of_a_change_and_of_nothing_in_it(server, socket):
    deployment = server.deploy()
    with socket(f"live/?team=agent:{deployment['agent_id']}", "Viewers") as listener:
        hook(server, deployment, "private words", room="ops")
        assert json.loads(listener.recv(60)) == {"type": "changed"}


def test_a_backtest_reports_progress_and_then_its_rows(server, server_model, socket):
    deployment = server.deploy()
    for text in ("one", "two"):
        hook(server, deployment, text, room="ops")
    server_model.respond = lambda request: verdict(True, "Worth it.")
    with socket("backtest/") as backtest:
        *progress, report = events_of(backtest, deployment=deployment["id"], policy="proactive", limit=10)
    assert [(event["done"], event["total"]) for event in progress] == [(0, 2), (1, 2), (2, 2)]
    assert report["html"].count("Worth it.") == 2


def test_a_bad_draft_is_refused_by_name(server, socket):
    with socket("backtest/") as backtest:
        (refusal,) = events_of(backtest, deployment=server.deploy()["id"], policy="all", limit=0)
    assert refusal["message"].startswith("Recent messages:")


def test_changes_are_sent_together_and_outlast_a_failing_layer(settings, monkeypatch):
    settings.EMBEDDED = False
    sent, stuck, release = queue.SimpleQueue(), threading.Event(), threading.Event()

    class Layer:
        async def group_send(self, group, event):
            sent.put(sorted(event["teams"]))

    def layer_that_hangs_and_fails_once():
        if threading.current_thread() is announcer._thread and not stuck.is_set():
            stuck.set()
            release.wait(60)
            raise ConnectionError
        return Layer() if threading.current_thread() is announcer._thread else real_layer()

    announcer, real_layer = live.Announcer(), live.get_channel_layer
    monkeypatch.setattr(live, "get_channel_layer", layer_that_hangs_and_fails_once)
    monkeypatch.setattr(live, "_PAUSE_AFTER_FAILURE_SECONDS", 0)
    announcer.note("a")
    assert stuck.wait(60)
    for team in ["b", "c"] * 1000:
        announcer.note(team)
    release.set()
    assert sent.get(timeout=60) == ["a", "b", "c"]
