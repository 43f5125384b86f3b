import pytest

from inbox.models import Admission, Session, SourceEvent
from judges.rules.access_file import import_access
from tests.judges.support import result, room_rule


def test_by_default_only_dms_and_addressed_messages_engage(bot):
    sent = [bot.send("hi"), bot.send("hi", room="ops", mention=True), bot.send("lunch?", room="ops")]
    assert list(map(result, sent)) == [
        ("answered", "direct_message"),
        ("answered", "mention"),
        ("context", "not_addressed"),
    ]
    assert len(bot.received) == 2


@pytest.mark.parametrize(
    ("engage", "ordinary", "addressed"),
    [
        ("always", "policy_all", "mention"),
        ("all", "policy_all", "mention"),
        ("addressed", "not_addressed", "mention"),
        ("silent", "policy_silent", "mention"),
        ("digest", "digest", "mention"),
        ("never", "policy_never", "policy_never"),
    ],
)
def test_what_each_engage_does(make_bot, engage, ordinary, addressed):
    bot = make_bot(access=room_rule(engage=engage))
    assert bot.send("a", room="ops").reason_code == ordinary
    assert bot.send("b", room="ops", mention=True).reason_code == addressed


def test_tiers_fold_from_the_deployment_through_default_to_the_chat(make_bot):
    chats = {"ops": {"role": "default"}, "dev": {"role": "default", "engage": "addressed"}}
    access = {"default": {"members": "everyone"}, "dm": {"engage": "never"}, "chats": chats}
    bot = make_bot(attention_policy="all", access=access)

    def reasons():
        return [bot.send("hi", room=room).reason_code for room in ("ops", "dev", None)]

    assert reasons() == ["policy_all", "not_addressed", "policy_never"]
    bot.edit(access=access | {"default": {"members": "everyone", "engage": "silent"}})
    assert reasons() == ["policy_silent", "not_addressed", "policy_never"]


def test_a_group_is_served_only_by_its_own_rule_and_otherwise_keeps_no_text(make_bot):
    bot = make_bot(access={"default": {"role": "default", "members": "everyone"}})
    assert result(bot.send("private", room="ops", mention=True)) == ("refused", "chat_not_served")
    assert not SourceEvent.objects.exists()


@pytest.mark.parametrize(
    ("members", "heard"),
    [
        (None, {"olga"}),
        (["ann", "eve"], {"olga", "ann"}),
        ("admins", {"olga", "adam"}),
        ("everyone", {"olga", "ann", "adam", "bob"}),
    ],
)
def test_who_is_a_member(rich_bot, platform, members, heard):
    platform.statuses = {"adam": "admin", "ann": "member", "eve": "creator"}
    bot = rich_bot(access={"owners": ["olga"], "blocked": ["eve"], **room_rule(members=members)})

    sent = {
        who: bot.send("hi", room="ops", sender=who, mention=True) for who in ("olga", "ann", "adam", "bob")
    }

    assert {who: m.reason_code for who, m in sent.items()} == {
        who: "mention" if who in heard else "stranger" for who in sent
    }
    assert Admission.objects.count() == len(heard)
    assert result(bot.send("blocked", room="ops", sender="eve")) == ("refused", "sender_blocked")
    assert not SourceEvent.objects.filter(text="blocked").exists()


def test_the_role_of_a_chat_instructs_its_turns_alone(make_bot, model, add_role):
    add_role("team-ops", instructions="Speak like an operator.")
    bot = make_bot(access={"owners": ["ann"], **room_rule(role="team-ops")})
    bot.send("hi", room="ops", mention=True)
    bot.send("hi")
    assert ["like an operator" in request.system for request in model.requests] == [True, False]


@pytest.mark.parametrize(
    ("scope", "thread", "sessions"),
    [
        (None, {"thread": {"kind": "topic"}}, 3),
        (None, {"thread": {}, "conversation_id": "ops"}, 1),
        ("thread", {"thread": {}, "conversation_id": "ops"}, 3),
        ("chat", {"thread": {"kind": "topic"}}, 1),
    ],
)
def test_agent_scope_decides_which_threads_get_a_session(make_bot, scope, thread, sessions):
    bot = make_bot(access=room_rule(engage="always", agent=scope))
    bot.send("hi", room="ops")
    for root in ("t1", "t2", "t1"):
        bot.send("hi", room="ops", **thread | {"thread": {"id": root, **thread["thread"]}})
    assert Session.objects.count() == sessions


def test_a_thread_keeps_the_session_that_it_has(make_bot):
    bot = make_bot(access=room_rule(engage="always", agent="thread"))
    first = bot.send("hi", room="ops", thread={"id": "t1"})
    bot.edit(access=room_rule(engage="always", agent="chat"))
    assert bot.send("hi", room="ops", thread={"id": "t1"}).turn.session == first.turn.session
    assert bot.send("hi", room="ops", thread={"id": "t2"}).turn.session != first.turn.session


def test_an_edit_from_no_rows_to_no_block_is_an_edit(make_bot):
    bot = make_bot(access=room_rule(context={"thread": 0}))

    edited = bot.edit(access=room_rule(context={"thread": False}))
    assert (edited["revision"], edited["access"]["chats"]["ops"]["context"]["thread"] is False) == (2, True)

    import_access({"bots": {edited["name"]: room_rule(context={"thread": 0})}}, actor=None)
    assert bot.deployment.revision == 3


@pytest.mark.parametrize(
    ("room", "sender", "told"), [("ops", "ann", 1), ("ops", "eve", 0), ("dev", "ann", 0)]
)
def test_only_a_member_of_a_served_chat_is_told_that_a_text_never_came(make_bot, worker, room, sender, told):
    bot = make_bot(access=room_rule(members=["ann"]))
    bot.send(signal="authorization", room=room, sender=sender, mention=True)

    worker.later(25 * 3600)

    assert len(bot.notices) == told
