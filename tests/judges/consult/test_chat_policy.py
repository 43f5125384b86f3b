import dataclasses
import zlib
from datetime import UTC, datetime

import pytest

from astrabox.seams.channel import ChannelSenderChat, ChannelThread
from astrabox.seams.chat_policy import (
    ChatPolicy,
    ChatRule,
    ContextRule,
    EngagementDecision,
    OnBehalf,
    Sender,
    Surface,
    Transcribe,
)
from astrabox.work import runner
from inbox.models import Admission, SourceEvent
from tests.fakes.model import call
from tests.judges.support import VOICE, policy, result, room_rule

JOURNAL = -100500
JOURNAL_POST = {"automatic_forward": True, "sender_chat": {"id": JOURNAL, "title": "Journal"}}


def test_widening_to_a_watched_channels_forward(policy_bot, model, probe):
    def engage(s):
        if s.automatic_forward and s.sender_chat.id == JOURNAL:
            return EngagementDecision(
                True, steer="Reflect on it.", tool_context={"post": f"#{s.message_id}#"}
            )
        return None

    bot = policy_bot({"agent": {"tools": ["probe"]}}, engage=engage)
    model.script.extend([call("probe"), "Noted.", call("probe"), "Hello."])

    assert (
        bot.send("Dear diary", room="ops", message_id="p7", facts=JOURNAL_POST).reason_code
        == "policy_engaged"
    )
    assert bot.send("chatter", room="ops").reason_code == "not_addressed"
    assert bot.send("hello", room="ops", mention=True).reason_code == "mention"

    assert ["Reflect on it." in request.system for request in model.requests] == [True, True, False, False]
    assert [context.tool_context for context in probe.contexts] == [{"post": "#p7#"}, {}]
    assert "#p7#" not in repr(model.requests)


def test_the_journal_showcase(policy_bot, transcriber, model):
    def engage(s):
        chats = (s.sender_chat, s.thread_root and s.thread_root.sender_chat)
        if s.scope == "group" and any(chat and chat.id == JOURNAL for chat in chats):
            return EngagementDecision(s.addressed, steer="Be a companion.", transcribe=Transcribe(True))
        return None

    bot = policy_bot(engage=engage)
    in_thread = {"room": "ops", "thread": {"id": "post"}}

    post = bot.send(message_id="post", attachments=VOICE, facts=JOURNAL_POST, **in_thread)
    bot.send("deep comment", **in_thread)
    bot.send("what do you think?", mention=True, **in_thread)
    bot.send("elsewhere", room="ops", mention=True)

    assert result(post) == ("context", "policy_declined")
    quote = bot.received[0]
    assert (quote["text"], quote["reply_to"], quote["conversation_id"]) == (
        "> 🎤 spoken words",
        "post",
        "post",
    )
    assert ["Be a companion." in request.system for request in model.requests] == [True, False]
    assert "spoken words" in model.requests[0].last


def test_narrowing_by_person(policy_bot):
    bot = policy_bot(
        {"access": room_rule(engage="always")},
        engage=lambda s: False if s.sender.id == "noisy" and not s.addressed else None,
    )
    assert bot.send("a", room="ops", sender="noisy").reason_code == "policy_declined"
    assert bot.send("b", room="ops", sender="noisy", mention=True).reason_code == "mention"
    assert bot.send("c", room="ops").reason_code == "policy_all"


def test_a_silenced_chat_still_answers_a_question_that_waits(make_bot, model, probe):
    probe.needs_approval = True
    bot = make_bot(agent={"tools": ["probe"]}, access=room_rule())
    model.script.extend([call("probe"), "Done."])
    bot.send("go", room="ops", mention=True)
    bot.edit(access=room_rule(engage="never"))

    assert bot.send("1", room="ops").reason_code == "question_answered"
    assert bot.send("more", room="ops", mention=True).reason_code == "policy_never"
    assert (len(probe.contexts), bot.replies[-1]) == (1, "Done.")


@pytest.mark.store
def test_teammates_elect_exactly_one_to_answer_chatter(install, make_bot):
    rosters = set()

    def engage(s):
        rosters.add(s.roster)
        if s.addressed or s.scope != "group":
            return None
        return s.bot == sorted(s.roster)[zlib.crc32(s.chat.encode()) % len(s.roster)]

    install(policy(engage=engage))
    make_bot(agent={"name": "outsider"})
    team = [
        make_bot(agent={"name": name, "team": "t"}, channel_config={"shared_scope": "s"}, chat_policy="test")
        for name in ("nova", "muse", "echo")
    ]

    for room in ("ops", "dev", "art", "law"):
        outcomes = [bot.send("anyone?", room=room, message_id=room).outcome for bot in team]
        assert sorted(outcomes) == ["answered", "context", "context"]
    assert rosters == {("nova", "muse", "echo")}


def test_every_signal_reaches_engage(policy_bot):
    seen = []
    bot = policy_bot({"access": {"owners": ["ann"], **room_rule(engage="always")}}, engage=seen.append)
    facts = {
        "room": {"id": "ops", "title": "Ops", "platform_id": "-77"},
        "sender": {"name": "Ann", "username": "ann_a", "on_behalf_of_chat": "linked"},
        "thread_root": {"message_id": 3, "kind": "topic", "sender_chat": {"id": 9}, "channel_post": True},
        "reply_to_media": ["image"],
        "message_id": 41,
        "bot_id": "b1",
        **JOURNAL_POST,
    }

    bot.send("look", room="ops", mention=True, attachments=VOICE, facts=facts)

    (signals,) = seen
    assert vars(dataclasses.replace(signals, member_status=None)) == {
        "surface": Surface("rich", "-77", "b1"),
        "bot": "nova",
        "roster": ("nova",),
        "scope": "group",
        "chat": "ops",
        "chat_title": "Ops",
        "rule": ChatRule("default", "everyone", "all", context=ContextRule(10, True, "members")),
        "sender": Sender("ann", "ann_a", "Ann", "linked"),
        "tier": "owner",
        "member_status": None,
        "addressed": True,
        "text": "look",
        "automatic_forward": True,
        "sender_chat": ChannelSenderChat(JOURNAL, "Journal"),
        "media": ("audio",),
        "reply_to_media": ("image",),
        "thread_root": ChannelThread(3, "topic", ChannelSenderChat(9), channel_post=True),
        "message_id": 41,
        "on_behalf": None,
    }


def test_member_status_is_remembered_for_five_minutes(install, rich_bot, platform, worker):
    class AdminsOnly(ChatPolicy):
        name = "admins"

        async def engage(self, *, signals):
            return await signals.member_status() == "admin"

    install(AdminsOnly())
    bot, platform.statuses = rich_bot(chat_policy="admins"), {"ann": "admin"}

    outcomes = [bot.send("hi", room="ops", sender=who).outcome for who in ("ann", "bob", "ann", "bob")]
    platform.statuses = {}
    worker.later(301)

    assert outcomes == ["answered", "context"] * 2
    assert bot.send("hi", room="ops").outcome == "context"
    assert platform.asked_about == ["ann", "bob", "ann"]


@pytest.mark.parametrize(
    ("returned", "ordinary", "addressed"),
    [
        (None, "not_addressed", "mention"),
        (True, "policy_engaged", "policy_engaged"),
        (False, "policy_declined", "policy_declined"),
        (EngagementDecision(engage=True), "policy_engaged", "policy_engaged"),
        ({"engage": False, "transcribe": {"autoPost": True}}, "policy_declined", "policy_declined"),
    ],
)
def test_each_form_of_verdict(policy_bot, returned, ordinary, addressed):
    bot = policy_bot(engage=lambda s: returned)
    assert bot.send("a", room="ops").reason_code == ordinary
    assert bot.send("b", room="ops", mention=True).reason_code == addressed


def test_a_verdicts_knobs_win_field_by_field_but_never_whose_lines(policy_bot):
    verdict = EngagementDecision(True, agent="chat", context=ContextRule(thread=5, from_="all"))
    rule = room_rule(agent="thread", context={"peers": False})
    bot = policy_bot({"access": rule}, engage=lambda s: verdict if s.text == "tuned" else True)

    tuned, plain = (bot.send(text, room="ops", thread={"id": text}) for text in ("tuned", "plain"))

    assert (tuned.terms.context, plain.terms.context) == (
        ContextRule(5, False, "members"),
        ContextRule(10, False, "members"),
    )
    assert [m.turn.session.key.partition(":")[0] for m in (tuned, plain)] == ["channel", "conversation"]


def test_each_method_runs_once_a_message_however_often_the_rest_is_retried(policy_bot, model, worker):
    calls = []
    methods = {name: lambda s, name=name: calls.append(name) for name in ("chat", "sender", "engage")}
    bot = policy_bot({"attention_policy": "proactive"}, **methods)
    model.verdicts.append("not a verdict")

    message = bot.send("hm", room="ops", message_id="same")
    worker.later(2)
    bot.send("hm", room="ops", message_id="same")

    assert (result(message), calls) == (("context", "judge_declined"), ["chat", "sender", "engage"])


def test_strangers_and_blocked_people_never_reach_engage(policy_bot):
    seen = []
    bot = policy_bot({"access": {"blocked": ["eve"], **room_rule(members=["ann"])}}, engage=seen.append)
    for sender, room in [("eve", "ops"), ("bob", "ops"), ("ann", "unserved"), ("ann", "ops")]:
        bot.send("hi", room=room, sender=sender)
    assert [(s.sender.id, s.chat, s.tier) for s in seen] == [("ann", "ops", "member")]


def test_an_ignored_message_costs_nothing(policy_bot, transcriber):
    message = policy_bot(engage=lambda s: False).send(attachments=VOICE)
    assert (message.attachments.get().state, transcriber.requests, transcriber.recordings) == (
        "listed",
        [],
        [],
    )


def test_chat_may_serve_tune_or_refuse_a_chat(policy_bot):
    answers = {"new": ChatRule(role="default", members="everyone", engage="always"), "ops": False}
    bot = policy_bot({"access": room_rule()}, chat=lambda s: answers.get(s.chat))

    reasons = [bot.send(f"in {room}", room=room).reason_code for room in ("new", "ops", "other")]

    assert reasons == ["policy_all", "chat_not_served", "chat_not_served"]
    assert [event.text for event in SourceEvent.objects.filter(kind="person") if event.text] == ["in new"]


def test_sender_may_admit_demote_or_block(policy_bot):
    tiers = {"bob": "member", "ann": "stranger", "cy": "blocked"}
    bot = policy_bot(
        {"access": room_rule(members=["ann", "cy", "di"])}, sender=lambda s: tiers.get(s.sender.id)
    )
    reasons = [bot.send("hi", room="ops", sender=who, mention=True).reason_code for who in (*tiers, "di")]
    assert reasons == ["mention", "stranger", "sender_blocked", "mention"]


@pytest.mark.store
def test_a_text_stays_hidden_until_the_policy_has_decided(policy_bot, api, worker):
    bot = policy_bot(sender=lambda s: None)
    bot.post("secret", room="ops")
    assert (api.get(f"{bot.url}/messages").json()["results"][0]["text"] or "", Admission.objects.count()) == (
        "",
        0,
    )
    worker.drain()
    assert (api.get(f"{bot.url}/messages").json()["results"][0]["text"], Admission.objects.count()) == (
        "secret",
        1,
    )


def test_a_policy_that_raises_is_retried(policy_bot, worker):
    answers = [True]
    bot = policy_bot(engage=lambda s: answers[1])

    message = bot.send("hi")
    assert (result(message), bot.received) == (("pending", "screening"), [])
    answers.append(True)
    worker.later(2)

    assert result(message) == ("answered", "policy_engaged")


@pytest.mark.parametrize(
    "methods",
    [
        {"engage": lambda s: 1 / 0},
        {"engage": lambda s: "yes"},
        {"engage": lambda s: {"engage": "yes"}},
        {"engage": lambda s: {"engage": True, "stear": "typo"}},
        {"engage": lambda s: {"engage": True, "tool_context": {"at": object()}}},
        {"sender": lambda s: "friend"},
        {"chat": lambda s: "everyone"},
    ],
)
def test_a_policy_that_keeps_failing_is_never_read_as_engage(policy_bot, worker, methods):
    bot = policy_bot(**methods)
    message = bot.send("hi")
    worker.later(16 * 60)
    assert (result(message), bot.replies) == (("failed", "policy_failed"), [])


@pytest.mark.store
def test_a_conversation_is_screened_in_order_whatever_order_its_tasks_run_in(policy_bot, worker):
    seen = []
    bot = policy_bot(engage=lambda s: seen.append(s.text))
    for text in "abc":
        bot.post(text, room="ops")
    worker.lose_nudges()
    worker.publish = lambda *nudge: worker.nudges.appendleft(nudge)
    worker.later(30)
    assert seen == ["a", "b", "c"]


@pytest.mark.store
def test_a_sweep_takes_only_the_head_of_each_conversations_line(policy_bot):
    bot = policy_bot(engage=lambda s: None)

    ids = [bot.post("hello", room=room).json()["id"] for room in ("ops", "ops", "ops", "dev", "dev")]

    assert runner.sweep(dry_run=True)["decision"] == [ids[0], ids[3]]


def test_on_an_owners_behalf_only_the_counterpart_is_gated(policy_bot, model):
    seen, at = [], datetime(2024, 5, 1, 9, tzinfo=UTC)
    bot = policy_bot(engage=lambda s: seen.append(s.on_behalf))

    def send(text, author, **fields):
        return bot.send(text, sender=author, conversation_id="private", facts={"on_behalf": author}, **fields)

    send("are you there?", "counterpart")
    own = send("back at five", "owner", sent_at=at.isoformat())
    send("when?", "counterpart")

    assert result(own) == ("context", "owner_wrote")
    assert seen == [OnBehalf("counterpart"), OnBehalf("counterpart", int(at.timestamp() * 1000))]
    assert ["back at five" in request.last for request in model.requests] == [False, True]


def test_a_blocked_senders_text_is_not_kept_when_the_policy_never_answers(policy_bot, worker):
    bot = policy_bot({"access": {"blocked": ["eve"], **room_rule()}}, chat=lambda s: 1 / 0)
    message = bot.send("unwanted", room="ops", sender="eve")

    worker.later(1000)

    assert result(message) == ("failed", "policy_failed")
    assert not SourceEvent.objects.exists()


@pytest.mark.store
def test_a_tool_context_takes_whatever_json_can_hold_and_nothing_else():
    assert EngagementDecision(True, tool_context={"media": ("audio",)}).tool_context == {"media": ["audio"]}
    with pytest.raises(ValueError, match="tool_context"):
        EngagementDecision(True, tool_context={"when": datetime.now(UTC)})
