"""What Slack and Discord must both do through a real server. Each supplies a `Chat` for its fake."""

import re

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.fakes.server import LoopbackServer, wait_for


class EchoAgent:
    """An `http` runtime that repeats what it hears, unless told to `say` something or to `deploy`."""

    def __init__(self):
        self.turns = []
        self.says = None
        self.server = LoopbackServer(Starlette(routes=[Route("/", self._turn, methods=["POST"])]))
        self.settings = {"runtime": "http", "runtime_config": {"url": self.server.url}}

    async def _turn(self, request):
        turn = await request.json()
        self.turns.append(turn)
        heard = " + ".join(message["text"] for message in turn["messages"])
        if turn["answers"]:
            return JSONResponse({"text": f"decided: {turn['answers'][0]['selected'][0]}"})
        if "deploy" in heard:
            return JSONResponse({"question": {"title": "Deploy?", "choices": ["Approve", "Deny"]}})
        return JSONResponse({"text": self.says or "heard: " + re.sub(r"^@\S+ ", "", heard)})


class Chat:
    """One Deployment on one fake. A subclass says how people act there."""

    scene = mention = post_operation = None
    room = other_room = direct = other_person = None
    part_length = 0
    long_reply_parts = 3

    def __init__(self, server, platform):
        self.server = server
        self.platform = platform
        self.agent = EchoAgent()
        self.deployment = None

    def deploy(self, config=None, **fields):
        self.deployment = self.server.deploy(
            self.scene,
            self.agent.settings,
            channel_config={**self.platform.config, **(config or {})},
            **{"credentials": self.platform.credentials, **fields},
        )
        return self

    def connect(self, config=None, **fields):
        self.deploy(config, **fields)
        wait_for(self.is_connected, "the source to connect")
        return self

    def api(self, method, path, **body):
        response = self.server.api.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def edit(self, **fields):
        self.api("PATCH", f"deployments/{self.deployment['id']}", **fields)

    def records(self):
        return self.server.messages(self.deployment)

    def record(self, sent, **expected):
        """The record of a message, once it has the expected values."""
        wanted = {"dedup_key": self.key(sent), **expected}.items()
        found = wait_for(lambda: [each for each in self.records() if each.items() >= wanted], dict(wanted))
        return found[0]

    def delivery(self, sent, state):
        def in_state():
            return [each for each in self.record(sent)["deliveries"] if each["state"] == state]

        return wait_for(in_state, f"a {state} delivery")[0]

    def ask(self, text, **options):
        return self.say(f"{self.mention} {text}", **options)

    def reply(self, text):
        """The bot's message that holds `text`."""
        return wait_for(lambda: [post for post in self.platform.posts if text in post.text], repr(text))[0]

    def texts_so_far(self):
        """Everything that the bot posted before it answered one more question."""
        self.ask("marker")
        marker = self.reply("heard: marker")
        return [post.text for post in self.platform.posts if post is not marker]


def run_chat(chat):
    """The body of a module's `chat` fixture."""
    with chat.platform, chat.agent.server:
        yield chat
        if chat.deployment:
            chat.edit(enabled=False)


class HostedStory:
    def test_a_mention_is_answered_with_the_rooms_talk_as_context(self, chat):
        chat.connect()
        chatter = chat.say("@everyone the build is red")
        chat.record(chatter, outcome="context")
        question = chat.say(f"🎉🎉 {chat.mention} why?")

        assert chat.answers(chat.reply("why?"), question)
        chat.record(question, outcome="answered")
        (turn,) = chat.agent.turns
        assert re.fullmatch(r"🎉🎉 @\w+ why\?", turn["messages"][0]["text"])
        assert [message["text"] for message in turn["context"]] == ["@everyone the build is red"]

    def test_a_thread_is_one_conversation_apart_from_its_room(self, chat):
        chat.connect()
        first = chat.ask_in_new_thread("one")
        chat.reply("heard: one")
        second = chat.follow_up(first, f"{chat.mention} two")
        assert chat.answers(chat.reply("heard: two"), second)
        chat.ask("elsewhere")
        chat.reply("heard: elsewhere")

        assert [[past["reply"] for past in turn["history"]] for turn in chat.agent.turns] == [
            [],
            ["heard: one"],
            [],
        ]

    def test_a_direct_message_needs_no_mention(self, chat):
        chat.connect().say("hello", channel=chat.direct)

        assert chat.reply("heard: hello").channel == chat.direct

    def test_a_file_without_text_reaches_the_agent_or_is_reported(self, chat):
        chat.connect()
        missing = chat.platform.upload("gone.txt", b"", redirect=f"{chat.agent.server.url}/gone.txt")
        chat.send_files([chat.platform.upload("notes.txt", b"the answer is 42"), missing])
        chat.reply("notes.txt")

        files = chat.agent.turns[0]["messages"][0]["files"]
        assert [(file["text"], file["refused"]) for file in files] == [
            ("the answer is 42", False),
            (None, True),
        ]

    def test_an_approval_is_given_by_number(self, chat):
        request = chat.connect().ask("deploy")
        chat.reply("1. Approve")

        chat.follow_up(request, "2")

        chat.reply("decided: Deny")

    def test_an_approval_is_given_once_by_button_and_not_by_a_bystander(self, chat):
        chat.connect().ask("deploy")
        question = chat.reply("Deploy?")

        chat.press(question, question.buttons[1], chat.other_person)
        chat.reply("for somebody else")
        chat.press(question, question.buttons[0])
        chat.reply("decided: Approve")
        chat.press(question, question.buttons[0])
        chat.reply("already been decided")

        assert len(chat.agent.turns) == 2
        wait_for(chat.all_acknowledged, "every press to be acknowledged")

    def test_a_command_follows_a_mention_and_never_reaches_the_agent(self, chat):
        chat.connect().ask("/help")

        chat.reply("/stop")
        assert chat.agent.turns == []

    def test_a_kill_loses_nothing_and_repeats_nothing(self, chat):
        chat.connect()
        chat.delivery(chat.ask("before"), "delivered")
        chat.platform.script(chat.post_operation, Response(status_code=400))
        failed = chat.ask("refused")
        chat.delivery(failed, "failed")

        chat.server.kill()
        wait_for(lambda: not chat.is_connected(), "the connection to drop")
        chat.ask("while down")
        chat.server.start()

        chat.reply("heard: while down")
        assert chat.texts_so_far() == ["heard: before", "heard: while down"]
        assert chat.delivery(failed, "failed")["attempts"] == 1
        assert len(chat.agent.turns) == 4

    def test_a_429_pauses_only_its_own_chat(self, chat):
        chat.connect()
        chat.platform.throttle(chat.room, 1)  # The fake fails the test if that is not honoured.
        chat.ask("first")
        wait_for(lambda: chat.platform.count(chat.post_operation), "the refused attempt")
        chat.ask("second")
        chat.ask("other", channel=chat.other_room)

        assert chat.reply("heard: other").channel == chat.other_room
        assert {chat.reply("heard: first").channel, chat.reply("heard: second").channel} == {chat.room}
        assert len(chat.texts_so_far()) == 3

    def test_a_reply_outlasts_an_outage(self, chat):
        chat.connect().platform.script(chat.post_operation, *[Response(status_code=503)] * 2)

        assert chat.delivery(chat.ask("hello"), "delivered")["attempts"] == 3
        assert chat.texts_so_far() == ["heard: hello"]

    def test_a_lost_answer_causes_no_duplicate(self, chat):
        chat.connect().platform.drop_after_storing(chat.post_operation)

        chat.delivery(chat.ask("hello"), "delivered")

        assert chat.texts_so_far() == ["heard: hello"]

    def test_long_code_arrives_whole_and_in_order_when_a_part_fails(self, chat):
        length = chat.part_length * chat.long_reply_parts - chat.part_length // 2
        lines = [f"line_{number:05}()" for number in range(length // 13)]
        chat.agent.says = "\n".join(["```", *lines, "```"])
        chat.connect().platform.script(chat.post_operation, None, Response(status_code=503))

        chat.ask("code")
        chat.reply(lines[-1])

        parts = [post.text.splitlines() for post in chat.platform.posts]
        assert [(part[0], part[-1]) for part in parts] == [("```", "```")] * chat.long_reply_parts
        assert [line for part in parts for line in part[1:-1]] == lines

    def test_a_reply_notifies_nobody(self, chat):
        chat.agent.says = '@everyone <!channel> @room <at type="all"/> <script> a _ b https://a.example/x_y_z'
        chat.connect().ask("shout")

        chat.reply("a _ b https://a.example/x_y_z")

        assert chat.platform.violations == []

    def test_a_streamed_reply_is_one_message_with_its_buttons(self, chat):
        chat.connect({"streaming": True}).ask("deploy")
        question = chat.reply("Deploy?")

        chat.press(question, question.buttons[0])

        assert chat.platform.posts == [question, chat.reply("decided: Approve")]

    def test_a_full_paste_and_its_tail_are_one_turn(self, chat):
        chat.agent.says = "Read it."
        chat.connect().ask("x" * chat.paste_length)
        chat.say("the tail")

        chat.reply("Read it.")

        assert [message["text"][-8:] for message in chat.agent.turns[0]["messages"]] == [
            "xxxxxxxx",
            "the tail",
        ]

    def test_a_link_preview_starts_no_second_turn(self, chat):
        question = chat.connect().ask("see https://a.example")
        chat.reply("heard: see")

        chat.add_preview(question)

        assert len(chat.texts_so_far()) == 1

    def test_the_answer_to_a_deleted_question_is_still_delivered(self, chat):
        chat.connect().platform.script(chat.post_operation, *[Response(status_code=503)] * 100)
        question = chat.ask("hello")
        wait_for(lambda: chat.platform.count(chat.post_operation), "the first attempt")

        chat.delete(question)
        chat.platform.recover(chat.post_operation)

        assert not chat.answers(chat.reply("heard: hello"), question)

    def test_a_deleted_message_leaves_the_context(self, chat):
        secret = chat.connect().say("my password")
        chat.say("lunch?")
        chat.delete(secret)

        chat.texts_so_far()

        assert [message["text"] for message in chat.agent.turns[0]["context"]] == ["lunch?"]

    def test_another_bot_is_not_answered(self, chat):
        chat.record(chat.connect().ask_as_bot("ping"), reason_code="bot_sender")

        assert chat.texts_so_far() == []

    def test_a_wrong_token_is_refused_on_save(self, chat):
        with pytest.raises(AssertionError, match="bot_token") as refusal:
            chat.deploy(credentials={**chat.platform.credentials, "bot_token": "not-the-right-one"})

        assert "not-the-right-one" not in str(refusal.value)
