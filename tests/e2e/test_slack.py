import httpx2
import pytest

from tests.e2e.hosted_story import Chat, HostedStory, run_chat
from tests.fakes import slack as fake
from tests.fakes.server import wait_for
from tests.fakes.slack import MENTION, FakeSlack, callback, message

pytestmark = pytest.mark.e2e


class SlackChat(Chat):
    scene, mention, post_operation = "slack", MENTION, "chat.postMessage"
    room, other_room, direct, other_person = fake.GENERAL, fake.RANDOM, fake.DM, fake.OTHER
    part_length, paste_length = 11_000, 3990
    long_reply_parts = 2  # A third would pass the limit on a reply.

    def is_connected(self):
        return self.platform.peers

    def all_acknowledged(self):
        return not self.platform.unacknowledged

    def key(self, event):
        return f"{event['channel']}:{event['ts']}"

    def answers(self, post, event):
        return (post.channel, post.thread_ts) == (event["channel"], event.get("thread_ts", event["ts"]))

    def say(self, text, **fields):
        return self.platform.say(text, **fields)

    def ask_in_new_thread(self, text):
        return self.ask(text)

    def ask_as_bot(self, text):
        return self.ask(text, user="UCI", bot_id="BCI")

    def follow_up(self, event, text):
        return self.say(text, thread_ts=event["ts"])

    def send_files(self, files):
        self.say("", channel=self.direct, subtype="file_share", files=files)

    def press(self, post, button, user=fake.MEMBER):
        self.platform.push(fake.press(post, button, user))

    def add_preview(self, event):
        self.platform.push(callback(fake.edit(event, attachments=[{"title": "Preview"}])))

    def delete(self, event):
        self.platform.deleted.add(event["ts"])
        self.platform.push(callback(fake.deletion(event)))


@pytest.fixture
def chat(server):
    yield from run_chat(SlackChat(server, FakeSlack()))


class TestSocketMode(HostedStory):
    def test_a_thumb_is_a_vote_until_it_is_taken_away(self, chat):
        question = chat.connect().ask("one")
        chat.delivery(question, "delivered")

        chat.platform.react(chat.reply("heard: one"), "+1::skin-tone-3")
        chat.record(question, votes={"up": 1, "down": 0})
        chat.platform.react(chat.reply("heard: one"), "+1::skin-tone-3", removed=True)
        chat.record(question, votes={"up": 0, "down": 0})

        assert len(chat.agent.turns) == 1

    @pytest.mark.parametrize(("policy", "held"), [("resend", False), ("hold", True)])
    def test_an_outcome_that_stays_unknown_follows_the_deployments_policy(self, chat, policy, held):
        chat.connect(on_unknown_delivery=policy).platform.scopes.remove("channels:history")
        chat.platform.drop_after_storing("chat.postMessage")

        chat.delivery(chat.ask("hello"), "held" if held else "delivered")

        assert chat.texts_so_far() == ["heard: hello"] * (1 if held else 2)

    def test_refused_markup_is_delivered_once_as_plain_text(self, chat):
        chat.connect().platform.refuses_markup = True

        chat.delivery(chat.ask("a _ b"), "delivered")

        assert chat.texts_so_far() == ["heard: a _ b"]

    def test_a_dropped_connection_is_opened_again(self, chat):
        chat.connect().platform.peers[0].close(1011)

        chat.ask("hello")

        chat.reply("heard: hello")

    def test_what_was_said_with_no_connection_open_is_answered_once(self, chat):
        heard = chat.connect().ask("before")
        chat.delivery(heard, "delivered")
        chat.edit(enabled=False)
        wait_for(lambda: not chat.is_connected(), "the connection to close")
        missed = message(f"{MENTION} meanwhile")
        chat.platform.history += [heard, missed]

        chat.edit(enabled=True)

        assert chat.answers(chat.reply("heard: meanwhile"), missed)
        assert chat.texts_so_far() == ["heard: before", "heard: meanwhile"]


class TestEventsApi:
    @pytest.fixture
    def post(self, chat):
        credentials = {"bot_token": fake.BOT_TOKEN}
        allowed = [f"slack:user:{fake.MEMBER}"]
        chat.deploy(
            {"mode": "webhook"},
            credentials=credentials,
            secret=fake.SIGNING_SECRET,
            allowed_participants=allowed,
        )

        def post(payload, secret=fake.SIGNING_SECRET, **extra_headers):
            headers, body = fake.signed(payload, secret)
            url = f"{chat.server.url}/api/v1/deployments/{chat.deployment['id']}/trigger"
            return httpx2.post(
                url, content=body, headers=headers | extra_headers, timeout=60, trust_env=False
            )

        return post

    def test_it_cannot_be_saved_without_the_signing_secret(self, chat):
        with pytest.raises(AssertionError, match="signing secret"):
            chat.deploy({"mode": "webhook"})

    def test_the_handshake_is_answered_only_when_signed(self, chat, post):
        handshake = {"type": "url_verification", "challenge": "abc"}

        assert post(handshake).json()["challenge"] == "abc"
        assert post(handshake, secret="another").status_code == 401
        assert chat.platform.count("apps.connections.open") == 0

    def test_a_press_answers_a_question(self, chat, post):
        post(callback(message(f"{MENTION} deploy")))
        question = chat.reply("Deploy?")

        assert post(fake.press(question, question.buttons[0])).status_code == 200

        assert chat.reply("decided: Approve").thread_ts == question.thread_ts

    @pytest.mark.parametrize("order", [1, -1])
    def test_both_copies_of_a_mention_make_one_record_and_one_turn(self, chat, post, order):
        event = message(f"{MENTION} hello")

        statuses = [
            post(callback(copy)).json()["status"] for copy in [event, fake.as_app_mention(event)][::order]
        ]

        chat.delivery(event, "delivered")
        assert statuses == ["accepted", "duplicate"]
        assert len(chat.records()) == len(chat.agent.turns) == 1

    def test_a_retry_that_was_never_seen_is_answered_once_and_its_first_body_stands(self, chat, post):
        event = message(f"{MENTION} hello")

        first = post(callback(event), **{"x-slack-retry-num": "1"})
        chat.delivery(event, "delivered")
        later = post(callback({**event, "text": f"{MENTION} changed"}), **{"x-slack-retry-num": "3"})

        assert (first.json()["status"], later.json()["status"]) == ("accepted", "duplicate")
        assert chat.record(event)["text"] == "@astra hello"

    def test_one_ts_in_two_channels_gets_two_answers(self, chat, post):
        ts = fake.next_ts()
        for channel in (fake.GENERAL, fake.RANDOM):
            post(callback(message(f"{MENTION} in {channel}", channel=channel, ts=ts)))

        wait_for(lambda: len(chat.platform.posts) == 2, "two answers")
        assert all(post.text == f"heard: in {post.channel}" for post in chat.platform.posts)
