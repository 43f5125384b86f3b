import pytest

NOTES = """\
# Office Wi-Fi password
The office Wi-Fi password is sunflower.

# Printer password
The printer password is on the label under its lid.

# Expenses
Send receipts to the finance team by the end of the month.
"""


class Desk:
    """A help desk that answers from its notes, with no model. `olga` owns it and `hal` helps."""

    def __init__(self, bot, api):
        self.bot, self.api = bot, api
        self.url = f"/api/v1/agents/{bot.deployment.agent_id}"

    def ask(self, text, room="ops", sender="ann", **fields):
        return self.bot.send(text, room=room, sender=sender, mention=bool(room), **fields)

    def reply_to(self, text, room="ops", **fields):
        return self.ask(text, room, **fields).turn.text

    def receipt(self, asked):
        return asked.turn.deliveries.earliest("pk").receipts[0]

    def correct(self, asked, text, sender="hal", room="ops", **fields):
        return self.bot.send(
            f"/correct {text}", room=room, sender=sender, reply_to=self.receipt(asked), **fields
        )

    def vote(self, asked, emoji, sender="ann"):
        self.bot.post(sender=sender, reaction={"to": self.receipt(asked), "emoji": emoji})

    def found(self, question):
        return self.api.post(f"{self.url}/search", {"question": question}).json()["results"][0]["text"]

    @property
    def answers(self):
        return self.api.get(f"{self.url}/answers").json()["results"]

    @property
    def gaps(self):
        found = self.api.get(f"{self.url}/gaps").json()["results"]
        return [(gap["question"], gap["count"], gap["suggested_answer"]) for gap in found]


@pytest.fixture
def desk(make_bot, api):
    agent = {"runtime": "faq", "notes": NOTES}
    return Desk(make_bot(agent=agent, helpers=["hal"], access={"owners": ["olga"]}, access_mode="open"), api)
