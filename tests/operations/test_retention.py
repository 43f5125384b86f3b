import base64
import json

import pytest
from django.apps import apps
from django.core.management import CommandError

from astrabox.seams.channel import ChannelRoom, ChannelSenderChat
from channels_app.models import Delivery
from channels_app.operations.retention import prune_by_setting
from deployments.actions import save_feature_context, save_role
from deployments.models import AuditEntry, Role
from inbox.models import Attachment
from inbox.privacy import stores
from judges.actions import answer_now
from tests.channels_app.scripted import DIRECT, Platform, Scripted
from tests.fakes.model import Say, call, verdict

pytestmark = pytest.mark.store

DAY = 24 * 3600
ASK = call("ask_user", questions=[{"title": "Which one?", "choices": ["this", "that"]}])
DELEGATE = call("assignment_start", title="The zebra", brief="Find the zebra.")

removing = pytest.mark.parametrize("arguments", [["prune", "--days", 30], ["erase", "ann"]])


def holders(word):
    """The models that have `word` in any column of any row."""
    return {
        model.__name__
        for model in apps.get_models()
        if word in json.dumps(list(model._base_manager.values()), default=str)
    }


@pytest.fixture
def talked(make_bot, model):
    """A bot to which ann has said "zebra" in every way that leaves text behind."""
    bot = make_bot(attention_policy="proactive")
    model.verdicts.append(verdict(False, "only about a zebra"))
    bot.send("a zebra walks by", room="ops", sender_name="Ann zebra")
    question = {"title": "Which zebra?", "choices": ["zebra one", "zebra two"]}
    model.script.extend(
        [call("channel_read", text="zebra"), call("ask_user", questions=[question]), "A zebra."]
    )
    file = {"name": "zebra.txt", "media_type": "text/plain", "data": base64.b64encode(b"zebra").decode()}
    bot.send("see my zebra", room="ops", mention=True, attachments=[file], message_id="first")
    bot.send("1", room="ops", mention=True)
    assert holders("zebra") >= {
        "Attachment",
        "Delivery",
        "Message",
        "OutputEvent",
        "Question",
        "SourceEvent",
        "ToolCall",
        "Turn",
    }
    return bot


def test_nothing_is_pruned_by_default(command, talked, worker):
    worker.later(400 * DAY)
    prune_by_setting()
    assert "Retention is off" in command("prune", text=True)
    assert "SourceEvent" in holders("zebra")


@removing
def test_text_and_files_leave_every_table(command, talked, worker, monkeypatch, arguments):
    monkeypatch.setattr(stores, "_BATCH", 2)
    file = Attachment.objects.get().file
    assert file.storage.exists(file.name)
    worker.later(31 * DAY)
    before = holders("zebra")
    planned = command(*arguments, "--dry-run")["wiped"]
    assert holders("zebra") == before

    assert command(*arguments)["wiped"] == planned
    worker.drain()
    assert holders("zebra") == set()
    assert not file.storage.exists(file.name)
    assert AuditEntry.objects.filter(action__in=["pruned", "erased"]).count() == 1
    assert not any(command(*arguments)["wiped"].values())


@removing
def test_text_leaves_assignments_and_what_followed_from_them(command, bot, model, worker, arguments):
    def respond(request):
        cues = {
            "my zebra": DELEGATE,
            "Found one zebra": call("assignment_start", title="2", brief="A zebra?"),
        }
        fallback = "Found one zebra." if "Find the zebra" in request.last else "The zebra is well."
        return next((say for cue, say in cues.items() if cue in request.last), fallback)

    model.respond = respond
    bot.send("where is my zebra?")
    assert bot.deployment.agent.assignments.filter(state="completed").count() == 2
    worker.later(31 * DAY)
    planned = command(*arguments, "--dry-run")["wiped"]
    assert command(*arguments)["wiped"] == planned
    assert holders("zebra") == set()


@removing
def test_the_subject_that_a_message_named_is_forgotten(command, bot, worker, arguments):
    save_feature_context(None, {"name": "pet", "when": r"pet (\w+)"}, actor=None)
    save_role(
        Role.objects.filter(name="default").first(), {"name": "default", "contexts": ["pet"]}, actor=None
    )
    bot.send("my pet zebra")
    assert "Session" in holders("zebra")
    worker.later(31 * DAY)
    command(*arguments)
    assert holders("zebra") == set()


def test_a_pruned_chat_still_drops_redeliveries_and_answers_new_messages(
    talked, worker, model, settings, api
):
    settings.RETENTION_DAYS = 30
    worker.later(31 * DAY)
    prune_by_setting()
    asked = len(model.requests)
    talked.send("see my zebra", room="ops", mention=True, message_id="first")
    assert len(model.requests) == asked

    assert talked.send("and now?", room="ops", mention=True).outcome == "answered"
    assert "zebra" not in model.requests[-1].prompt
    assert all(message["content"] for message in model.requests[-1]["messages"])
    assert api.get(f"{talked.url}/messages").status_code == 200


def test_recent_text_stays(command, talked, worker):
    worker.later(29 * DAY)
    assert not any(command("prune", "--days", 30)["wiped"].values())


def test_unfinished_work_keeps_its_text(command, make_bot, model, receiver, worker):
    bot, paused = make_bot(), make_bot()
    model.script.extend([Say(status=401), "undelivered"])
    bot.send("broken")
    receiver.fail(403)
    bot.send("hello", sender="bob")
    paused.post("waiting")
    paused.edit(enabled=False)
    worker.later(31 * DAY)

    command("prune", "--days", 30)
    assert holders("hello") == set()
    assert holders("waiting") == {"SourceEvent"}
    assert Delivery.objects.get(state="failed").text == "undelivered"
    command("replay", "admissions", "--state", "needs_repair")
    worker.drain()
    assert "broken" in bot.replies[-1]


def test_erasing_spares_others_and_withdraws_what_has_not_run(command, bot, worker):
    bot.send("a giraffe", sender="bob")
    bot.post("a zebra")
    command("erase", "ann")
    worker.drain()
    assert holders("zebra") == set()
    assert holders("giraffe") >= {"SourceEvent", "Turn", "Delivery"}
    assert len(bot.replies) == 1


def test_erasing_reaches_what_the_agent_read_for_somebody_else(command, bot, model):
    bot.send("a zebra", room="ops")
    model.script.extend([call("channel_read"), "Nothing much."])
    bot.send("what did I miss?", room="ops", mention=True, sender="bob")
    assert "ToolCall" in holders("zebra")
    command("erase", "ann")
    assert holders("zebra") == set()


def test_erasing_reaches_the_replies_of_a_deleted_deployment(api, command, bot):
    bot.send("a zebra")
    api.delete(bot.url)
    command("erase", "ann")
    assert holders("zebra") == set()


def test_erasing_says_what_it_had_to_leave(command, bot, receiver, worker):
    receiver.fail(503)
    bot.send("a zebra")
    assert command("erase", "ann")["still_in_work"] == 1
    worker.later(60)
    assert "again" not in command("erase", "ann", text=True)
    assert holders("zebra") == set()


def test_erasing_leaves_what_the_agent_read_of_other_people(command, bot, model):
    bot.send("hello")
    bot.send("Joanna planned a giraffe", room="ops", sender="bob")
    model.script.extend([call("channel_read"), "Nothing much."])
    bot.send("what did I miss?", room="ops", mention=True, sender="cy")
    command("erase", "ann")
    assert "ToolCall" in holders("giraffe")


def test_erasing_counts_a_waiting_turn_that_has_read_the_sender(command, bot, model, worker):
    bot.send("a zebra", room="ops", sender='ann "a"')
    model.script.extend([call("channel_read"), ASK])
    bot.send("what did I miss?", room="ops", mention=True, sender="bob")
    assert command("erase", 'ann "a"')["still_in_work"] == 1
    worker.later(DAY)
    assert command("erase", 'ann "a"')["still_in_work"] == 0
    assert holders("zebra") == set()


def test_erasing_waits_for_a_running_assignment(command, bot, model, worker):
    model.script.extend([DELEGATE, "Looking.", "A zebra.", "It is a zebra."])
    bot.post("where is it?")
    worker.step()
    worker.drain(only=["delivery"])
    assert command("erase", "ann")["still_in_work"] == 1
    worker.drain()
    assert bot.replies[-1] == "It is a zebra."
    assert command("erase", "ann")["still_in_work"] == 0
    assert holders("zebra") == set()


def test_erasing_reaches_an_assignment_that_was_cancelled_before_it_ran(command, bot, model):
    def cancel(request):
        return call("assignment_cancel", id=json.loads(request.last)["id"])

    steps = iter([lambda _: DELEGATE, cancel, lambda _: "Never mind."])
    model.respond = lambda request: next(steps)(request)
    bot.send("where is it?")
    command("erase", "ann")
    assert holders("zebra") == set()


def test_erasing_finds_a_reply_to_an_answer_again_once_it_is_delivered(
    command, make_bot, model, receiver, worker
):
    bot = make_bot(access={"owners": ["ann"], "chats": {"ops": {"role": "default", "members": "everyone"}}})
    model.script.extend([ASK, "A zebra, then."])
    bot.send("choose", room="ops", mention=True, sender="bob")
    receiver.fail(503)
    assert bot.send("1", room="ops", mention=True).reason_code == "question_answered"
    assert command("erase", "ann")["still_in_work"] == 1
    worker.later(60)
    command("erase", "ann")
    assert holders("zebra") == set()


def test_erasing_reaches_the_first_run_of_a_message_that_ran_again(command, bot, model, worker):
    model.script.append("Nice zebra.")
    bot.post("a zebra", room="ops", mention=True, message_id="hers")
    bot.send("and a giraffe", room="ops", mention=True, sender="bob")
    answer_now(bot.message("hers"), actor=None, force=True)
    worker.drain()
    command("erase", "ann")
    assert holders("zebra") == set()


def test_erasing_removes_the_name_that_a_dm_is_titled_with(command, api, worker, model, install):
    platform = Platform(install(Scripted()), api, worker)
    platform.send("hi", attention=DIRECT, room=ChannelRoom("chat", "dm", "Ann zebra"))
    platform.send("hi", conversation_key="ops", room=ChannelRoom("ops", "group", "The giraffe room"))
    command("erase", "ann")
    assert holders("zebra") == set()
    assert "Channel" in holders("giraffe")


@pytest.mark.parametrize("arguments", [["erase", ""], ["erase", "nobody"], ["prune", "--days", 0]])
def test_a_selector_that_names_nothing_is_refused(command, bot, arguments):
    bot.send("hello", sender=None)
    with pytest.raises(CommandError):
        command(*arguments)
    assert "SourceEvent" in holders("hello")


def test_erasing_reaches_a_reply_that_the_agent_read_later(command, bot, model):
    model.script.extend(["A zebra.", call("channel_read", text="A z"), "Nothing much."])
    bot.send("which animal?", room="ops", mention=True)
    bot.send("what did I miss?", room="ops", mention=True, sender="bob")
    assert "ToolCall" in holders("zebra")
    command("erase", "ann")
    assert holders("zebra") == set()


def test_the_reports_keep_their_keys(command, bot):
    bot.send("hello")
    pruned = {"events", "messages", "sessions", "turns", "output_entries", "tool_calls", "questions"}
    pruned |= {"assignments", "deliveries"}
    assert command("prune", "--days", 30)["wiped"].keys() >= pruned
    assert command("erase", "ann")["wiped"].keys() >= pruned | {"chat_titles"}


def test_pruning_takes_an_old_message_out_of_a_recent_page(command, bot, model, worker):
    bot.send("a zebra", room="ops")
    worker.later(20 * DAY)
    bot.send("a giraffe", room="ops")
    model.script.extend([call("channel_read"), "Nothing much."])
    bot.send("what did I miss?", room="ops", mention=True, sender="bob")
    worker.later(11 * DAY)
    assert "ToolCall" in holders("zebra")
    command("prune", "--days", 30)
    assert holders("zebra") == set()
    assert "ToolCall" in holders("giraffe")


@removing
def test_a_platforms_error_that_quotes_a_reply_goes_with_it(command, api, worker, model, install, arguments):
    platform = Platform(install(Scripted()), api, worker)
    platform.send("hi", attention=DIRECT, participant="ann")
    attempt = {"at": "2026-01-01T00:00:00+00:00", "result": "retrying", "error": "Cannot post 'zebra'."}
    assert Delivery.objects.update(history=[attempt], error=attempt["error"]) == 1
    worker.later(31 * DAY)
    command(*arguments)
    assert holders("zebra") == set()
    assert Delivery.objects.get().history == [{**attempt, "error": ""}]


@removing
def test_the_name_of_a_chat_that_somebody_posted_as_is_removed(
    command, api, worker, model, install, arguments
):
    platform = Platform(install(Scripted()), api, worker)
    platform.send("hi", participant="ann", sender_chat=ChannelSenderChat(7, "Ann zebra", "zebra"))
    assert holders("zebra") == {"Message"}
    worker.later(31 * DAY)
    command(*arguments)
    assert holders("zebra") == set()
