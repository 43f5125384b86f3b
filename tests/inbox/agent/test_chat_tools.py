"""channel_read, inbox_ignore and search_notes."""

import json

import pytest

from deployments.actions import save_role
from inbox.models import SourceEvent
from tests.fakes.model import call
from tests.inbox.support import REFUSED, item, repair, session_of, states


@pytest.fixture
def bot(make_bot):
    return make_bot(attention_policy="silent")


@pytest.fixture
def use(model):
    """Mentions the Agent in `ops`, has it make one call and reply, and returns the call's result."""

    def run(bot, name, /, **arguments):
        model.script.extend([call(name, **arguments), "Seen."])
        bot.send("look", room="ops", mention=True, sender="zed")
        return model.requests[-1].last

    return run


def texts(result):
    return [line["text"] for line in json.loads(result)["messages"]]


@pytest.mark.store
def test_exactly_the_returned_messages_are_handled(bot, use):
    for text in ("one", "two", "three"):
        bot.send(text, room="ops")

    assert texts(use(bot, "channel_read", sender="ann", limit=2)) == ["three", "two"]

    assert states(bot) == {"one": "pending", "two": "handled", "three": "handled", "look": "handled"}
    assert item(bot, "one")["observed_at"] is None


def test_returned_messages_are_observed_and_processing_until_the_turn_ends(bot, model, mid_turn):
    bot.send("one", room="ops")
    during = {}
    model.script.append(call("channel_read"))
    mid_turn(lambda: during.update(item(bot, "one")))

    bot.send("look", room="ops", mention=True)

    assert during["state"] == "processing"
    assert during["observed_at"] is not None


def test_returned_messages_need_repair_when_the_turn_fails(bot, model, api):
    bot.send("unread", room="ops")
    bot.send("wanted", room="ops")
    model.script.extend([call("channel_read", text="wanted"), REFUSED])

    bot.send("look", room="ops", mention=True)

    assert states(bot) == {"unread": "pending", "wanted": "needs_repair", "look": "needs_repair"}
    repair(api, item(bot, "look"), "retry")
    assert states(bot)["wanted"] == "pending"


@pytest.mark.store
def test_the_cursor_reaches_older_pages(bot, use):
    for text in ("one", "two", "three"):
        bot.send(text, room="ops")
    cursor = json.loads(use(bot, "channel_read", sender="ann", limit=2))["next_cursor"]

    older = use(bot, "channel_read", sender="ann", limit=2, cursor=cursor)

    assert (texts(older), json.loads(older)["next_cursor"]) == (["one"], None)


@pytest.mark.store
@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"text": "DEPLOY"}, ["deploy done", "deploy 100%"]),
        ({"text": "%"}, ["deploy 100%"]),
        ({"sender": "bob"}, ["lunch"]),
        ({"since": "2020-01-02T00:00:00Z", "until": "2020-01-02T23:00:00"}, ["lunch"]),
    ],
)
def test_reading_is_filtered(bot, use, filters, found):
    for day, (sender, text) in enumerate(
        [("ann", "deploy 100%"), ("bob", "lunch"), ("ann", "deploy done")], 1
    ):
        bot.send(text, sender=sender, room="ops", sent_at=f"2020-01-0{day}T12:00:00Z")

    assert texts(use(bot, "channel_read", **filters)) == found


@pytest.mark.parametrize(
    ("text", "sent", "returned"), [("short", 51, 50), ('"' * 3000, 5, 3)], ids=["many", "long"]
)
def test_a_page_is_capped_and_what_is_left_out_stays_pending(bot, use, text, sent, returned):
    for _ in range(sent):
        bot.post(text, room="ops")

    assert len(texts(use(bot, "channel_read", sender="ann", limit=1000))) == returned
    assert len(bot.inbox(state="pending")) == sent - returned


def test_text_is_found_in_any_letter_case(bot, use):
    bot.post("Ошибка входа", room="ops")
    bot.post("lunch?", room="ops")

    assert texts(use(bot, "channel_read", text="ошибка")) == ["Ошибка входа"]


def test_a_digest_that_was_read_starts_no_turn_of_its_own(make_bot, api, model, worker):
    bot = make_bot(attention_policy="digest")
    bot.send("hi", room="ops", mention=True)
    bot.send("chatter", room="ops")
    model.script.extend([call("channel_read"), ""])

    api.post(f"{session_of(api, bot)}/wake", {"text": "Look around"})
    worker.drain()
    worker.later(60)

    assert (states(bot)["chatter"], len(model.requests)) == ("handled", 3)


def test_strangers_recalled_messages_and_commands_are_not_read(make_bot, use):
    bot = make_bot(
        attention_policy="silent", access={"chats": {"ops": {"role": "default", "members": ["zed"]}}}
    )
    bot.send("from outside", room="ops", sender="eve")
    bot.send("oops", room="ops", sender="zed", message_id="oops")
    bot.send(recall="oops")
    bot.send("/help", room="ops", sender="zed")

    assert texts(use(bot, "channel_read")) == ["look"]


@pytest.mark.store
def test_other_chats_are_read_only_if_the_role_lists_them_and_dms_never(make_bot, use):
    save_role(None, {"name": "reader", "channels": ["sales", "bob"]}, actor=None)
    access = {
        "default": {"role": "reader", "members": "everyone"},
        "chats": {"ops": {}, "sales": {}, "hr": {}},
    }
    bot = make_bot(attention_policy="silent", access=access)
    bot.send("pipeline", room="sales")
    bot.send("salaries", room="hr")
    assert bot.send("private", sender="bob").outcome == "answered"

    assert texts(use(bot, "channel_read", channel="sales")) == ["pipeline"]
    assert use(bot, "channel_read", channel="hr").startswith("Error: You may read this chat and")
    assert texts(use(bot, "channel_read", channel="bob")) == []


@pytest.mark.store
def test_ignoring_a_message_that_was_read_records_the_session_and_time(bot, use, api):
    event = bot.send("spam", room="ops", message_id="spam").event_id
    use(bot, "channel_read")

    assert use(bot, "inbox_ignore", ids=[event]) == "Ignored 1."

    found = item(bot, "spam")
    assert found["state"] == "ignored"
    assert found["ignored_at"] is not None
    assert session_of(api, bot).endswith(f"/{found['ignored_by_session_id']}")
    assert (bot.message("spam").outcome, bot.message("spam").reason_code) == ("silent", "agent_ignored")
    assert texts(use(bot, "channel_read", sender="ann")) == ["spam"]


@pytest.mark.store
def test_an_unread_message_cannot_be_ignored_and_spoils_the_whole_call(bot, use):
    read = bot.send("read", room="ops").event_id
    use(bot, "channel_read")
    unread = bot.send("unread", room="ops").event_id

    assert "not received or read" in use(bot, "inbox_ignore", ids=[read, unread, 10**30])
    assert bot.inbox(state="ignored") == []


def test_an_item_that_needs_repair_cannot_be_ignored(bot, model, use):
    model.script.append(REFUSED)
    event = bot.send("broken", room="ops", mention=True).event_id

    assert "needs an operator's repair" in use(bot, "inbox_ignore", ids=[event])
    assert states(bot)["broken"] == "needs_repair"


def test_a_message_of_another_session_cannot_be_ignored(bot, use):
    assert "not received or read" in use(bot, "inbox_ignore", ids=[bot.send("private").event_id])


def test_a_message_that_another_session_handled_can_be_ignored_once_it_is_read(bot, use):
    event = bot.send("noise", room="ops", thread={"id": "t"}, mention=True).event_id
    assert "not received or read" in use(bot, "inbox_ignore", ids=[event])
    use(bot, "channel_read")

    assert use(bot, "inbox_ignore", ids=[event]) == "Ignored 1."
    assert states(bot)["noise"] == "ignored"


def test_a_message_that_another_session_is_still_answering_cannot_be_ignored(bot, model, use):
    model.script.append(call("ask_user", questions=[{"title": "Which?"}]))
    event = bot.send("busy", room="ops", thread={"id": "t"}, mention=True).event_id
    use(bot, "channel_read")

    assert "being handled elsewhere" in use(bot, "inbox_ignore", ids=[event])
    assert states(bot)["busy"] == "processing"


@pytest.mark.store
@pytest.mark.parametrize(("peers", "theirs"), [(True, [("nova", "From nova.")]), (False, [])])
def test_replies_are_read_though_the_platform_sends_no_echo(make_bot, model, use, peers, theirs):
    rule = {"role": "default", "members": "everyone", "context": {"peers": peers}}
    shared = {"channel_config": {"shared_scope": "s"}, "access": {"chats": {"ops": rule, "hr": rule}}}
    nova, muse = (make_bot({"name": name, "team": "t"}, **shared) for name in ("nova", "muse"))
    model.script.extend(["From nova.", "From muse.", "From another room."])
    nova.send("nova?", room="ops", mention=True)
    muse.send("muse?", room="ops", mention=True)
    muse.send("muse?", room="hr", mention=True)

    lines = json.loads(use(muse, "channel_read", text="from"))["messages"]

    assert [(line["sender"], line["text"]) for line in lines] == [("muse (you)", "From muse."), *theirs]


@pytest.mark.store
def test_the_cursor_passes_over_no_message_or_reply(bot, model, use):
    model.script.append("line 2")
    bot.send("line 1", room="ops", mention=True)
    bot.send("line 3", room="ops")
    found, cursor = [], None
    for _ in range(3):
        page = use(bot, "channel_read", text="line", limit=1, cursor=cursor)
        found, cursor = found + texts(page), json.loads(page)["next_cursor"]

    assert (found, cursor) == (["line 3", "line 2", "line 1"], None)


@pytest.mark.store
def test_a_recording_is_read_and_found_by_its_transcript(bot, use):
    recording = {"name": "note.ogg", "media_type": "audio/ogg", "data": "QUJD"}
    event = bot.send(room="ops", attachments=[recording]).event_id
    SourceEvent.objects.filter(pk=event).update(transcript="Ship on Friday.")

    assert texts(use(bot, "channel_read", text="friday")) == ["[note.ogg]\n[Transcript] Ship on Friday."]


def test_search_notes_finds_sections_and_is_offered_only_with_notes(make_bot, bot, model, use):
    learned = make_bot({"notes": "# Refunds\n\nWithin 30 days.\n\n# Shipping\n\nBy post."}, name="learned")

    assert use(learned, "search_notes", query="refund").splitlines()[1:3] == [
        "[1] Refunds",
        "  Within 30 days.",
    ]
    assert use(learned, "search_notes", query="penguins") == "[Nothing in your documents matches this]"
    assert "no tool named" in use(bot, "search_notes", query="refund")
