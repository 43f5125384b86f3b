"""Satori through the real `serve` and the satori-python server."""

import pytest

from tests.e2e.peer_story import BurstStory, PeerChat, PeerStory, run_chat
from tests.fakes.relay import LOSE_ANSWER, Relay
from tests.fakes.satori_server import BOT_ID, MENTION, find, shared_gateway, visible_text

pytestmark = [pytest.mark.e2e, pytest.mark.satori]


class SatoriChat(PeerChat):
    scene, gap_length = "satori", 3
    word, lines_in_a_part = "line", 2000 // 14

    def __init__(self, server, gateway):
        super().__init__(server, Relay(gateway.endpoint, "/message.create"))
        self.gateway, self.room, self.other_room = gateway, gateway.chat(), gateway.chat()
        self.config, self.credentials = {"endpoint": self.relay.url}, {"token": gateway.token}

    def say(self, text, room=None, quoting=None, **options):
        return (room or self.room).say((f'<quote id="{quoting}"/>' if quoting else "") + text, **options)

    def ask(self, text, **options):
        return self.say(f"{MENTION} {text}", **options)

    def change(self, message_id, text):
        self.room.emit("message-updated", message={"id": message_id, "content": f"{MENTION} {text}"})

    def delete(self, message_id):
        self.room.emit("message-deleted", message={"id": message_id})

    def react(self, message_id, emoji):
        """Returns the function that takes the reaction away."""
        about = {"message": {"id": message_id, "content": ""}, "emoji": {"id": emoji}}
        self.room.emit("reaction-added", **about)
        return lambda: self.room.emit("reaction-removed", **about)

    def send_file_privately(self, name):
        direct = self.gateway.chat(direct=True)
        direct.say(f'<file title="{name}" src="internal:qq/{BOT_ID}/{name}"/>')
        return direct, f"contents of {name}"

    def send_photos(self, names, captioned):
        """One message holds them all."""
        elements = [f'<img src="internal:qq/{BOT_ID}/{name}"/>' for name in names]
        elements[captioned] += f"{MENTION} look"
        return [self.say("".join(elements))]

    def posts(self, room=None):
        return [call | {"text": visible_text(call["elements"])} for call in (room or self.room).calls()]


@pytest.fixture(scope="module")
def gateway():
    return shared_gateway()


@pytest.fixture
def chat(server, gateway):
    yield from run_chat(SatoriChat(server, gateway))


@pytest.fixture
def peer(gateway):
    yield from run_chat(SatoriChat(None, gateway))


class TestBursts(BurstStory):
    pass


class TestSatori(PeerStory):
    def test_message_41_in_two_chats_gets_two_answers_and_a_redelivery_none(self, chat):
        chat.connect().ask("here", message_id="41")
        chat.ask("there", message_id="41", room=chat.other_room)
        chat.reply("heard: here")
        chat.reply("heard: there", chat.other_room)

        chat.ask("another body", message_id="41")

        assert chat.texts_so_far() == ["heard: here"]

    def test_an_approval_is_given_by_button(self, chat):
        chat.connect().ask("deploy")
        approve, _ = find(chat.reply("Deploy?")["elements"], "button")

        chat.room.press(approve["attrs"]["id"])

        chat.reply("decided: Approve")

    def test_a_lost_answer_can_hold_the_reply_instead_of_repeating_it(self, chat):
        chat.connect(on_unknown_delivery="hold").relay.script += [LOSE_ANSWER]

        chat.delivery(chat.ask("hello"), "held")

        assert chat.texts_so_far() == ["heard: hello"]

    def test_a_connection_that_goes_quiet_is_reopened_and_loses_nothing(self, chat):
        chat.scene = "impatient_satori"
        chat.connect().await_listening(chat.other_room)  # A replay needs an event to start from.
        chat.relay.silence()

        chat.ask("still there?")

        chat.reply("heard: still there?")
