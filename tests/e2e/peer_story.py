"""What Matrix and Satori must both do between `serve` and their real servers."""

import base64

import pytest
import time_machine
from django.utils import timezone

from astrabox.work import aio
from channels_app.ingress.receive import ingest
from deployments.bindings import trusted_binding
from deployments.models import Deployment
from tests.e2e.hosted_story import EchoAgent
from tests.fakes.server import wait_for
from tests.fakes.source_follower import Follower

JPEG = b"\xff\xd8\xff\xe0"


class PeerChat:
    """One Deployment that reaches its platform through a relay. A subclass says how people act there."""

    scene = room = None

    def __init__(self, server, relay):
        self.server, self.relay, self.agent = server, relay, EchoAgent()
        self.deployment = None

    def connect(self, config=None, **fields):
        self.deployment = self.server.deploy(
            self.scene,
            self.agent.settings,
            channel_config=self.config | (config or {}),
            credentials=self.credentials,
            **fields,
        )
        # Neither platform delivers what was said before the first connection.
        health = f"deployments/{self.deployment['id']}/health"
        wait_for(lambda: self.server.api.get(health).json()["state"] == "connected", "the source")
        return self

    def await_listening(self, room):
        """Talk until heard."""
        known = len(self.records())
        wait_for(lambda: self.say("anyone?", room=room) and len(self.records()) > known, "the source")

    def edit(self, **fields):
        response = self.server.api.patch(f"deployments/{self.deployment['id']}", json=fields)
        assert response.is_success, response.text

    def records(self):
        return self.server.messages(self.deployment)

    def delivery(self, message_id, state):
        def in_state():
            records = [
                each for each in self.records() if (each["dedup_key"] or "").endswith(f"/{message_id}")
            ]
            return [each for record in records for each in record["deliveries"] if each["state"] == state]

        return wait_for(in_state, f"a {state} delivery")[0]

    def reply(self, text, room=None):
        """The bot's message that holds `text`."""
        return wait_for(lambda: [post for post in self.posts(room) if text in post["text"]], repr(text))[0]

    def texts_so_far(self):
        """Everything that the bot posted before it answered one more question."""
        self.ask("marker")
        self.reply("heard: marker")
        return [post["text"] for post in self.posts() if post["text"] != "heard: marker"]


def run_chat(chat):
    """The body of a module's `chat` fixture."""
    with chat.relay, chat.agent.server:
        yield chat
        if chat.deployment:
            chat.edit(enabled=False)


class PeerStory:
    def test_a_mention_is_answered_with_what_is_left_of_the_rooms_talk(self, chat):
        chat.connect().say("the build is red")
        chat.delete(chat.say("my password"))
        chat.ask("why?")

        chat.reply("heard: why?")
        assert [message["text"] for message in chat.agent.turns[0]["context"]] == ["the build is red"]

    def test_a_quote_of_the_reply_addresses_the_agent(self, chat):
        chat.connect().ask("one")

        chat.say("two", quoting=chat.reply("heard: one")["id"])

        chat.reply("heard: two")

    def test_a_thumb_is_a_vote_until_it_is_taken_away(self, chat):
        chat.delivery(chat.connect().ask("one"), "delivered")
        reply = chat.reply("heard: one")["id"]

        chat.react(reply, "🎉")
        take_away = chat.react(reply, "👎")
        wait_for(lambda: chat.records()[0]["votes"] == {"up": 0, "down": 1}, "the vote")
        take_away()
        wait_for(lambda: chat.records()[0]["votes"] == {"up": 0, "down": 0}, "the vote to go")

        assert len(chat.agent.turns) == 1

    def test_an_edit_starts_no_second_turn(self, chat):
        question = chat.connect().ask("one")
        chat.reply("heard: one")

        chat.change(question, "changed")

        assert chat.texts_so_far() == ["heard: one"]

    def test_a_file_without_text_reaches_the_agent(self, chat):
        direct, contents = chat.connect().send_file_privately("notes.txt")
        chat.reply("notes.txt", direct)

        assert [file["text"] for file in chat.agent.turns[0]["messages"][0]["files"]] == [contents]

    def test_an_approval_is_given_by_number(self, chat):
        chat.connect().ask("deploy")
        chat.reply("1. Approve")

        chat.say("2")

        chat.reply("decided: Deny")

    def test_a_command_follows_a_mention_and_never_reaches_the_agent(self, chat):
        chat.connect().ask("/help")

        chat.reply("/stop")
        assert chat.agent.turns == []

    def test_a_kill_loses_nothing_and_repeats_nothing(self, chat):
        chat.delivery(chat.connect().ask("before"), "delivered")
        chat.relay.script += [403]
        refused = chat.ask("refused")
        chat.delivery(refused, "failed")

        chat.server.kill()
        missed = [f"missed {number}" for number in range(chat.gap_length)]
        for text in missed:
            chat.say(text)
        chat.ask("while down")
        chat.server.start()

        chat.reply("heard: while down")
        assert chat.texts_so_far() == ["heard: before", "heard: while down"]
        assert [each["text"] for each in chat.records() if "missed" in (each["text"] or "")] == missed
        assert chat.delivery(refused, "failed")["attempts"] == 1

    def test_an_outage_in_the_second_part_repeats_no_part_and_keeps_the_order(self, chat):
        lines = [f"{chat.word}_{number:05}()" for number in range(chat.lines_in_a_part * 5 // 2)]
        chat.agent.says = "\n".join(["```", *lines, "```"])
        chat.connect().relay.script += [None, 503, 503]

        chat.ask("code")
        chat.reply(lines[-1])

        assert (len(chat.posts()), chat.relay.script) == (3, [])
        assert [line for post in chat.posts() for line in post["text"].split() if line != "```"] == lines


class BurstStory:
    """These run core in the test's process, where the wait for the rest of a burst takes no time."""

    @pytest.fixture
    def hear(self, peer, api, worker):
        """Stores the next `count` messages from the real server a second apart, then lets the wait pass."""
        agent = api.post("/api/v1/agents", {"name": "nova", **peer.agent.settings}).json()
        fields = {
            "scene": f"channel:{peer.scene}",
            "channel_config": peer.config,
            "credentials": peer.credentials,
        }
        created = api.post("/api/v1/deployments", {"agent_id": agent["id"], **fields}).json()
        deployment = Deployment.objects.get(pk=created["id"])
        follower = Follower(deployment.provider, trusted_binding(deployment, may_join=None))

        def hear(count):
            while len(follower.inbounds) < count:
                aio.run(follower.step(), timeout=60)
            with time_machine.travel(timezone.now(), tick=False) as clock:
                for inbound in follower.inbounds:
                    ingest(deployment, inbound)
                    worker.drain()
                    clock.shift(1)
            worker.later(count + 2)

        aio.run(follower.__aenter__(), timeout=60)
        yield hear
        aio.run(follower.__aexit__(), timeout=60)

    @pytest.mark.parametrize("captioned", [0, 2])
    def test_three_photos_with_one_mention_are_one_turn_with_three_images(self, peer, hear, captioned):
        names = ["a.jpg", "b.jpg", "c.jpg"]

        hear(len(peer.send_photos(names, captioned)))

        (turn,) = peer.agent.turns
        images = [base64.b64decode(file["image"]) for each in turn["messages"] for file in each["files"]]
        assert images == [JPEG + name.encode() for name in names]

    def test_a_full_paste_and_its_tail_a_second_later_are_one_turn(self, peer, hear):
        peer.ask("x" * 4096)
        peer.say("the tail")

        hear(2)

        (turn,) = peer.agent.turns
        assert [message["text"][-8:] for message in turn["messages"]] == ["xxxxxxxx", "the tail"]
