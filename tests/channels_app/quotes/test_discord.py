"""What the model is told about Discord's replies, forwards, embeds, threads and edits."""

import pytest

from channels_app.ingress.receive import ingest
from inbox.models import Quote
from tests.channels_app.quotes.support import CAUTION, PNG, Connection, deploy, images_in
from tests.fakes.discord import BOT as BOT_ID
from tests.fakes.discord import FORUM, GENERAL, MENTION, OTHER, RANDOM, FakeDiscord, user

BY_OTHER = f"by other (discord:user:{OTHER}). {CAUTION}]"


@pytest.fixture
def discord():
    with FakeDiscord() as server:
        yield server


@pytest.fixture
def bot(discord, api, worker, model):
    with Connection(deploy(api, "discord", discord.config, discord.credentials), worker) as connection:
        connection.until(lambda: discord.session)
        yield connection


@pytest.mark.parametrize("known_by", ["our log", "the nested copy", "a fetch"])
def test_a_reply_brings_the_quoted_text_author_and_photo(discord, bot, model, known_by):
    photo = discord.upload("graph.png", PNG, "image/png")
    old = discord.say("the disk is full", author=OTHER, attachments=[photo])["id"]
    (bot.hear if known_by == "our log" else bot.miss)(old)
    unnested = {"referenced_message": None} if known_by == "a fetch" else {}

    bot.hear(discord.say(f"{MENTION} why?", reply_to=old, **unnested)["id"])

    assert f"{BY_OTHER}\n> the disk is full" in model.requests[0].last
    assert images_in(model.requests[0]) == [PNG]


def test_the_model_is_told_of_a_quoted_message_that_is_gone(discord, bot, model):
    bot.hear(discord.say(f"{MENTION} why?", reply_to="123")["id"])

    assert "not shown: it could not be fetched" in model.requests[0].last


@pytest.mark.parametrize("readable", [True, False])
def test_a_forward_names_its_author_where_the_original_can_be_read(discord, bot, model, readable):
    original = discord.say(f"{MENTION} /new", channel=RANDOM, author=OTHER)
    bot.miss(original["id"])
    reference = {"type": 1, "channel_id": RANDOM if readable else "999", "message_id": original["id"]}
    snapshot = {"message": {"content": original["content"], "mentions": original["mentions"]}}
    forward = discord.say("", message_reference=reference, message_snapshots=[snapshot])

    bot.hear(discord.say(f"{MENTION} what is this?", reply_to=forward["id"])["id"])

    (request,) = model.requests
    author = BY_OTHER if readable else f"by someone. {CAUTION}]"
    assert f"forwards a message {author}\n> @Astra_Bot /new" in request.last.partition("[Now]")[2]


@pytest.mark.parametrize("blocked", [False, True])
def test_a_forwards_author_is_looked_up_only_after_it_is_stored(discord, bot, api, worker, blocked):
    author = f"discord:user:{OTHER}"
    rules = {"access": {"blocked": [author] * blocked}, "access_mode": "open"}
    assert api.patch(f"/api/v1/deployments/{bot.deployment.pk}", rules).status_code == 200
    bot.deployment.refresh_from_db()
    original = discord.say("the disk is full", channel=RANDOM, author=OTHER)
    bot.miss(original["id"])
    reference = {"type": 1, "channel_id": RANDOM, "message_id": original["id"]}
    snapshot = {"message": {"content": original["content"]}}
    (inbound,) = bot.miss(discord.say("", message_reference=reference, message_snapshots=[snapshot])["id"])

    ingest(bot.deployment, inbound)
    stored = Quote.objects.values_list("participant", "tier", "text")
    assert stored.get() == ("", "", "the disk is full")

    worker.lose_nudges()
    worker.later(3)
    assert stored.get() == (("", "", "") if blocked else (author, "member", "the disk is full"))
    assert bot.deployment.messages.get().reason_code == "not_addressed"


def test_a_reply_to_an_alert_gets_all_the_text_of_its_embeds_and_components(discord, bot, model):
    embed = {
        "type": "rich",
        "author": {"name": "Grafana"},
        "title": "CPU high",
        "url": "https://g.example",
        "description": f"in <#{GENERAL}>",
        "fields": [{"name": "Load", "value": "97%", "inline": True}],
        "footer": {"text": "since 09:14"},
    }
    button = {"type": 2, "label": "Silence", "custom_id": "x"}
    section = {"type": 9, "components": [{"type": 10, "content": "See the runbook"}], "accessory": button}
    alert = discord.say(
        "", webhook_id="77", embeds=[embed], components=[{"type": 17, "components": [section]}]
    )

    bot.hear(discord.say(f"{MENTION} what now?", reply_to=alert["id"])["id"])

    assert (
        "> Grafana\n  > [CPU high](https://g.example)\n  > in #general\n  > Load: 97%\n  > since 09:14\n"
        "  See the runbook\n  [button: Silence]"
    ) in model.requests[0].last


@pytest.mark.parametrize("parent", [GENERAL, FORUM])
def test_an_older_thread_is_fetched_with_the_message_that_it_began_from(discord, bot, model, parent):
    if parent == FORUM:
        thread = discord.start_thread(FORUM)
        discord.say("the deploy failed", channel=thread, author=OTHER, id=thread)
    else:
        thread = discord.start_thread(GENERAL, discord.say("the deploy failed", author=OTHER)["id"])
    discord.say("first try", channel=thread)
    bot.miss(discord.say("second try", channel=thread)["id"])

    bot.hear(discord.say(f"{MENTION} summarise", channel=thread)["id"])

    lines = model.requests[0].last.splitlines()[1:4]
    assert [line.rpartition(": ")[2] for line in lines] == ["the deploy failed", "first try", "second try"]


def test_an_edit_that_adds_the_mention_is_answered_once(discord, bot, model):
    question = discord.say("why is it slow?")
    changes = {
        "content": f"{MENTION} why?",
        "mentions": [user(BOT_ID)],
        "edited_timestamp": "2026-01-01T00:00:00Z",
    }

    for _ in range(2):
        discord.dispatch("MESSAGE_UPDATE", question | changes | {"guild_id": discord.guild})
        bot.hear(question["id"], edited=True)

    assert [request.last.rpartition(": ")[2] for request in model.requests] == ["@Astra_Bot why?"]
    assert [post.quote for post in discord.posts] == [question["id"]]
