"""Probes, metrics and logs."""

import json
import logging
import threading

import pytest
from django.contrib.auth.models import Permission
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from astrabox.common.logs import JsonFormatter
from astrabox.operations import probes
from tests.factories import UserFactory
from tests.fakes.model import Say


def figures(api):
    response = api.get("/metrics", headers={"accept": "text/plain;version=0.0.4"})
    assert response.status_code == 200
    families = text_string_to_metric_families(response.content.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture
def log(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.INFO, "inbox")
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_probes_answer_over_plain_http_at_any_address(client, db, settings):
    settings.ALLOWED_HOSTS, settings.SECURE_SSL_REDIRECT = ["bot.example.com"], True
    for path in ("/healthz", "/readyz"):
        assert client.get(path, headers={"host": "web-1:8000"}).status_code == 200


def test_without_the_database_it_is_alive_but_not_ready(client, db):
    def unreachable(*_):
        raise OperationalError("connection refused")

    with connection.execute_wrapper(unreachable):
        assert client.get("/healthz").status_code == 200
        response = client.get("/readyz")
    assert (response.status_code, response.json()["reason"]) == (503, "database")


def test_it_is_not_ready_without_its_key_or_while_stopping(client, bot, settings, monkeypatch):
    settings.ENCRYPTION_KEYS = ["not-the-right-key"]
    assert client.get("/readyz").json()["reason"] == "encryption_key"
    monkeypatch.setattr(probes, "stopping", threading.Event())
    probes.stopping.set()
    assert client.get("/readyz").json()["reason"] == "stopping"


def test_metrics_need_a_token_with_the_permission(client, api_for):
    user = UserFactory()
    assert client.get("/metrics").status_code == 401
    assert api_for(user).get("/metrics").status_code == 403
    user.user_permissions.add(Permission.objects.get(codename="view_metrics"))
    assert figures(api_for(user))["astrabox_needs_repair",] == 0


def test_metrics_show_what_waits_and_what_failed(api, bot, model, receiver, django_assert_max_num_queries):
    receiver.fail(403)
    bot.send("undeliverable")
    model.script.append(Say(status=401))
    bot.send("unanswerable")
    waiting = bot.post("waiting").json()["id"]
    with django_assert_max_num_queries(25):
        found = figures(api)
    assert found["astrabox_deliveries_undelivered", "failed"] == 1
    assert found["astrabox_needs_repair",] == 1
    assert found["astrabox_work_due", "session"] == 1
    assert found["astrabox_work_wait_seconds", "session"] > 0
    assert found["astrabox_last_message_id",] == waiting
    assert found["astrabox_tokens_today", "input"] == 11


def test_an_answered_message_leaves_two_lines_with_its_id_and_chatter_none(transactional_db, bot, log):
    bot.send("lunch?", room="ops")
    assert log() == []
    message = bot.send("my private words", room="ops", mention=True)
    turn, delivery = log()
    assert (turn["message"], turn["reason"], turn["turn"]) == (message.pk, "mention", message.turn_id)
    assert (delivery["message"], delivery["event"]) == (message.pk, "The reply was delivered.")
    assert "private" not in str(log())


def test_each_message_of_a_shared_turn_can_be_followed(transactional_db, bot, worker, log):
    ids = [bot.post(text).json()["id"] for text in ("one", "two")]
    worker.drain()
    assert [line["message"] for line in log()] == [*ids, ids[-1]]


def test_failures_carry_the_id_and_no_secret(transactional_db, bot, receiver, log):
    receiver.fail(503)
    message = bot.send("hello")
    assert (log()[-1]["level"], log()[-1]["message"]) == ("warning", message.pk)
    logging.getLogger("inbox").error("Oops", exc_info=ValueError(f"bad {bot.secret}\nsecond line"))
    assert "bad [redacted]" in log()[-1]["exception"]
