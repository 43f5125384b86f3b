"""Telegram through a real server, with the Bot API and the agent faked on loopback."""

import base64
import math

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.fakes.server import LoopbackServer, wait_for
from tests.fakes.telegram import (
    BOB,
    OTHER_BOT,
    PLACEHOLDER,
    FakeTelegram,
    Refusal,
    bad_request,
    too_many_requests,
)

# The store is the same for every platform, so the tests marked here stand for the others on PostgreSQL.
pytestmark = pytest.mark.e2e


class Agent(LoopbackServer):
    """An `http` runtime that repeats what it hears, unless told what to say or asked to deploy."""

    def __init__(self):
        super().__init__(Starlette(routes=[Route("/", self._turn, methods=["POST"])]))
        self.turns, self.says = [], None

    async def _turn(self, request):
        self.turns.append(turn := await request.json())
        heard = turn["messages"][-1]["text"].split()[-1]
        if turn["answers"]:
            return JSONResponse({"text": f"decided {turn['answers'][0]['selected'][0]}"})
        if heard == "deploy":
            return JSONResponse({"question": {"title": "Deploy?", "choices": ["Approve", "Deny"]}})
        return JSONResponse({"text": self.says or f"heard {heard}"})

    def heard(self):
        return [[message["text"] for message in turn["messages"]] for turn in self.turns]


class Deployment:
    def __init__(self, server, bot, agent):
        self.server, self.bot, self.agent = server, bot, agent
        self.path = None

    def api(self, method, path, **body):
        response = self.server.api.request(method, path, json=body or None)
        assert response.is_success, response.text
        assert self.bot.token not in response.text
        return response.json()

    def create(self, config=None, **fields):
        created = self.server.deploy(
            "telegram",
            {"runtime": "http", "runtime_config": {"url": self.agent.url}},
            channel_config=self.bot.config | (config or {}),
            **{"credentials": self.bot.credentials, **fields},
        )
        self.path = f"deployments/{created['id']}"
        return self

    def edit(self, **fields):
        return self.api("PATCH", self.path, **fields)

    def ask(self, chat, text, **fields):
        return self.bot.say(chat, f"{self.bot.handle} {text}", **fields)

    def records(self, **expected):
        found = self.api("GET", f"{self.path}/messages?limit=100")["results"]
        return [record for record in found if record.items() >= expected.items()]

    def record(self, **expected):
        return wait_for(lambda: self.records(**expected), f"a message with {expected}")[0]

    def delivery(self, state):
        def in_state():
            return [
                each for record in self.records() for each in record["deliveries"] if each["state"] == state
            ]

        return wait_for(in_state, f"a {state} delivery")[0]

    def all_replies(self, chat):
        """What the bot posted before it answered one more question, so that a repeat would show."""
        self.agent.says = None
        self.ask(chat, "marker")
        wait_for(lambda: "heard marker" in chat.texts, f"the last answer, after {chat.texts}")
        return chat.texts[:-1]


@pytest.fixture(scope="module")
def telegram(server):
    with FakeTelegram() as fake:
        yield fake
    assert [token for token in fake.bots if token in server.log] == []


@pytest.fixture
def bot(telegram):
    return telegram.add_bot()


@pytest.fixture
def group(bot):
    return bot.add_chat("supergroup")


@pytest.fixture
def agent():
    with Agent() as running:
        yield running


@pytest.fixture
def deployment(server, bot, agent):
    deployment = Deployment(server, bot, agent)
    yield deployment
    if deployment.path:
        deployment.edit(enabled=False)


def quoted(message):
    return message.get("reply_to_message", {}).get("message_id")


# The story


def test_a_wrong_token_is_refused_on_save(deployment):
    with pytest.raises(AssertionError, match="Check bot_token"):
        deployment.create(credentials={"bot_token": "1:wrong"})


@pytest.mark.store
def test_a_thumb_is_a_vote_until_it_is_taken_away(deployment, bot, group, agent):
    deployment.create().ask(group, "one")
    deployment.delivery("delivered")
    [reply] = bot.wait_for_sent(group)

    bot.react(reply, [], ["👎"])
    deployment.record(votes={"up": 0, "down": 1})
    bot.react(reply, ["👎"], ["👍"])
    deployment.record(votes={"up": 1, "down": 0})
    bot.react(reply, ["👍"], ["🔥"])
    deployment.record(votes={"up": 0, "down": 0})

    assert (len(deployment.records()), len(agent.turns)) == (1, 1)


def test_a_mention_after_two_emoji_is_answered_with_the_rooms_talk(deployment, bot, group, agent):
    deployment.create()
    bot.say(group, "the build is red", sender=BOB)
    question = bot.say(group, f"🎉🎉 {bot.handle} why?")

    [reply] = bot.wait_for_sent(group)

    assert (reply["text"], quoted(reply)) == ("heard why?", question["message_id"])
    assert agent.heard() == [[question["text"]]]
    assert [message["text"] for message in agent.turns[0]["context"]] == ["the build is red"]


def test_a_topic_has_its_own_session_and_a_reply_needs_no_mention(deployment, bot, group, agent):
    topic = bot.add_topic(group)
    deployment.create().ask(group, "one", topic=topic)
    bot.say(group, "two", reply_to=bot.wait_for_sent(group)[0])
    bot.wait_for_sent(group, 2)
    deployment.ask(group, "elsewhere")

    replies = bot.wait_for_sent(group, 3)

    assert [reply.get("is_topic_message", False) for reply in replies] == [True, True, False]
    assert [len(turn["history"]) for turn in agent.turns] == [0, 1, 0]


def test_comments_at_any_depth_share_the_session_of_their_post(deployment, bot, group, agent):
    channel = {"id": -1001234567890, "type": "channel", "title": "Journal"}
    deployment.create()
    post = bot.say(group, "News", sender=PLACEHOLDER, sender_chat=channel, is_automatic_forward=True)
    deployment.ask(group, "one", reply_to=post)
    bot.say(group, "two", reply_to=bot.wait_for_sent(group)[0])

    replies = bot.wait_for_sent(group, 2)

    assert [reply["message_thread_id"] for reply in replies] == [post["message_id"]] * 2
    assert [turn["conversation"] for turn in agent.turns] == [f"{group.subject}/thread/41"] * 2


def test_a_file_without_text_reaches_the_agent_or_is_reported(deployment, bot, agent):
    chat = bot.add_chat("private")
    deployment.create()
    bot.say(chat, document=bot.add_file(b"it is 42", file_name="notes.txt", mime_type="text/plain"))
    bot.wait_for_sent(chat)
    bot.say(chat, document={"file_id": "expired", "file_unique_id": "expired"})
    bot.wait_for_sent(chat, 2)

    files = [turn["messages"][0]["files"][0] for turn in agent.turns]
    assert [(file["text"], file["refused"]) for file in files] == [("it is 42", False), (None, True)]


def test_an_approval_is_given_by_number(deployment, bot, group):
    deployment.create().ask(group, "deploy")
    bot.wait_for_sent(group)

    bot.say(group, "2")

    assert bot.wait_for_sent(group, 2)[1]["text"] == "decided Deny"


@pytest.mark.parametrize("config", [{"mode": "polling"}, {"mode": "webhook"}, {"streaming": True}], ids=str)
def test_an_approval_is_given_once_by_button_and_not_by_a_bystander(deployment, bot, group, agent, config):
    deployment.create(config).ask(group, "deploy")
    question = wait_for(lambda: [each for each in group.sent if "reply_markup" in each], "the buttons")[0]

    bot.press(question, "Deny", sender=BOB)
    deployment.record(reason_code="not_answerer")
    bot.press(question, "Approve")
    wait_for(lambda: "decided Approve" in group.texts, "the decision")
    bot.press(question, "Approve")
    deployment.record(reason_code="question_closed")

    assert len(agent.turns) == 2
    wait_for(lambda: not bot.open_presses, "every press to be answered")


def test_a_command_with_the_bots_name_never_reaches_the_agent(deployment, bot, group, agent):
    deployment.create()
    bot.say(group, f"/help{bot.handle}")

    assert "/stop" in bot.wait_for_sent(group)[0]["text"]
    assert agent.turns == []


@pytest.mark.store
def test_a_kill_loses_nothing_and_repeats_nothing(deployment, server, bot, group, agent):
    deployment.create().ask(group, "before")
    deployment.delivery("delivered")
    bot.fail("sendMessage", bad_request("not enough rights to send text messages to the chat"))
    deployment.ask(group, "refused")
    assert "not enough rights" in deployment.delivery("failed")["error"]

    server.kill()
    deployment.ask(group, "meanwhile")
    server.start()

    bot.wait_for_sent(group, 2)
    assert deployment.all_replies(group) == ["heard before", "heard meanwhile"]
    assert (deployment.delivery("failed")["attempts"], len(agent.turns)) == (1, 4)


@pytest.mark.store
def test_webhook_mode_is_registered_verified_and_can_be_left(deployment, server, bot, group):
    deployment.create({"mode": "webhook"}).ask(group, "pushed")
    bot.wait_for_sent(group)
    assert "getUpdates" not in bot.calls
    assert server.api.post(f"{deployment.path}/trigger", json={"update_id": 1}).status_code == 401

    deployment.edit(channel_config=bot.config | {"mode": "polling"})

    assert bot.webhook == {}
    assert deployment.all_replies(group) == ["heard pushed"]


# Identity


def test_the_same_number_in_two_chats_is_two_messages(deployment, bot, group):
    other = bot.add_chat("supergroup")
    deployment.create()

    assert deployment.ask(group, "here")["message_id"] == deployment.ask(other, "there")["message_id"]

    assert [bot.wait_for_sent(chat)[0]["text"] for chat in (group, other)] == ["heard here", "heard there"]


def test_a_redelivery_or_an_edit_starts_no_turn_and_the_first_text_stands(deployment, bot, group):
    question = deployment.create().ask(group, "first")
    bot.wait_for_sent(group)

    bot.push(message=question | {"text": f"{bot.handle} second"})
    bot.push(edited_message=question | {"edit_date": question["date"]})

    assert deployment.all_replies(group) == ["heard first"]
    assert deployment.record(dedup_key=f"{group.id}:41")["text"] == question["text"]


@pytest.mark.store
def test_a_new_bot_is_heard_although_its_numbers_repeat_the_old_ones(deployment, telegram, bot):
    old_chat, new_bot = bot.add_chat("private"), telegram.add_bot()
    new_chat = new_bot.add_chat("private")
    deployment.create().ask(old_chat, "old")
    bot.wait_for_sent(old_chat)

    deployment.edit(credentials=new_bot.credentials)
    new_bot.say(new_chat, "new")

    assert new_bot.wait_for_sent(new_chat)[0]["text"] == "heard new"


@pytest.mark.parametrize("mode", ["polling", "webhook"])
def test_business_messages_that_are_deleted_together_are_all_recalled(deployment, bot, mode):
    chat, connection = bot.add_chat("private"), {"business_connection_id": "c"}
    deployment.create({"mode": mode})
    sent = [bot.say(chat, text, sender=BOB, kind="business_message", **connection) for text in "abc"]

    deleted = [message["message_id"] for message in sent[:2]]
    bot.push(deleted_business_messages={**connection, "chat": chat.json, "message_ids": deleted})
    bot.wait_until_confirmed()

    assert [record["text"] for record in deployment.records() if record["text"]] == ["c"]


def test_another_bot_is_not_answered(deployment, group):
    deployment.create().ask(group, "ping", sender=OTHER_BOT)

    deployment.record(reason_code="bot_sender")
    assert deployment.all_replies(group) == []


# Bursts


@pytest.mark.store
@pytest.mark.parametrize("captioned", [0, 2])
def test_an_album_with_one_mention_is_one_turn_with_three_images(deployment, bot, group, agent, captioned):
    images = [b"\xff\xd8\xff\xe0" + bytes([number]) for number in range(3)]
    deployment.create()

    for number, image in enumerate(images):
        caption = f"{bot.handle} look" if number == captioned else ""
        bot.say(group, caption, photo=bot.add_photo(image), media_group_id="album")
    bot.wait_for_sent(group)

    files = [file for message in agent.turns[0]["messages"] for file in message["files"]]
    assert [base64.b64decode(file["image"]) for file in files] == images


def test_a_full_paste_and_its_tail_are_one_turn(deployment, bot, group, agent):
    paste = deployment.create().ask(group, "x" * (4095 - len(bot.handle)))
    bot.wait_until_confirmed()
    bot.say(group, "tail")

    bot.wait_for_sent(group)

    assert agent.heard() == [[paste["text"], "tail"]]


# Routing


@pytest.mark.store
@pytest.mark.parametrize("announce", [False, True])
def test_a_migrated_group_keeps_its_rule_and_its_session(deployment, bot, agent, announce):
    old = bot.add_chat("group")
    deployment.create(access={"chats": {old.subject: {"role": "default", "members": "everyone"}}})
    outage = bot.fail("sendMessage", Refusal(503, "Service Unavailable"), times=math.inf)
    deployment.ask(old, "before")
    wait_for(lambda: outage.hits, "the first attempt")

    new = bot.migrate(old, announce=announce)
    outage.clear()
    deployment.delivery("delivered")

    assert (old.texts, deployment.all_replies(new)) == ([], ["heard before"])
    assert agent.turns[0]["session_id"] == agent.turns[1]["session_id"]


def test_the_answer_to_a_deleted_question_goes_out_without_the_quote(deployment, bot, group):
    del group.messages[deployment.ask(group, "gone")["message_id"]]
    deployment.create()

    [reply] = bot.wait_for_sent(group)

    assert (reply["text"], quoted(reply)) == ("heard gone", None)


# Output


@pytest.mark.parametrize("separator", ["\n", ";"])
def test_long_code_arrives_whole_and_in_order_when_its_second_part_fails(
    deployment, bot, group, agent, separator
):
    code = separator.join(f"line_{number:04}()" for number in range(800))
    agent.says = f"```python\n{code}\n```"
    bot.fail("sendMessage", Refusal(502, "Bad Gateway"), when=lambda call: "line_0500" in call["text"])
    deployment.create().ask(group, "code")

    parts = bot.wait_for_sent(group, 3)

    assert ("\n" if separator == "\n" else "").join(part["text"] for part in parts) == code
    assert [[entity["type"] for entity in part["entities"]] for part in parts] == [["pre"]] * 3
    assert len(bot.calls["sendMessage"]) == 4


def test_rejected_markup_is_delivered_once_as_plain_text_with_exact_links(deployment, bot, group, agent):
    agent.says = "**A** _ https://example.com/_a_/b_c [docs](https://example.com/x_y_z)"
    bot.fail("sendMessage", bad_request("can't parse entities"), when=lambda call: "entities" in call)
    deployment.create().ask(group, "links")
    bot.wait_for_sent(group)

    assert deployment.all_replies(group) == [
        "A _ https://example.com/_a_/b_c docs (https://example.com/x_y_z)"
    ]


def test_mentions_and_markup_of_any_platform_are_shown_as_text(deployment, bot, group, agent):
    agent.says = '@everyone <!channel> @room <at type="all"/> <script>'
    deployment.create().ask(group, "shout")

    [reply] = bot.wait_for_sent(group)

    assert reply["text"] == agent.says
    assert [(entity["type"], entity["offset"]) for entity in reply["entities"]] == [("code", 0), ("code", 21)]


# Delivery


@pytest.mark.store
def test_a_429_pauses_its_whole_chat_and_no_other(deployment, bot, group):
    other, topic = bot.add_chat("supergroup"), bot.add_topic(group)
    limit = bot.fail("sendMessage", too_many_requests(600))
    deployment.create().ask(group, "first")
    wait_for(lambda: limit.hits and deployment.delivery("pending")["error"], "the refusal to be stored")

    deployment.ask(group, "second", topic=topic)
    wait_for(lambda: sum(len(record["deliveries"]) for record in deployment.records()) == 2, "the next reply")

    assert deployment.all_replies(other) == []
    assert [call["chat_id"] for call in bot.calls["sendMessage"]] == [group.id, other.id]


def test_a_reply_outlasts_a_429_and_an_outage_and_is_delivered_once(deployment, bot, group):
    bot.fail("sendMessage", too_many_requests(1))
    bot.fail("sendMessage", Refusal(503, "Service Unavailable"))
    deployment.create().ask(group, "patiently")

    assert deployment.delivery("delivered")["attempts"] == 3
    assert deployment.all_replies(group) == ["heard patiently"]


@pytest.mark.parametrize(("setting", "state", "copies"), [("resend", "delivered", 2), ("hold", "held", 1)])
def test_a_send_with_no_answer_follows_on_unknown_delivery(deployment, bot, group, setting, state, copies):
    bot.fail("sendMessage", "drop")
    deployment.create(on_unknown_delivery=setting).ask(group, "once")

    deployment.delivery(state)

    assert deployment.all_replies(group) == ["heard once"] * copies


# Sources


def test_a_poll_that_goes_quiet_is_reported_and_reopened(deployment, bot, group):
    silence = bot.fail(
        "getUpdates", "hang", times=math.inf, when=lambda call: len(bot.calls["getUpdates"]) > 1
    )
    deployment.create({"poll_seconds": 1})

    wait_for(
        lambda: "No answer came back" in deployment.api("GET", f"{deployment.path}/health")["detail"],
        "health to say so",
    )
    silence.clear()

    assert deployment.all_replies(group) == []
