"""What earlier Turns bring into a prompt."""

import pytest

pytestmark = pytest.mark.store


def access(lines_from):
    return {"chats": {"ops": {"role": "default", "members": ["ann"], "context": {"from": lines_from}}}}


@pytest.mark.parametrize(("lines_from", "shown"), [("members", False), ("all", True)])
def test_history_holds_strangers_lines_only_while_the_rule_allows_them(make_bot, model, lines_from, shown):
    bot = make_bot(access=access("all"))
    model.script.append("Hello.")
    bot.send("from outside", room="ops", sender="eve")
    bot.send("from inside", room="ops")
    bot.send("hi", room="ops", mention=True)
    assert "from outside" in model.requests[-1].prompt
    bot.edit(access=access(lines_from))

    bot.send("again", room="ops", mention=True)

    assert ("from outside" in model.requests[-1].prompt) is shown
    assert "from inside" in model.requests[-1].prompt
