from astrabox.seams.channel import ChannelDiagnosis
from tests.judges.support import room_rule, run, run_json


def test_shows_each_value_with_the_tier_that_set_it(make_bot):
    default = {"context": {"thread": 3}, "limit": {"turnsPerHour": 5}}
    make_bot(attention_policy="all", access={"default": default, **room_rule(context={"peers": False})})

    (overview,) = run_json("access_overview")

    assert [(chat["chat"], chat["served"]) for chat in overview["chats"]] == [
        ("direct messages", True),
        ("ops", True),
        ("other groups", False),
    ]
    assert {name: tuple(found.values()) for name, found in overview["chats"][1]["settings"].items()} == {
        "role": ("default", "chats.ops"),
        "members": ("everyone", "chats.ops"),
        "engage": ("all", "deployment"),
        "limit.turnsPerHour": (5, "default"),
        "context.thread": (10, "engine default"),
        "context.peers": (False, "chats.ops"),
        "context.from": ("members", "engine default"),
    }


def test_an_open_deployment_serves_everyone(make_bot):
    make_bot(name="one")
    make_bot(name="two")
    lines = [" ".join(line.split()) for line in run("access_overview", "two").splitlines()]
    assert lines[0] == "two (access mode open)"
    assert lines.count("members everyone from access_mode") == 2


def test_flags_a_policy_that_needs_messages_which_the_bot_does_not_get(rich_bot, platform):
    platform.diagnosis = ChannelDiagnosis((), "Privacy mode is on.")
    bot = rich_bot(access=room_rule(engage="always"))
    assert "Privacy mode is on." in run("access_overview")
    bot.edit(access=room_rule(engage="addressed"))
    assert "Privacy mode is on." not in run("access_overview")


def test_says_so_when_there_is_no_deployment(db):
    assert run("access_overview") == "There are no Deployments.\n"
