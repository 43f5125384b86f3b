"""Reactions, on a session that asks for them."""

import json


async def test_a_session_of_an_earlier_release_is_replaced(discord, listener):
    await listener.connect()
    await listener.reopen()
    discord.say("resumed")
    await listener.next()
    assert discord.identifies == 1

    cursor = json.loads(listener.cursor)
    del cursor["session"]["reads_reactions"]
    listener.cursor = json.dumps(cursor)
    await listener.reopen()

    await listener.until(lambda: discord.identifies == 2)
