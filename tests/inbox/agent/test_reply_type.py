"""What a runtime may return beside text."""

import pytest

from astrabox.seams.agent_runtime import AgentRuntime, Citation, Reply
from inbox.models import Turn

VPN = {"document": "it/vpn.md", "title": "VPN", "url": "https://wiki.example/vpn"}


class Fixed(AgentRuntime):
    name = "fixed"

    def __init__(self, returned):
        self.returned = returned

    async def run(self, *, turn, host):
        return self.returned


@pytest.mark.parametrize(
    ("returned", "citations", "no_answer"),
    [
        ("Hello.", None, False),
        (Reply("Hello.", citations=[Citation(**VPN)]), [VPN], False),
        (Reply("Hello.", no_answer=True), None, True),
    ],
)
def test_the_turn_keeps_what_the_runtime_returned(make_bot, install, returned, citations, no_answer):
    install(Fixed(returned))
    bot = make_bot({"runtime": "fixed"})
    bot.send("hi")

    turn = Turn.objects.get()
    assert (bot.replies, turn.citations, turn.no_answer) == (["Hello."], citations, no_answer)


def test_a_malformed_reply_fails_the_turn_and_names_the_field(make_bot, install):
    install(Fixed(Reply("Hello.", citations=["vpn.md"])))
    bot = make_bot({"runtime": "fixed"})

    assert "citations.0" in bot.send("hi").reason
    assert bot.replies == []
