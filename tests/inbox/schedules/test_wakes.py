"""A wake-up call's `conversation` and `Idempotency-Key`."""

import pytest

pytestmark = pytest.mark.store


@pytest.fixture
def wake(api, bot):
    """Wakes a Session that has answered in the threads `a` and `b` of one room."""
    bot.edit(access={"chats": {"ops": {"role": "default", "members": "everyone", "agent": "chat"}}})
    for key in "ab":
        bot.send(f"old chatter in {key}", room="ops", conversation_id=key)
        session_id = bot.send("hello", room="ops", conversation_id=key, mention=True).turn.session_id

    def woken(key="", **fields):
        headers = {"idempotency-key": key} if key else {}
        return api.post(f"/api/v1/sessions/{session_id}/wake", fields, headers=headers)

    return woken


def test_each_reply_goes_only_to_the_conversation_that_was_named(bot, wake, worker):
    wake(text="for a", conversation="a")
    wake(text="for b", conversation="b")
    wake(text="for all")

    worker.drain()

    posted = [(body["text"].rpartition("] ")[2], body["conversation_id"]) for body in bot.received[2:]]
    assert sorted(posted) == [("for a", "a"), ("for all", "a"), ("for all", "b"), ("for b", "b")]


def test_it_leaves_the_sessions_place_in_the_conversation(bot, wake, worker, model):
    wake(text="go", conversation="a")
    worker.drain()

    bot.send("again", room="ops", conversation_id="a", mention=True)

    assert "old chatter" not in model.requests[-1].last


def test_an_unknown_conversation_is_refused(wake):
    assert "has not answered in" in wake(text="go", conversation="c").json()["fields"]["conversation"][0]


def test_a_repeated_key_wakes_once_and_a_reused_one_is_refused(bot, wake, worker):
    first = wake("k1", text="go", conversation="a")
    worker.drain()

    again = wake("k1", text="go", conversation="a")
    worker.drain()

    assert (again.status_code, again.json()["id"], len(bot.received)) == (202, first.json()["id"], 3)
    assert wake("k1", text="other", conversation="a").json()["code"] == "KEY_REUSED"
    assert wake("k" * 513, text="go").status_code == 400
