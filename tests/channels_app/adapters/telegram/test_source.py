import asyncio
import itertools
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from astrabox.seams.channel import ChannelIngressReceipt, PermanentDeliveryError, TransientDeliveryError


@pytest.fixture
def source(provider, binding):
    binding["channel_config"]["poll_seconds"] = 1
    return lambda cursor=None: provider.open_source(binding=binding | {"source_cursor": cursor})


def contents(page):
    return [inbound.content for inbound in page.inbounds]


async def test_an_update_is_confirmed_only_when_core_asks_for_more(source, bot, group):
    bot.say(group, "one")
    bot.say(group, "two")
    await anext(source())
    reopened = source()

    assert contents(await anext(reopened)) == ["one", "two"]
    bot.say(group, "three")
    assert contents(await anext(reopened)) == ["three"]
    assert len(bot.pending) == 1


async def test_only_an_empty_poll_is_followed_by_a_pause(source, bot, group, monkeypatch):
    monkeypatch.setattr("channels_app.adapters.telegram.source._EMPTY_POLL_SECONDS", 3600)
    idle, busy = source(), source()
    await anext(idle)

    for text in ("one", "two"):
        bot.say(group, text)
        assert contents(await anext(busy)) == [text]
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(idle), 0.1)


async def test_a_saved_cursor_skips_what_was_stored(source, bot, group):
    bot.say(group, "one")
    page = await anext(source())
    bot.say(group, "two")

    assert contents(await anext(source(page.source_cursor))) == ["two"]


async def test_another_bots_cursor_is_disregarded(source, binding, telegram, bot, group):
    bot.say(group, "to the old bot")
    page = await anext(source())
    new = telegram.add_bot()
    binding["channel_credentials"] = new.credentials
    binding["channel_config"]["bot_id"] = str(new.id)
    new.say(new.add_chat(), "to the new bot")

    assert contents(await anext(source(page.source_cursor))) == ["to the new bot"]


async def test_updates_that_are_numbered_afresh_are_not_discarded(source, bot, group):
    bot.say(group, "before the quiet week")
    running = source()
    page = await anext(running)
    sign_of_life = await anext(running)
    bot.update_ids = itertools.count(7)
    bot.say(group, "after it")

    assert sign_of_life.inbound is None
    assert contents(await anext(running)) == ["after it"]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=8)):
        assert contents(await anext(source(page.source_cursor))) == ["after it"]


async def test_an_unreadable_update_does_not_hold_up_its_page(source, bot, group):
    bot.pending.append({"update_id": 1, "message": "nonsense"})
    bot.say(group, "hello")

    unreadable, hello = (await anext(source())).inbounds

    assert unreadable.ignore_reason.startswith("The update cannot be read")
    assert hello.content == "hello"


async def test_presses_are_answered_once_stored_even_if_one_is_too_old(source, bot, group):
    keyboard = {"inline_keyboard": [[{"text": "Yes", "callback_data": "q:1"}]]}
    question = bot.compose(group, bot.user, text="Sure?", reply_markup=keyboard)
    bot.press(question, "Yes")
    bot.open_presses.clear()
    bot.press(question, "Yes")

    page = await anext(source())
    assert bot.open_presses
    await page.ack(ChannelIngressReceipt("accepted"))
    assert not bot.open_presses


async def test_a_conflict_is_explained_and_retried_but_a_revoked_token_is_not(source, telegram, bot):
    bot.webhook = {"url": "https://elsewhere.example"}
    with pytest.raises(TransientDeliveryError, match="Something else receives this bot's messages"):
        await anext(source())
    del telegram.bots[bot.token]
    with pytest.raises(PermanentDeliveryError, match="Check bot_token"):
        await anext(source())
