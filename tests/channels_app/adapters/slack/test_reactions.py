"""Reactions, and an app that was installed without them."""

import json

import pytest

from tests.channels_app.adapters.slack.conftest import resolve
from tests.fakes.strict_platform import DATA


@pytest.mark.skipif(not DATA.exists(), reason="The recorded payloads are not at hand.")
def test_a_recorded_reaction():
    payload = json.loads((DATA / "vercel-chat/actions-reactions/slack.json").read_text())["reaction"]

    inbound = resolve(payload)

    assert (inbound.reaction.to, inbound.reaction.emoji) == ("C00FAKECHAN1:1767326126.896109", "+1")
    assert (inbound.participant, inbound.sender.is_bot) == ("slack:user:U00FAKEUSER1", False)
    assert resolve(payload, bot_user_id="U00FAKEUSER1").sender.is_bot


async def test_doctor_names_the_scope_and_events_that_the_manifest_has(provider, slack, binding):
    slack.scopes.remove("reactions:read")

    (problem,) = (await provider.diagnose(binding=binding)).problems

    manifest = provider.setup_aids(binding=binding)[1].text
    for name in ("reactions:read", "reaction_added", "reaction_removed"):
        assert name in problem
        assert f'"{name}"' in manifest
