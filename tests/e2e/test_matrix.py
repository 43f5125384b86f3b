"""Matrix through the real `serve` and a real Synapse."""

import uuid

import pytest

from channels_app.adapters.matrix.source import PAGE_EVENTS
from tests.e2e.peer_story import JPEG, BurstStory, PeerChat, PeerStory, run_chat
from tests.fakes.model import verdict
from tests.fakes.relay import LOSE_ANSWER, Relay
from tests.fakes.server import wait_for
from tests.fakes.synapse import shared_synapse

pytestmark = [pytest.mark.e2e, pytest.mark.synapse]


class MatrixChat(PeerChat):
    scene, gap_length = "matrix", PAGE_EVENTS + 5
    # A part holds 20,000 bytes, so only wide characters fill three within the limit on a reply.
    word, lines_in_a_part = "🎉" * 40, 20_000 // 170

    def __init__(self, server, synapse):
        super().__init__(server, Relay(synapse.url, "/send/m.room.message"))
        self.synapse, self.alice, self.bot = synapse, synapse.user("Alice"), synapse.user("Astra Box")
        self.room = self.alice.create_room(joined=[self.bot])
        self.config, self.credentials = {"homeserver_url": self.relay.url}, {"access_token": self.bot.token}

    def say(self, text, room=None, quoting=None, **options):
        return self.alice.say(room or self.room, text, reply_to=quoting, **options)

    def ask(self, text, **options):
        return self.say(f"Astra Box: {text}", to=self.bot, **options)

    def change(self, event_id, text):
        self.alice.edit(self.room, event_id, text, to=self.bot)

    def delete(self, event_id):
        self.alice.redact(self.room, event_id)

    def react(self, event_id, emoji):
        """Returns the function that takes the reaction away."""
        relation = {"rel_type": "m.annotation", "event_id": event_id, "key": emoji}
        reaction = self.alice.send(self.room, {"m.relates_to": relation}, "m.reaction")
        return lambda: self.delete(reaction)

    def send_file_privately(self, name):
        direct = self.alice.create_room(invite=[self.bot], is_direct=True)
        self.alice.send(direct, {"msgtype": "m.file", "body": name, "url": self.alice.upload(b"minutes")})
        return direct, "minutes"

    def send_photos(self, names, captioned):
        """Each is an event of its own."""
        sent = []
        for number, name in enumerate(names):
            url = self.alice.upload(JPEG + name.encode(), "image/jpeg")
            send, body = (self.ask, "look") if number == captioned else (self.say, name)
            sent.append(send(body, msgtype="m.image", filename=name, url=url))
        return sent

    def posts(self, room=None):
        events = self.alice.messages(room or self.room, self.bot)
        return [
            {"id": each["event_id"], "text": each["content"]["body"], **each["content"]} for each in events
        ]


@pytest.fixture(scope="module")
def synapse():
    return shared_synapse()


@pytest.fixture
def chat(server, synapse):
    yield from run_chat(MatrixChat(server, synapse))


@pytest.fixture
def peer(synapse):
    yield from run_chat(MatrixChat(None, synapse))


class TestBursts(BurstStory):
    pass


class TestMatrix(PeerStory):
    def test_a_thread_is_answered_in_it_and_is_a_conversation_of_its_own(self, chat):
        root = chat.connect().ask("root")
        chat.reply("heard: root")
        for text in ("one", "two"):
            chat.ask(text, thread=root)
            relation = chat.reply(f"heard: {text}")["m.relates_to"]
            assert (relation["rel_type"], relation["event_id"]) == ("m.thread", root)

        assert [past["reply"] for past in chat.agent.turns[-1]["history"]] == ["heard: one"]

    def test_mentions_from_before_the_first_sync_are_not_answered(self, chat):
        for number in range(10):
            chat.ask(f"old {number}")

        assert chat.connect().texts_so_far() == []

    def test_a_new_account_is_heard_and_its_history_is_not_answered(self, chat):
        chat.delivery(chat.connect().ask("first account"), "delivered")
        chat.bot = chat.synapse.user("Astra Box")
        chat.room = chat.alice.create_room(joined=[chat.bot])
        chat.ask("old")

        chat.edit(credentials={"access_token": chat.bot.token})
        chat.await_listening(chat.alice.create_room(joined=[chat.bot]))

        assert chat.texts_so_far() == []

    def test_a_real_429_delays_the_reply_and_loses_nothing(self, chat):
        chat.connect().synapse.limit(chat.bot)
        chat.agent.says = "слово " * 2500

        question = chat.ask("two parts, please")

        wait_for(lambda: len(chat.posts()) == 2, "both parts")
        chat.delivery(question, "delivered")
        assert max(each["attempts"] for record in chat.records() for each in record["deliveries"]) > 1
        assert sum(post["text"].count("слово") for post in chat.posts()) == 2500

    def test_in_a_help_channel_only_the_question_that_people_left_is_answered(
        self, chat, server_model, tmp_path
    ):
        server, (bob, cy) = chat.server, map(chat.synapse.user, ("Bob", "Cy"))
        chat.room = chat.alice.create_room(joined=[chat.bot, bob, cy])
        (tmp_path / "refunds.md").write_text("# Refunds\n\nRefunds are paid within 30 days.")
        (tmp_path / "shipping.md").write_text("# Shipping\n\nShipping to Norway takes a week.")
        server_model.respond = lambda request: verdict(True)
        name = f"helper-{uuid.uuid4().hex}"
        chat.agent.settings = {"name": name, "runtime": "faq"}
        chat.connect(attention_policy="proactive", wait_for_people_seconds=10, require_sources=True)
        server.run(
            "learn", tmp_path, "--agent", name, "--name", name, "--base-url", "https://docs.example.com/"
        )

        helped, left = (
            chat.say("When are refunds paid?"),
            cy.say(chat.room, "How long does shipping to Norway take?"),
        )
        bob.say(chat.room, "Within a month.", reply_to=helped)
        wait_for(lambda: len(chat.records()) == 3, "the three lines")
        server.kill()
        assert chat.posts() == []
        server.start()

        chat.delivery(left, "delivered")
        (post,) = chat.posts()
        assert "https://docs.example.com/shipping" in post["text"]
        assert post["m.relates_to"] == {"m.in_reply_to": {"event_id": left}}
        first, second, answer = chat.records()[:3]
        assert (first["reason_code"], first["answered_by_id"]) == ("answered_by_person", answer["id"])
        assert (second["outcome"], len(server_model.judged)) == ("answered", 1)

    def test_a_lost_answer_causes_no_duplicate(self, chat):
        chat.connect().relay.script += [LOSE_ANSWER]

        assert chat.delivery(chat.ask("hello"), "delivered")["attempts"] == 2
        assert chat.texts_so_far() == ["heard: hello"]

    def test_an_invitation_waits_until_the_rules_allow_it(self, chat):
        chat.connect(allowed_participants=[f"matrix:user:{chat.alice.id}"])
        bob = chat.synapse.user("Bob")
        room = bob.create_room(invite=[chat.bot], is_direct=True)
        wait_for(lambda: [each for each in chat.records() if bob.id in each["participant"]], "its record")
        assert room not in chat.bot.rooms()

        chat.edit(allowed_participants=[f"matrix:user:{bob.id}"])

        wait_for(lambda: room in chat.bot.rooms(), "the bot to join")
