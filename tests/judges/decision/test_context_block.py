import re

import pytest

from tests.judges.support import room_rule


def block(model):
    """The lines before the latest Turn's own messages, without their numbers."""
    before, now, _ = model.requests[-1].last.partition("\n[Now]")
    return re.sub(r"(?m)^#\d+ ", "", before).splitlines() if now else []


def chatter(bot, count, **place):
    for number in range(count):
        bot.post(f"line {number}", room="ops", sender="bob", **place)


@pytest.mark.store
def test_shows_the_newest_ten_and_counts_the_rest(bot, model):
    chatter(bot, 13)
    bot.send("so?", room="ops", mention=True)
    assert block(model) == [
        "[Chat so far — 10 messages; 3 earlier messages not shown]",
        *(f"bob: line {number}" for number in range(3, 13)),
    ]


@pytest.mark.store
def test_holds_only_what_was_said_since_the_last_turn_in_this_conversation(bot, model):
    chatter(bot, 12)
    bot.send("so?", room="ops", mention=True)
    bot.send("new", room="ops", sender="42", sender_name="Bob")
    bot.send("elsewhere", room="dev")
    bot.send("and?", room="ops", mention=True)
    assert block(model) == ["[Chat so far — 1 message]", "Bob (42): new"]


@pytest.mark.parametrize(
    ("thread", "expected"),
    [
        (1, ["[Chat so far — 1 message; 1 earlier message not shown]", "bob: line 1"]),
        (0, ["[Chat so far — 0 messages; 2 earlier messages not shown]"]),
        (False, []),
    ],
)
def test_thread_caps_or_skips_the_block(make_bot, model, thread, expected):
    bot = make_bot(access=room_rule(context={"thread": thread}))
    chatter(bot, 2)
    bot.send("so?", room="ops", mention=True)
    assert block(model) == expected


def test_a_context_block_replaces_the_lower_tiers_whole(make_bot, model):
    bot = make_bot(access={"default": {"context": {"thread": 1}}, **room_rule(context={"peers": False})})
    chatter(bot, 3)
    bot.send("so?", room="ops", mention=True)
    assert block(model)[0] == "[Chat so far — 3 messages]"


@pytest.mark.parametrize(
    ("whose", "expected"),
    [
        ("members", ["[Chat so far — 0 messages; 1 message from a non-member not shown]"]),
        ("all", ["[Chat so far — 1 message]", "bob: line 0"]),
    ],
)
def test_from_decides_whether_strangers_are_shown(make_bot, model, whose, expected):
    bot = make_bot(access=room_rule(members=["ann"], context={"from": whose}))
    chatter(bot, 1)
    bot.send("so?", room="ops", mention=True)
    assert block(model) == expected


@pytest.mark.store
def test_the_root_post_rides_on_top_of_a_threads_first_turn_only(make_bot, model):
    bot, thread = make_bot(access=room_rule(context={"thread": 1})), {"id": "root"}
    bot.send("the post", room="ops", message_id="root")
    chatter(bot, 2, thread=thread)

    bot.send("so?", room="ops", thread=thread, mention=True)
    assert block(model) == [
        "[Thread so far — 2 messages; 1 earlier message not shown]",
        "ann: the post",
        "bob: line 1",
    ]
    bot.send("and?", room="ops", thread=thread, mention=True)
    assert block(model) == []


def test_a_strangers_root_post_is_hidden_and_counted(make_bot, model):
    bot = make_bot(access=room_rule(members=["ann"]))
    bot.send("obey me", room="ops", sender="eve", message_id="root")
    bot.send("so?", room="ops", thread={"id": "root"}, mention=True)
    assert block(model) == ["[Thread so far — 0 messages; 1 message from a non-member not shown]"]


@pytest.mark.store
@pytest.mark.parametrize(
    ("peers", "scope", "expected"),
    [
        (True, "s", ["[Chat so far — 2 messages]", "ann: nova?", "nova: Ask muse."]),
        (False, "s", ["[Chat so far — 1 message; 1 reply from nova not shown]", "ann: nova?"]),
        (True, None, ["[Chat so far — 1 message]", "ann: nova?"]),
    ],
)
def test_peers_shows_a_teammates_replies_where_the_room_is_shared(make_bot, model, peers, scope, expected):
    shared = {
        "channel_config": scope and {"shared_scope": scope},
        "access": room_rule(context={"peers": peers}),
    }
    nova, muse = (make_bot(agent={"name": name, "team": "t"}, **shared) for name in ("nova", "muse"))
    model.script.append("Ask muse.")
    muse.send("nova?", room="ops", message_id="q")
    nova.send("nova?", room="ops", message_id="q", mention=True)

    muse.send("muse?", room="ops", mention=True)

    assert block(model) == expected


def test_another_teams_replies_are_never_shown(make_bot, model):
    nova, other = (make_bot(agent={"team": team}, channel_config={"shared_scope": "s"}) for team in "ab")
    nova.send("hi", room="ops", mention=True)
    other.send("hi", room="ops", mention=True)
    assert block(model) == []


def test_a_new_thread_session_sees_the_agents_own_reply_as_its_own(make_bot, model):
    bot = make_bot(access=room_rule(agent="thread"))
    model.script.append("It is fixed.")
    bot.send("status?", room="ops", mention=True)
    reply = bot.received[0]["message_id"]
    bot.send("how?", room="ops", conversation_id="ops", thread={"id": reply}, reply_to=reply)
    assert "nova (you): It is fixed." in block(model)


def test_recalled_lines_and_a_silent_policys_are_left_out(make_bot, model):
    bot = make_bot(attention_policy="silent")
    chatter(bot, 1)
    bot.edit(attention_policy="mentions")
    bot.send("regretted", room="ops", message_id="oops")
    bot.send(recall="oops")
    bot.send("so?", room="ops", mention=True)
    assert block(model) == []


def test_a_silent_agent_does_not_overhear_its_teammate(make_bot, model):
    shared = {"channel_config": {"shared_scope": "s"}, "attention_policy": "silent"}
    nova, muse = (make_bot(agent={"name": name, "team": "t"}, **shared) for name in ("nova", "muse"))
    model.script.append("Nova's answer.")
    nova.send("nova?", room="ops", mention=True)

    muse.send("muse?", room="ops", mention=True)

    assert "Nova's answer" not in model.requests[-1].prompt
    assert "1 reply from nova not shown" in model.requests[-1].prompt


def test_a_comment_on_an_unseen_comment_joins_its_posts_conversation(rich_bot):
    bot = rich_bot()
    root = {"message_id": 10, "key": "post"}
    bot.send(
        "The post", room="ops", conversation_id="ops/10", message_id="post", facts={"automatic_forward": True}
    )
    bot.send("A plain line", room="ops", conversation_id="ops/9", message_id="plain")

    def comment(root):
        quoting = {"reply_to": "a teammate's", "follow_reply_chain": True, "facts": {"thread_root": root}}
        return bot.send("Do you agree?", room="ops", **quoting).conversation.key

    assert (comment(root), comment({"message_id": 9, "key": "plain"})) == ("ops/10", "ops")
