"""Questions and approvals."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from astrabox.work.leases import after
from inbox.models import Question, Turn
from tests.factories import UserFactory
from tests.fakes.model import Say, call
from tests.inbox.support import REFUSED, Refund, last_result, output, press, session_of, states

COLOUR = {"title": "Which colour?", "choices": ["Red", "Green", "Blue"]}
OPEN_ROOM = {"default": {"role": "default", "members": "everyone"}, "chats": {"ops": {}}}


@pytest.fixture
def ask(model):
    """Has the Agent ask, and returns the body that the chat received."""

    def run(bot, *questions, **fields):
        model.script.append(Say("Let me ask.", calls=[("ask_user", {"questions": questions})]))
        bot.send("paint it", **fields)
        return bot.received[-1]

    return run


@pytest.fixture
def refund(install):
    return install(Refund(needs_approval=True))


@pytest.fixture
def asking(make_bot, model, refund):
    """Makes a bot that waits, in the room `ops`, for approval of a refund that ann asked for."""

    def make(**fields):
        bot = make_bot({"tools": ["refund"]}, **fields)
        model.script.append(call("refund", order=7))
        bot.send("refund it", room="ops", mention=True)
        return bot

    return make


def answers(model):
    return [each["answer"] for each in last_result(model)]


def test_the_reply_so_far_is_delivered_with_the_question_appended(bot, ask):
    shown = ask(bot, COLOUR)

    assert shown["text"] == (
        "Let me ask.\n\nWhich colour?\n\n1. Red\n2. Green\n3. Blue\n\nSend the number of your choice."
    )
    choices = shown["question"]["choices"]
    assert [(choice["number"], choice["label"]) for choice in choices] == [
        (1, "Red"),
        (2, "Green"),
        (3, "Blue"),
    ]
    assert all(len(choice["action"].encode()) <= 64 for choice in choices)


@pytest.mark.parametrize("how", ["number", "quoted number", "quoted label", "button"])
def test_a_choice_is_made_by(bot, model, ask, how):
    shown = ask(bot, COLOUR, room="ops", mention=True)
    model.script.append("Green it is.")

    if how == "button":
        answer = press(bot, 2, room="ops")
    else:
        quoted = shown["message_id"] if "quoted" in how else None
        answer = bot.send("green" if "label" in how else "2", room="ops", reply_to=quoted)

    assert (answer.reason_code, answers(model)) == ("question_answered", [["Green"]])
    assert bot.replies[1:] == ["Green it is."]
    assert set(states(bot).values()) == {"handled"}


def test_several_choices_are_made_by_their_numbers(bot, model, ask):
    ask(bot, {**COLOUR, "multi_select": True})

    bot.send("3, 1")

    assert answers(model) == [["Blue", "Red"]]


@pytest.mark.parametrize("question", [{"title": "Which colour?"}, {**COLOUR, "free_text": True}])
def test_free_text_is_given_by_quote(bot, model, ask, question):
    shown = ask(bot, question, room="ops", mention=True)

    bot.send("Teal, please", room="ops", reply_to=shown["message_id"])

    assert answers(model) == ["Teal, please"]


def test_an_open_question_in_a_dm_needs_no_quote(bot, model, ask):
    ask(bot, {"title": "Which colour?"})

    bot.send("Teal")

    assert answers(model) == ["Teal"]


@pytest.mark.parametrize("text", ["Teal", "4", "0", "1, 2"])
def test_an_unclear_answer_is_told_so_and_leaves_the_question_open(bot, model, ask, text):
    shown = ask(bot, COLOUR)

    assert bot.send(text, reply_to=shown["message_id"]).reason_code == "answer_unclear"

    assert "Send the number" in bot.notices[0]
    bot.send("1")
    assert answers(model) == [["Red"]]


def test_several_questions_are_asked_in_turn(bot, model, ask):
    first = ask(bot, COLOUR, {"title": "Which finish?", "choices": ["Matt", "Gloss"]})
    bot.send("3")
    assert (first["question"]["position"], bot.replies[1][:19]) == ("1/2", "(2/2) Which finish?")

    assert press(bot, 1, first).reason_code == "question_closed"
    bot.send("2")

    assert (answers(model), len(model.requests)) == ([["Blue"], ["Gloss"]], 2)


@pytest.mark.store
def test_the_question_and_its_answer_are_in_later_history(bot, model, ask):
    ask(bot, COLOUR)
    model.script.append("Painted.")
    press(bot, 3)

    bot.send("thanks")

    said = [re.sub(r"\[Time: .*\n", "", message["content"]) for message in model.requests[-1]["messages"][1:]]
    assert [text[:11] for text in said] == ["paint it", "Let me ask.", "Blue", "Painted.", "thanks"]


@pytest.mark.store
def test_an_approval_shows_the_call_and_runs_it_once_however_often_it_is_pressed(asking, refund):
    bot = asking()
    assert bot.received[0]["question"]["presentation"] == "tool_approval"
    assert '"order": 7' in bot.replies[0]
    assert refund.calls == []

    pressed = [press(bot, 1, room="ops").reason_code for _ in range(2)]

    assert pressed == ["question_answered", "question_closed"]
    assert [arguments for arguments, _ in refund.calls] == [{"order": 7}]
    assert "already been decided" in bot.notices[0]


@pytest.mark.django_db(transaction=True)
def test_presses_at_the_same_moment_claim_the_question_once(asking, refund, worker):
    bot = asking()
    approve = bot.received[0]["question"]["choices"][0]["action"]

    def post(number):
        with closing(connection):
            return bot.post(action=approve, room="ops", message_id=f"press{number}").status_code

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(post, range(6))) == {200}
    worker.drain()

    reasons = sorted(bot.message(f"press{number}").reason_code for number in range(6))
    assert (reasons, len(refund.calls)) == (["question_answered", *["question_closed"] * 5], 1)


def test_a_denied_call_does_not_run_and_the_model_is_told(asking, refund, model):
    press(asking(), 2, room="ops")

    assert (refund.calls, model.requests[-1].last) == ([], "Error: the call was denied, and did not run.")


def test_each_call_needs_its_own_approval(asking, refund, model):
    bot = asking()
    model.script.append(call("refund", order=7))

    press(bot, 1, room="ops")

    assert len(refund.calls) == 1
    assert ["question" in body for body in bot.received] == [True, True]


def test_a_bystander_is_refused_and_the_question_stays_open(asking, refund):
    bot = asking()

    assert press(bot, 1, room="ops", sender="bob").reason_code == "not_answerer"
    assert bot.send("1", room="ops", sender="bob").reason_code == "not_addressed"

    assert refund.calls == []
    press(bot, 1, room="ops")
    assert len(refund.calls) == 1


@pytest.mark.parametrize(
    "fields", [{"question_answerers": "members"}, {"access": {**OPEN_ROOM, "owners": ["bob"]}}]
)
def test_an_owner_may_answer_and_so_may_members_where_that_is_set(asking, refund, fields):
    press(asking(**fields), 1, room="ops", sender="bob")

    assert len(refund.calls) == 1


def test_a_stranger_never_answers(asking, refund):
    access = {"chats": {"ops": {"role": "default", "members": ["ann"]}}}

    press(asking(access=access, question_answerers="members"), 1, room="ops", sender="eve")

    assert refund.calls == []


def test_a_bot_never_answers(asking, refund):
    bot = asking(question_answerers="members")

    bot.send("1", room="ops", sender="robo", sender_is_bot=True)
    press(bot, 1, room="ops", sender="robo", sender_is_bot=True)

    assert refund.calls == []


def test_a_member_of_another_chat_cannot_answer(asking, refund):
    bot = asking(question_answerers="members")

    press(bot, 1, sender="eve")
    bot.send("1", sender="eve", reply_to=bot.received[0]["message_id"])

    assert refund.calls == []


def test_a_button_means_nothing_to_another_deployment(asking, make_bot, refund):
    shown = asking().received[0]

    assert press(make_bot(name="other"), 1, shown, room="ops").reason_code == "question_closed"
    assert refund.calls == []


def test_any_member_answers_in_a_turn_that_no_person_started(bot, api, model, worker):
    bot.send("hi", room="ops", mention=True)
    model.script.append(call("ask_user", questions=[COLOUR]))
    api.post(f"{session_of(api, bot)}/wake", {"text": "Ask them"})
    worker.drain()

    bot.send("2", room="ops", sender="bob")

    assert answers(model) == [["Green"]]


def test_a_question_is_answered_even_where_the_policy_has_become_never(asking, refund):
    bot = asking()
    bot.edit(attention_policy="never")

    bot.send("1", room="ops")

    assert len(refund.calls) == 1


def test_under_linked_accounts_only_the_sessions_own_account_answers(make_bot, api, model, refund):
    bot = make_bot({"tools": ["refund"]}, execution_mode="linked", access={**OPEN_ROOM, "owners": ["bob"]})
    for name in ("ann", "bob"):
        user = UserFactory(username=f"{name}-account")
        api.post(f"{bot.url}/account-links", {"participant": name, "user": user.pk})
    model.script.append(call("refund"))
    bot.send("refund it", room="ops", mention=True)
    quoted = bot.received[0]["message_id"]

    refused = [
        press(bot, 1, room="ops", sender="bob"),
        press(bot, 1, room="ops", sender="unlinked"),
        bot.send("1", room="ops", sender="bob", reply_to=quoted),
    ]

    assert ({each.reason_code for each in refused}, refund.calls) == ({"not_answerer"}, [])
    press(bot, 1, room="ops")
    assert refund.calls[0][1].account.username == "ann-account"


def test_another_message_from_the_asker_means_they_moved_on(asking, refund):
    bot = asking()

    assert bot.send("never mind, what time is it?", room="ops", mention=True).outcome == "answered"

    assert Question.objects.get().state == "moved_on"
    assert (press(bot, 1, room="ops").reason_code, refund.calls) == ("question_closed", [])


def test_others_are_answered_while_a_question_waits(asking, refund):
    bot = asking()

    assert bot.send("me too", room="ops", sender="bob", mention=True).outcome == "answered"
    assert Question.objects.get().state == "open"
    bot.send("1", room="ops")

    assert (len(refund.calls), Turn.objects.filter(state="settled").count()) == (1, 2)


@pytest.mark.store
def test_each_of_two_askers_answers_their_own_question(asking, refund, model):
    bot = asking(question_answerers="members")
    model.script.append(call("refund", order=8))
    bot.send("mine too", room="ops", sender="bob", mention=True)

    assert bot.send("1", room="ops", sender="cy").reason_code == "answer_unclear"
    bot.send("1", room="ops")

    assert [arguments["order"] for arguments, _ in refund.calls] == [7]


def test_an_answered_turn_waits_for_the_one_that_is_at_work(asking, refund, worker):
    bot = asking()
    other = bot.send("me too", room="ops", sender="bob", mention=True).turn
    other.write(state="running", leased=True, due_at=after(20))
    bot.send("1", room="ops")
    assert refund.calls == []

    other.release(state="settled")
    worker.later(2)

    assert len(refund.calls) == 1


def test_the_database_refuses_a_second_running_turn(asking):
    asking().send("me too", room="ops", sender="bob", mention=True)

    with pytest.raises(IntegrityError), transaction.atomic():
        Turn.objects.update(state="running")


def test_stop_ends_every_waiting_turn(asking, model):
    bot = asking()
    model.script.append(call("refund", order=8))
    bot.send("mine too", room="ops", sender="bob", mention=True)
    bot.send("/stop", room="ops")

    assert list(Turn.objects.values_list("state", flat=True)) == ["stopped", "stopped"]


@pytest.mark.store
def test_a_question_expires_with_no_inbound_and_records_no_answer(asking, refund, worker, api):
    bot = asking()
    bot.send("me too", message_id="bobs", room="ops", sender="bob", mention=True)
    worker.later(3500)
    assert Question.objects.get().state == "open"

    worker.later(101)

    assert Question.objects.values_list("state", "answer").get() == ("expired", None)
    assert "question_closed" in [event["type"] for event in output(api, bot)]
    assert bot.message("bobs").outcome == "answered"
    assert (press(bot, 1, room="ops").reason_code, refund.calls) == ("question_closed", [])


def test_an_answer_survives_the_loss_of_its_task(asking, refund, worker):
    bot = asking()
    bot.post("1", room="ops")
    worker.lose_nudges()

    worker.later(2)
    worker.later(60)

    assert len(refund.calls) == 1


def test_a_failure_after_the_answer_is_still_a_failure(bot, model, ask):
    ask(bot, COLOUR)
    model.script.append(REFUSED)

    bot.send("1")

    assert (states(bot)["paint it"], len(bot.notices)) == ("needs_repair", 1)


def test_a_retry_after_the_answer_does_not_ask_again(bot, model, worker, ask):
    ask(bot, COLOUR)
    model.script.extend([Say(status=503), "Painted."])

    bot.send("1")
    worker.later(2)

    assert (bot.replies[1:], answers(model)) == (["Painted."], [["Red"]])


@pytest.mark.parametrize(
    ("choices", "listed", "typed", "picked"),
    [
        (["2", "3", "5"], "11. 2\n12. 3\n13. 5", "3", "3"),
        (["2", "3", "5"], "11. 2\n12. 3\n13. 5", "13", "5"),
        (["3 days", "7 days", "12 days"], "21. 3 days\n22. 7 days", "3", "3 days"),
        (["Python 2", "Python 3"], "11. Python 2\n12. Python 3", "2", "Python 2"),
        (["0.5", "1.5", "2.5"], "11. 0.5", "2.5", "2.5"),
        (["10", "20"], "1. 10\n2. 20", "2", "20"),
        (["10", "20"], "1. 10\n2. 20", "10", "10"),
        (["1", "2"], "1. 1\n2. 2", "2", "2"),
    ],
)
def test_a_number_never_means_two_choices(bot, model, ask, choices, listed, typed, picked):
    assert listed in ask(bot, {"title": "How many?", "choices": choices})["text"]
    bot.send(typed)
    assert answers(model) == [[picked]]


@pytest.mark.parametrize("choices", [["0.5", "1.5"], ["5", "-1"], ["500", "1,000"]])
def test_a_part_of_a_labels_number_picks_nothing(bot, ask, choices):
    shown = ask(bot, {"title": "How much?", "choices": choices})
    bot.send("1", reply_to=shown["message_id"])
    assert Question.objects.get().is_open


def test_the_first_choice_typed_as_1_is_asked_for_again_where_it_is_shown_as_11(bot, model, ask):
    ask(bot, {"title": "How many?", "choices": ["2", "3", "5"]})

    assert bot.send("1").reason_code == "answer_unclear"
    bot.send("11")
    assert answers(model) == [["2"]]


def test_a_button_picks_its_own_choice_among_numbers(bot, model, ask):
    shown = ask(bot, {"title": "How many?", "choices": ["2", "3", "5"]})
    bot.send(action=shown["question"]["choices"][2]["action"])
    assert answers(model) == [["5"]]


@pytest.fixture(params=["crew", "another team"])
def two_asking(request, make_bot, model, refund):
    """Two Agents that share the room `ops`, each waiting for ann to approve a refund: orders 1 and 2."""
    bots = []
    for order, team in enumerate(["crew", request.param], 1):
        bots.append(make_bot({"tools": ["refund"], "team": team}, channel_config={"shared_scope": "server"}))
        model.script.append(call("refund", order=order))
        bots[-1].send("refund it", room="ops", mention=True)
    return bots


def refunded(refund):
    return [arguments["order"] for arguments, _ in refund.calls]


def heard_by_all(bots, text, **fields):
    same = {"room": "ops", "message_id": text}
    return [bot.send(text, **same, **fields) for bot in bots]


@pytest.mark.store
def test_a_number_that_fits_two_agents_questions_approves_neither(two_asking, refund):
    assert [each.reason_code for each in heard_by_all(two_asking, "1")] == ["answer_unclear"] * 2
    assert "More than one question is waiting" in two_asking[0].notices[-1]
    assert (refunded(refund), Question.objects.filter(state="open").count()) == ([], 2)


def test_a_quote_approves_only_the_call_that_it_quotes(two_asking, refund):
    first, second = two_asking
    heard_by_all(two_asking, "1", reply_to=first.received[-1]["message_id"])
    assert (refunded(refund), second.notices) == ([1], [])
    heard_by_all(two_asking, "1.")
    assert refunded(refund) == [1, 2]


def test_naming_an_agent_answers_it_and_leaves_the_other_waiting(two_asking, refund):
    first, second = two_asking
    second.send("@second 1", room="ops", message_id="m", mention=True)
    first.send("@second 1", room="ops", message_id="m")
    assert (refunded(refund), Question.objects.filter(state="open").count()) == ([2], 1)


def test_a_number_that_one_agent_took_is_not_taken_by_another_that_hears_it_late(asking, refund):
    shared = {"channel_config": {"shared_scope": "server"}}
    same = {"room": "ops", "message_id": "m", "sent_at": timezone.now().isoformat()}
    asking(**shared).send("1", **same)
    assert asking(**shared).send("1", **same).reason_code == "answer_unclear"
    assert len(refund.calls) == 1


def test_an_unrelated_room_of_the_same_name_makes_no_answer_unclear(asking, refund):
    asking()
    assert asking().send("1", room="ops").reason_code == "question_answered"
