import pytest

from tests.e2e.hosted_story import Chat, HostedStory, run_chat
from tests.fakes import discord as fake
from tests.fakes.discord import FakeDiscord
from tests.fakes.server import wait_for

pytestmark = pytest.mark.e2e


class DiscordChat(Chat):
    scene, mention, post_operation = "discord", fake.MENTION, fake.POST_MESSAGE
    room, other_room, direct, other_person = fake.GENERAL, fake.RANDOM, fake.DM, fake.OTHER
    part_length, paste_length = 2000, 1990

    def is_connected(self):
        return self.platform.peer

    def all_acknowledged(self):
        return not self.platform.unanswered_presses

    def key(self, message):
        return message["id"]

    def answers(self, post, message):
        return (post.channel, post.quote) == (message["channel_id"], message["id"])

    def say(self, text, **fields):
        return self.platform.say(text, **fields)

    def ask_in_new_thread(self, text):
        return self.ask(text, channel=self.platform.start_thread())

    def ask_as_bot(self, text):
        return self.ask(text, webhook_id="77")

    def follow_up(self, message, text):
        return self.say(text, channel=message["channel_id"])

    def send_files(self, files):
        self.say("", channel=self.direct, attachments=files)

    def press(self, post, button, user=fake.MEMBER):
        self.platform.press(post, button, user)

    def add_preview(self, message):
        self.platform.dispatch("MESSAGE_UPDATE", {**message, "embeds": [{"type": "link"}]})

    def delete(self, message):
        self.platform.delete(message["id"])


@pytest.fixture
def chat(server):
    yield from run_chat(DiscordChat(server, FakeDiscord()))


class TestGateway(HostedStory):
    def test_a_thumb_is_a_vote_until_it_is_taken_away(self, chat):
        question = chat.connect().ask("one")
        chat.delivery(question, "delivered")

        chat.platform.react(chat.reply("heard: one"), "👍🏽")
        chat.record(question, votes={"up": 1, "down": 0})
        chat.platform.react(chat.reply("heard: one"), "👍🏽", removed=True)
        chat.record(question, votes={"up": 0, "down": 0})

        assert len(chat.agent.turns) == 1

    def test_a_reply_chain_continues_through_the_agents_answer(self, chat):
        chat.connect({"grouping": "reply_chain"}).ask("one")
        chat.say("two", reply_to=chat.reply("heard: one").id)
        chat.reply("heard: two")
        chat.ask("apart")
        chat.reply("heard: apart")

        assert [len(turn["history"]) for turn in chat.agent.turns] == [0, 1, 0]

    def test_what_was_said_after_a_session_expired_is_answered_once(self, chat):
        chat.delivery(chat.connect().ask("before"), "delivered")
        peer = chat.platform.peer
        chat.platform.expire_session()
        chat.ask("missed")

        peer.close(4000)

        chat.reply("heard: missed")
        assert chat.texts_so_far() == ["heard: before", "heard: missed"]
        assert chat.platform.identifies == 2

    def test_a_redelivery_with_another_body_changes_nothing(self, chat):
        first = chat.connect().ask("first")
        chat.ask("second", id=first["id"])
        chat.reply("heard: first")

        assert chat.texts_so_far() == ["heard: first"]

    def test_a_quiet_connection_is_reported_and_resumed(self, chat):
        chat.platform.heartbeat_interval = 500
        chat.connect().platform.answers_heartbeats = False

        path = f"deployments/{chat.deployment['id']}/health"
        wait_for(lambda: "went quiet" in str(chat.api("GET", path)), "health to say so")
        chat.platform.heartbeat_interval, chat.platform.answers_heartbeats = 41_250, True

        assert chat.texts_so_far() == []
        wait_for(lambda: chat.platform.resumes, "the session to be resumed")

    def test_the_old_accounts_position_does_not_deafen_a_new_one(self, chat):
        chat.delivery(chat.connect().ask("old"), "delivered")

        with FakeDiscord() as chat.platform:
            chat.edit(channel_config=chat.platform.config, credentials=chat.platform.credentials)
            wait_for(chat.is_connected, "the new account to connect")

            assert chat.texts_so_far() == []
            assert (chat.platform.identifies, chat.platform.resumes) == (1, 0)
