"""Judges and chat policies as real entry points, and the commands beside a real server."""

import json

import pytest

from tests.e2e.harness import Install, write_plugin
from tests.fakes.server import wait_for

pytestmark = pytest.mark.e2e

PLUGIN = """
from astrabox.seams.channel_response import ChannelResponseDecision, ChannelResponseJudge
from astrabox.seams.chat_policy import ChatPolicy

class Questions(ChannelResponseJudge):
    name = "questions"

    async def judge(self, *, context):
        return ChannelResponseDecision("?" in context.message.content, context.instruction)

class Second(Questions):
    name = "second"

class Quiet(ChatPolicy):
    name = "quiet"

    def engage(self, signals):
        return False if signals.sender.id == "noisy" else None
"""
ACCESS = """
bots:
  helper:
    chats:
      -100123: {role: default, members: everyone, engage: proactive, response_instruction: Only questions.}
"""


def test_installed_plugins_decide_under_imported_rules(tmp_path):
    points = {"channel_response": {"questions": "Questions"}, "chat_policy": {"quiet": "Quiet"}}
    (tmp_path / "access.yaml").write_text(ACCESS)
    with Install(tmp_path, write_plugin(tmp_path / "plugins", PLUGIN, points)) as install:
        install.start()
        agent = {"runtime": "faq", "notes": "# Release\nThe release is out."}
        deployment = install.deploy(name="helper", agent=agent, chat_policy="quiet")
        install.run("access_import", "access.yaml")

        for sender, text in [("ann", "lunch"), ("noisy", "really?"), ("ann", "is the release out?")]:
            install.trigger(deployment, message_id=text, room="-100123", sender=sender, text=text)
        wait_for(
            lambda: all(m["outcome"] != "pending" for m in install.messages(deployment)), "decisions", 60
        )

        assert [(m["outcome"], m["reason"]) for m in install.messages(deployment)] == [
            ("context", "The judge said not to answer. Only questions."),
            ("context", "The chat policy's engage() said not to answer."),
            ("answered", "The judge said to answer. Only questions."),
        ]
        report = json.loads(install.run("backtest", "helper", "--json").stdout)
        assert [row["new"] for row in report["rows"]] == [row["old"] for row in report["rows"]]
        assert (report["messages"], report["model_calls"]) == (3, 2)


def test_two_judges_refuse_to_start(tmp_path):
    points = {"channel_response": {"questions": "Questions", "second": "Second"}}
    with Install(tmp_path, write_plugin(tmp_path / "plugins", PLUGIN, points)) as install:
        done = install.run("serve", "--port", install.port, check=False)
    assert done.returncode != 0
    assert "Only one channel_response plugin may be installed" in done.stderr
    assert "plugin:Questions" in done.stderr
    assert "plugin:Second" in done.stderr
    assert "Traceback" not in done.stderr
