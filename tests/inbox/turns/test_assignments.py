"""Background work and its reports."""

import json

import pytest

from deployments.actions import save_role
from inbox.models import Assignment, Session, SourceEvent
from tests.fakes.model import Say, call
from tests.inbox.support import REFUSED, Refund, item, last_result, refusal, repair, states

START = call("assignment_start", title="Audit", brief="Count the invoices.")


def reports(bot):
    return [(each["report_state"], each["state"]) for each in bot.inbox()[::-1] if each["report_state"]]


@pytest.fixture
def start(model, worker):
    """Has the Agent start an Assignment, which is left waiting for a worker. Returns its ID."""

    def run(bot):
        model.script.extend([START, "I have started."])
        bot.post("audit the books")
        worker.step()
        worker.drain(only=["delivery"])
        return last_result(model)["id"]

    return run


@pytest.fixture
def speak(model, worker):
    """Runs one Turn of the parent, and none of its Assignments. Returns what the tool call gave."""

    def run(bot, tool_call):
        worker.lose_nudges()
        model.script.extend([tool_call, "Noted."])
        bot.post("and now?")
        worker.step()
        return model.requests[-1].last

    return run


@pytest.mark.store
def test_starting_does_not_block_the_turn_and_the_report_reaches_the_chat(bot, model, worker, start):
    start(bot)
    assert bot.replies == ["I have started."]
    model.script.extend(["There are 12.", "The audit found 12 invoices."])

    worker.drain()

    brief, woken = model.requests[2:]
    assert "Count the invoices." in brief.last
    assert "audit the books" not in brief.prompt
    assert woken.last.endswith("(Audit) reports completed: There are 12.")
    assert bot.replies == ["I have started.", "The audit found 12 invoices."]
    assert states(bot) == {"audit the books": "handled", "There are 12.": "handled"}


@pytest.mark.parametrize("state", ["completed", "blocked", "waiting-human", "failed"])
def test_a_final_report_wakes_the_parent_once_and_is_handled_without_a_reply(
    bot, model, worker, start, state
):
    start(bot)
    model.script.extend([call("assignment_report", state=state, text="News."), "Bye.", ""])

    worker.drain()
    worker.later(60)

    found, assignment = item(bot, "News."), Assignment.objects.get()
    assert reports(bot) == [(state, "handled")]
    assert (found["assignment_session_id"], assignment.state) == (assignment.session_id, state)
    assert found["observed_at"] is not None
    assert (len(model.requests), bot.replies) == (5, ["I have started."])


def test_progress_wakes_nobody_and_rides_along_with_the_next_turn(bot, model, worker, start, mid_turn):
    start(bot)
    during = []
    model.script.append(call("assignment_report", state="progress", text="Halfway."))
    mid_turn(lambda: (worker.later(1), during.extend(reports(bot))), "All done.")

    worker.drain()

    assert during == [("progress", "pending")]
    assert reports(bot) == [("progress", "handled"), ("completed", "handled")]
    assert "Halfway." in model.requests[-1].last


@pytest.mark.django_db(transaction=True)
def test_a_report_and_its_admission_commit_together(bot, model, worker, start, monkeypatch):
    start(bot)
    model.script.append("There are 12.")
    monkeypatch.setattr("inbox.turns.queue.enqueue", lambda *arguments: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        worker.drain()

    assert not SourceEvent.objects.filter(kind="report").exists()


def test_an_assignment_that_breaks_reports_failure_without_internals(bot, model, worker, start):
    start(bot)
    model.script.extend([REFUSED, "It did not work."])

    worker.drain()

    assert reports(bot) == [("failed", "handled")]
    assert "401" not in model.requests[-1].prompt
    assert (bot.replies[-1], bot.notices) == ("It did not work.", [])


def test_a_blocked_assignment_goes_on_when_it_is_told_more(bot, model, worker, start):
    number = start(bot)
    model.script.extend(
        [
            *(call("assignment_report", state="blocked", text="Which year?"), ""),
            *(call("assignment_message", id=number, text="Last year."), ""),
            *("There are 12.", "Twelve."),
        ]
    )

    worker.drain()

    assert reports(bot) == [("blocked", "handled"), ("completed", "handled")]
    assert all(text in model.requests[-2].prompt for text in ("Count the invoices.", "Last year."))


@pytest.mark.store
def test_inspect_shows_the_state_and_latest_report(bot, model, worker, start, speak):
    number = start(bot)
    model.script.extend(["There are 12.", ""])
    worker.drain()

    assert json.loads(speak(bot, call("assignment_inspect"))) == [
        {"id": number, "title": "Audit", "state": "completed", "report": "There are 12."}
    ]


@pytest.mark.store
def test_a_cancelled_assignment_never_runs(bot, model, worker, start, speak):
    number = start(bot)

    assert json.loads(speak(bot, call("assignment_cancel", id=number)))["state"] == "cancelled"

    worker.later(60)
    assert (len(model.requests), reports(bot)) == (4, [])


def test_cancelling_stops_an_assignment_in_the_middle_of_its_turn(bot, model, worker, start, speak, mid_turn):
    number = start(bot)
    mid_turn(lambda: speak(bot, call("assignment_cancel", id=number)), "Counting on and on")

    worker.drain()
    worker.later(60)

    assert (Assignment.objects.get().state, reports(bot)) == ("cancelled", [])


def test_another_conversation_cannot_reach_an_assignment(bot, model, worker, start):
    number = start(bot)
    worker.lose_nudges()
    model.script.append(call("assignment_cancel", id=number))

    bot.send("cancel it", sender="bob")

    assert "has no Assignment" in model.requests[-1].last
    assert Assignment.objects.get().state == "running"


def test_a_ninth_running_assignment_is_refused(bot, model, speak):
    assert speak(bot, Say(calls=START.calls * 9)) == "Error: At most 8 Assignments may run at once."
    assert Assignment.objects.count() == 8


@pytest.mark.store
def test_boot_resumes_an_unobserved_report_once(bot, model, worker, start):
    start(bot)
    model.script.extend(["There are 12.", "Twelve."])
    worker.step()
    worker.lose_nudges()
    assert reports(bot) == [("completed", "pending")]

    worker.later(1)
    worker.later(60)

    assert bot.replies == ["I have started.", "Twelve."]
    assert reports(bot) == [("completed", "handled")]


def test_an_interrupted_observed_report_needs_repair_and_is_not_woken_twice(
    bot, api, model, worker, start, crash
):
    start(bot)
    model.script.append("There are 12.")
    crash()

    worker.later(20)
    worker.later(60)

    assert (reports(bot), len(model.requests)) == ([("completed", "needs_repair")], 4)
    model.script.append("Twelve.")
    repair(api, item(bot, "There are 12."), "retry")
    worker.drain()
    assert bot.replies[-1] == "Twelve."


def test_a_report_stays_visible_when_its_assignment_is_gone(bot, model, worker, start):
    start(bot)
    model.script.extend(["There are 12.", ""])
    worker.drain()
    assert item(bot, "There are 12.")["source_available"]

    Session.objects.filter(is_assignment=True).delete()

    found = item(bot, "There are 12.")
    assert (found["report_state"], found["source_available"]) == ("completed", False)
    assert found["assignment_session_id"] is None


def test_an_assignment_gets_its_parents_tools_but_none_that_needs_a_chat(
    make_bot, model, worker, start, install
):
    for tool in (Refund("lookup"), Refund("erase"), Refund("refund", needs_approval=True)):
        install(tool)
    save_role(None, {"name": "desk", "tools": ["lookup", "refund", "as*", "inbox_ignore"]}, actor=None)
    start(make_bot({"tools": ["*"]}, access={"dm": {"role": "desk", "members": "everyone"}}))

    worker.step()

    assert model.requests[-1].tool_names == ["lookup", "assignment_report"]


def test_what_an_assignment_reads_stays_pending_for_the_agent(make_bot, model, worker):
    bot = make_bot(attention_policy="silent")
    bot.send("chatter", room="ops")
    model.script.extend([START, "On it.", call("channel_read"), "Read it.", ""])

    bot.send("audit", room="ops", mention=True)

    assert "chatter" in model.requests[3].last
    assert states(bot)["chatter"] == "pending"


def test_an_assignments_session_cannot_be_woken(bot, api, start):
    start(bot)

    response = api.post(f"/api/v1/sessions/{Assignment.objects.get().session_id}/wake", {"text": "Up"})

    assert refusal(response) == (409, "IS_ASSIGNMENT")


@pytest.mark.parametrize(
    ("step", "ending"),
    [(call("assignment_report", state="progress", text="Halfway."), "completed"), (call("refund"), "failed")],
)
def test_a_restart_fails_an_assignment_only_after_a_tool_that_changes_something(
    make_bot, model, worker, start, crash, refund, step, ending
):
    bot = make_bot(agent={"tools": ["refund"]})
    start(bot)
    model.script.append(step)
    crash()

    worker.later(20)
    worker.later(60)

    assert reports(bot)[-1][0] == ending
