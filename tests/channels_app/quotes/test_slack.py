"""What the model is told about Slack's shares, cards, threads and edits."""

import pytest

from channels_app.operations.erasure import erase
from inbox.agent.quoted.fetching import THREAD_REPLIES
from inbox.models import Quote
from tests.channels_app.quotes.support import CAUTION, PNG, deploy, images_in
from tests.fakes import slack as fake
from tests.fakes.slack import GENERAL, MENTION, OTHER, RANDOM, SIGNING_SECRET, FakeSlack, message


@pytest.fixture
def slack():
    with FakeSlack() as server:
        yield server


@pytest.fixture
def connect(slack, api, worker, client):
    """Makes a Deployment, and returns a function that posts it one event and runs what follows."""

    def connect(config=None, **fields):
        config = {**slack.config, "mode": "webhook", **(config or {})}
        deployment = deploy(api, "slack", config, slack.credentials, secret=SIGNING_SECRET, **fields)

        def hear(event, run=True):
            headers, body = fake.signed(fake.callback(event))
            url = f"/api/v1/deployments/{deployment.pk}/trigger"
            assert client.post(url, body, headers.pop("content-type"), headers=headers).status_code == 200
            if run:
                worker.drain()
            return event

        return hear

    return connect


@pytest.fixture
def hear(connect):
    return connect()


def plain(text):
    return {"type": "mrkdwn", "text": text}


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


def share(**fields):
    return {
        "is_share": True,
        "is_msg_unfurl": True,
        "from_url": "https://acme.slack.com/archives/CRANDOM/p1700000000000100",
        "author_id": OTHER,
        "author_name": "Other",
        "channel_id": RANDOM,
        "channel_name": "random",
        "ts": "1700000000.000100",
        "text": "the build is red",
        **fields,
    }


def old_thread(slack, *replies, **root_fields):
    root = message("the deploy failed", user=OTHER, **root_fields)
    slack.history += [root, *(message(text, thread_ts=root["ts"]) for text in replies)]
    return root["ts"]


def test_a_share_gives_its_author_text_blocks_cards_and_files(slack, hear, model):
    blocks = [
        rich({"type": "text", "text": "the build is red"}),
        {"type": "section", "text": plain("on main")},
    ]
    shared = share(
        message_blocks=[{"message": {"blocks": blocks}}],
        attachments=[{"title": "CI", "text": "3 tests failed"}],
        files=[slack.upload("graph.png", PNG, "image/png")],
    )

    hear(message(f"{MENTION} why?", attachments=[shared]))

    assert model.requests[0].last.startswith(
        f"[The next message forwards a message by Other (slack:user:{OTHER}). {CAUTION}]\n"
        "> the build is red\n> on main\n> > CI\n> > 3 tests failed\n> Posted in #random\n"
    )
    assert images_in(model.requests[0]) == [PNG]


def test_a_share_of_a_blocked_persons_message_is_not_kept(connect, model):
    access = {"blocked": [f"slack:user:{OTHER}"], "dm": {"members": "everyone"}}

    connect(access=access)(message("", channel=fake.DM, attachments=[share()]))

    assert "the build is red" not in model.requests[0].prompt
    assert Quote.objects.get().text == ""


def test_deleting_the_original_removes_a_share_of_it(hear, model):
    hear(message("look", channel=fake.DM, attachments=[share()]))

    hear(fake.deletion({"channel": RANDOM, "ts": share()["ts"]}))
    hear(message("again", channel=fake.DM))

    assert ["the build is red" in request.prompt for request in model.requests] == [True, False]


def test_the_judge_reads_a_share(connect, model):
    model.verdicts.append('{"respond": false, "reason": "no"}')

    connect(attention_policy="proactive", response_instruction="Help.")(message("", attachments=[share()]))

    assert "the build is red" in model.judged[0].prompt


@pytest.mark.parametrize("received", [True, False])
def test_a_question_under_an_alert_gets_all_the_text_of_its_card(slack, hear, model, received):
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "CPU high"}},
        {
            "type": "section",
            "text": plain("on <https://g.example|db-1>"),
            "fields": [plain("*Load:* 97%")],
            "accessory": {"type": "button", "text": plain("Silence"), "value": "internal-7"},
        },
        {"type": "context", "elements": [plain("since 09:14"), {"type": "image", "alt_text": "trend"}]},
        rich(
            {"type": "text", "text": "a <b> & "},
            {"type": "link", "url": "https://r.example", "text": "runbook"},
        ),
    ]
    card = {
        "pretext": "Firing",
        "title": "Disk",
        "fields": [{"title": "Free", "value": "2 GB"}],
        "footer": "Grafana",
        "fallback": "unseen",
    }
    alert = message(
        "New alert", user=None, bot_id="BALERT", blocks=blocks, attachments=[card, {"fallback": "Bare"}]
    )
    slack.history.append(hear(alert) if received else alert)

    hear(message(f"{MENTION} what now?", thread_ts=alert["ts"]))

    shown = [
        *("New alert", "CPU high", "on [db-1](https://g.example)", "*Load:* 97%", "[button: Silence]"),
        *("since 09:14", "[image: trend]", "a <b> & [runbook](https://r.example)"),
        *("Firing", "Disk", "Free: 2 GB", "Grafana", "Bare"),
    ]
    prompt = model.requests[0].last
    assert [text for text in shown if prompt.count(text) != 1] == []
    assert [text for text in ("unseen", "internal-7") if text in prompt] == []


@pytest.mark.parametrize("received", [True, False])
def test_a_question_under_a_photo_gets_the_photo(slack, hear, model, received):
    root = old_thread(slack, files=[slack.upload("graph.png", PNG, "image/png")])
    if received:
        hear(slack.history[0])

    hear(message(f"{MENTION} what is this?", thread_ts=root))

    assert images_in(model.requests[0]) == [PNG]
    assert slack.count("conversations.replies") == (not received)


def test_an_older_thread_is_fetched_once_after_the_acknowledgement(slack, hear, model, worker):
    root = old_thread(slack, "/stop", "rolled back", "heard by the bot")
    hear(slack.history[-1])

    hear(message(f"{MENTION} summarise", thread_ts=root), run=False)
    assert slack.count("conversations.replies") == 0
    worker.drain()
    hear(message(f"{MENTION} shorter", thread_ts=root))

    assert model.requests[0].last.startswith(
        f"[Earlier in this thread. {CAUTION}]\n> Other (slack:user:{OTHER}): the deploy failed\n"
        "> Member (slack:user:UMEMBER): /stop\n> Member (slack:user:UMEMBER): rolled back\n[Thread so far"
    )
    assert [model.requests[1].prompt.count(text) for text in ("rolled back", "heard by the bot")] == [1, 1]
    assert slack.count("conversations.replies") == 1


def test_a_long_thread_keeps_its_root_and_latest_replies_and_says_so(slack, hear, model):
    root = old_thread(slack, *(f"reply {number}." for number in range(250)))

    hear(message(f"{MENTION} summarise", thread_ts=root))

    prompt = model.requests[0].last
    assert [n for n in range(250) if f"reply {n}." in prompt] == list(range(250 - THREAD_REPLIES, 250))
    assert "the deploy failed" in prompt
    assert (
        "[Part of the earlier thread is not shown: there are more messages than the limit allows.]" in prompt
    )


def test_a_fetch_that_fails_once_is_tried_again(slack, hear, model):
    slack.script("conversations.replies", fake.rate_limited(0.01))

    hear(message(f"{MENTION} summarise", thread_ts=old_thread(slack)))

    assert ("the deploy failed" in model.requests[0].last, slack.count("conversations.replies")) == (True, 2)


def test_a_failed_fetch_is_told_to_the_model_and_explained_on_the_page(slack, hear, model, client, admin):
    slack.scopes.remove("channels:history")

    hear(message(f"{MENTION} summarise", thread_ts=old_thread(slack)))

    assert model.requests[0].last.startswith("[The earlier thread is not shown: it could not be fetched.]")
    assert [post.text for post in slack.posts] == ["Done."]
    client.force_login(admin)
    assert (
        "missing_scope" in client.get(f"/admin/messages/{Quote.objects.get().message_id}/").content.decode()
    )


@pytest.mark.parametrize("members", [["slack:user:UMEMBER"], "admins"])
def test_a_fetched_thread_hides_strangers(slack, connect, model, members):
    slack.users[fake.MEMBER]["is_admin"] = True
    hear = connect(access={"chats": {f"slack:chat:{GENERAL}": {"role": "default", "members": members}}})

    hear(message(f"{MENTION} summarise", thread_ts=old_thread(slack, "rolled back")))

    assert [text in model.requests[0].prompt for text in ("the deploy failed", "rolled back")] == [
        False,
        True,
    ]
    assert "its author is not a member" in model.requests[0].last


def test_recall_and_erase_reach_a_fetched_thread(slack, hear, model):
    root = old_thread(slack, "my password", "rolled back")
    hear(message(f"{MENTION} summarise", thread_ts=root))

    hear(fake.deletion(slack.history[1]))
    erase(f"slack:user:{OTHER}", actor=None)
    hear(message(f"{MENTION} again", thread_ts=root))

    texts = ("the deploy failed", "my password", "rolled back")
    assert [text in model.requests[1].prompt for text in texts] == [False, False, True]


@pytest.mark.parametrize(("in_thread", "under"), [(True, "question"), (False, "question"), (False, "reply")])
def test_a_follow_up_in_a_thread_gets_the_question_and_the_reply(slack, connect, model, in_thread, under):
    hear = connect({"reply_in_thread": in_thread})
    model.script.append("Restart it.")
    question = hear(message(f"{MENTION} it hangs"))

    hear(message(f"{MENTION} how?", thread_ts=question["ts"] if under == "question" else slack.posts[0].ts))

    assert [model.requests[1].prompt.count(text) for text in ("it hangs", "Restart it.")] == [1, 1]
    assert not Quote.objects.exists()


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_that_adds_the_mention_is_answered_once_in_its_thread(slack, hear, model, order):
    question = hear(message("why is it slow?"))
    changes = {"text": f"{MENTION} why is it slow?", "edited": {"user": fake.MEMBER, "ts": fake.next_ts()}}

    for event in [fake.edit(question, **changes), fake.as_app_mention(question | changes)][::order]:
        hear(event)
    hear(message(f"{MENTION} and now?", thread_ts=question["ts"]))

    assert [post.thread_ts for post in slack.posts] == [question["ts"]] * 2
    assert model.requests[0].last.endswith("@astra why is it slow?")
    assert all(text in model.requests[1].prompt for text in ("why is it slow?", "Done."))


def test_a_late_reply_opens_its_questions_thread_unless_a_person_did(slack, connect, worker):
    hear = connect(attention_policy="all", wait_for_people_seconds=60)
    helped, left = hear(message("How do I roll back?")), hear(message("Is CI up?"))
    hear(message("Run the script.", user=OTHER, thread_ts=helped["ts"]))

    worker.later(61)

    assert [post.thread_ts for post in slack.posts] == [left["ts"]]


def test_human_in_the_channel_hands_over_the_question_before_it(slack, connect, worker, model):
    hear = connect(attention_policy="all", wait_for_people_seconds=60)
    hear(message("How do I roll back?"))
    hear(message(f"{MENTION} /human"))

    worker.later(61)

    (notice,) = slack.posts
    assert "How do I roll back?" in notice.text


def test_a_persons_rich_text_is_not_repeated_and_an_apps_markdown_is_kept_whole(hear, model):
    hear(message("A summary", bot_id="BAPP", blocks=[{"type": "markdown", "text": "if a <b> c"}]))

    hear(message(f"{MENTION} *why*?", blocks=[rich({"type": "text", "text": "why?"})]))

    assert "if a <b> c" in model.requests[0].last
    assert model.requests[0].last.count("why") == 1
