"""Reviewing unasked replies, and dismissing Deliveries."""

import pytest

from channels_app.models import Delivery
from inbox.models import Turn
from tests.fakes.model import call
from tests.judges.support import Judge, result, run

QUESTION, DRAFT = "How do I roll back a deploy?", "Try the zebra script."


@pytest.fixture
def bot(make_bot, install):
    install(Judge(lambda context: "?" in context.message.content))
    return make_bot(attention_policy="proactive", review_unprompted=True)


@pytest.fixture
def question(bot, model):
    model.script.append(DRAFT)
    return bot.send(QUESTION, room="ops", message_id="q")


@pytest.fixture
def act(api, worker):
    def post(verb, **body):
        response = api.post(f"/api/v1/deliveries/{Delivery.objects.earliest('pk').pk}/{verb}", body)
        worker.drain()
        return response

    return post


def next_prompt(bot, model):
    bot.send("anything new", room="ops", mention=True)
    return model.requests[-1].prompt


def test_an_unasked_reply_is_held_and_is_in_no_prompt(bot, question, model, api):
    (shown,) = api.get("/api/v1/deliveries", {"state": "held"}).json()["results"]

    assert (shown["text"], shown["is_draft"], bot.received) == (DRAFT, True, [])
    assert result(question) == ("pending", "awaiting_review")
    assert "zebra" not in next_prompt(bot, model)
    assert len(bot.replies) == 1  # The mention is neither reviewed nor held up.


@pytest.mark.store
@pytest.mark.parametrize(("body", "sent"), [({}, DRAFT), ({"text": "Use the okapi."}, "Use the okapi.")])
def test_an_approved_draft_is_sent_once_and_remembered_as_sent(bot, question, model, act, body, sent):
    assert act("approve", **body).status_code == 200
    assert act("approve", **body).status_code == 409

    assert [(each["text"], each["reply_to"]) for each in bot.received] == [(sent, "q")]
    assert (result(question), bot.inbox()[0]["state"]) == (("answered", "draft_approved"), "handled")
    prompt = next_prompt(bot, model)
    assert sent in prompt
    assert ("zebra" in prompt) == (sent == DRAFT)


def test_an_approved_draft_is_in_no_prompt_while_it_cannot_be_sent(bot, question, model, act, receiver):
    receiver.fail(400)
    act("approve")

    assert "zebra" not in next_prompt(bot, model)


def test_a_long_edit_is_split_into_parts(bot, question, act, monkeypatch):
    monkeypatch.setattr(bot.deployment.provider, "split_text", lambda text, config: text.split("|"))
    act("approve", text="one|two")

    assert (bot.replies, Turn.objects.get().text) == (["one", "two"], "one\n\ntwo")


@pytest.mark.store
@pytest.mark.parametrize("text", ["", "  ", "x" * 200_000], ids=["empty", "blank", "long"])
def test_an_unusable_edit_is_refused_and_the_draft_stays(question, act, text):
    assert act("approve", text=text).status_code == 400
    assert Delivery.objects.drafts().get().text == DRAFT


@pytest.mark.parametrize(
    ("happens", "state", "reason"),
    [
        (lambda bot, act, worker: act("dismiss"), "dismissed", "draft_dismissed"),
        (
            lambda bot, act, worker: bot.send("Use git revert.", room="ops", sender="bob", reply_to="q"),
            "withdrawn",
            "answered_by_person",
        ),
        (lambda bot, act, worker: bot.send("/stop", room="ops"), "withdrawn", "stopped"),
        (lambda bot, act, worker: worker.later(24 * 3600 + 1), "withdrawn", "stale"),
        (lambda bot, act, worker: bot.send(recall="q"), "withdrawn", "recalled"),
        (lambda bot, act, worker: run("erase", "ann"), "withdrawn", "recalled"),
    ],
    ids=["dismissed", "overtaken", "stopped", "stale", "recalled", "erased"],
)
def test_a_closed_draft_is_never_sent(bot, question, model, act, worker, happens, state, reason):
    assert bot.inbox()[0]["state"] == "processing"

    happens(bot, act, worker)

    assert (Delivery.objects.earliest("pk").state, result(question)) == (state, ("silent", reason))
    assert bot.inbox(state="processing") == []
    assert [act(verb).status_code for verb in ("approve", "resend", "dismiss")] == [409] * 3
    assert bot.replies == []
    assert "zebra" not in next_prompt(bot, model)


@pytest.mark.parametrize("place", [{}, {"thread": {"id": "q"}}])
def test_the_askers_mention_withdraws_the_draft_and_gets_the_one_reply(bot, question, model, act, place):
    mention = bot.send("Do you know?", room="ops", mention=True, **place)

    assert (Delivery.objects.earliest("pk").state, act("approve").status_code) == ("withdrawn", 409)
    assert (result(question), question.turn_id) == (("answered", "asker_mentioned"), mention.turn_id)
    assert QUESTION in model.requests[-1].last
    assert len(bot.replies) == 1


@pytest.mark.parametrize("other", [{"sender": "bob"}, {"room": "lobby"}, {"room": None}], ids=str)
@pytest.mark.parametrize("text", ["What time is it?", "/stop"])
def test_another_mention_or_stop_leaves_the_draft(bot, question, other, text):
    bot.send(text, **{"room": "ops", "mention": True, **other})

    assert (Delivery.objects.drafts().count(), result(question)[1]) == (1, "awaiting_review")


def test_resending_does_not_get_round_the_review(bot, question, act):
    assert "approve it instead" in act("resend").json()["message"]
    assert bot.received == []


def test_a_draft_is_not_sent_once_its_asker_is_blocked(bot, question, act):
    bot.edit(access={"blocked": ["ann"]}, access_mode="open")

    assert "blocked" in act("approve").json()["message"]


def test_a_turn_under_review_posts_nothing_by_a_tool(make_bot, model):
    bot = make_bot(attention_policy="all", review_unprompted=True, helpers=["hal"])
    model.script += [call("hand_over", need="help"), call("ask_user", questions=[{"title": "Which?"}])]
    bot.send(QUESTION, room="ops")

    assert bot.received == []
    assert not {"hand_over", "ask_user", "assignment_start", "remind"} & set(model.requests[0].tool_names)


def test_explain_says_that_the_reply_would_be_reviewed(bot, api):
    told = api.post(f"{bot.url}/explain", {"room": "ops", "sender": "ann", "text": QUESTION}).json()

    assert told["steps"][-1]["step"] == "review"


@pytest.mark.store
def test_a_failed_delivery_can_be_dismissed_and_a_delivered_one_cannot(bot, act, api, receiver):
    receiver.fail(400)
    bot.send("hello")
    bot.send("hello again")

    assert act("approve").status_code == 409
    assert act("dismiss").json()["state"] == "dismissed"
    assert api.post(f"/api/v1/deliveries/{Delivery.objects.latest('pk').pk}/dismiss").status_code == 409


def test_without_a_callback_the_api_shows_the_reply_only_once_it_is_approved(bot, model, api, act):
    bot.edit(channel_config={})
    model.script.append(DRAFT)
    url = f"{bot.url}/messages/{bot.send(QUESTION, room='ops').pk}"
    assert api.get(url).json()["reply"] == ""

    assert act("approve", text="Use the okapi.").json()["state"] == "delivered"

    assert (api.get(url).json()["reply"], bot.received) == ("Use the okapi.", [])


@pytest.mark.store
def test_the_output_log_has_a_draft_only_once_it_is_sent_and_then_as_edited(question, api, act):
    def logged():
        last = api.get(f"/api/v1/sessions/{question.turn.session_id}/output").json()["results"][-1]
        return last["type"], last["text"], last["data"]

    assert logged() == ("settled", "", {"draft": True})
    act("approve", text="Use the okapi.")
    assert logged() == ("settled", "Use the okapi.", {"draft": True})
