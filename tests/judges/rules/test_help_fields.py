"""The settings of a help channel, as a Deployment's fields and as keys of a rule."""

import pytest

from judges.rules.overview import overview_of
from tests.judges.support import run

OWN = {"wait_for_people_seconds": 180, "require_sources": True, "review_unprompted": True, "helpers": ["ann"]}
FILE = """
bots:
  help:
    chats:
      ops: {role: default, wait_for_people_seconds: 0.5, require_sources: no, helpers: [007]}
"""


def test_a_chats_rule_overrides_the_deployments_values_one_by_one(make_bot, tmp_path):
    bot = make_bot(name="help", **OWN)
    (tmp_path / "access.yaml").write_text(FILE)
    run("access_import", tmp_path / "access.yaml")

    settings = overview_of(bot.deployment).chats[1].settings
    assert [(settings[name].value, settings[name].tier) for name in OWN] == [
        (0.5, "chats.ops"),
        (False, "chats.ops"),
        (True, "deployment"),
        (("007",), "chats.ops"),
    ]


def test_they_are_off_by_default_and_then_take_no_room_on_a_message(bot):
    assert [bot.edit()[name] for name in OWN] == [0, False, False, []]
    assert not OWN.keys() & bot.send("hello").frame["rule"].keys()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("wait_for_people_seconds", -1),
        ("wait_for_people_seconds", 43_201),
        ("wait_for_people_seconds", "nan"),
        ("require_sources", "maybe"),
        ("helpers", "ann"),
    ],
)
def test_a_bad_value_is_refused_by_name(bot, api, name, value):
    for changes in ({name: value}, {"access": {"default": {name: value}}}):
        response = api.patch(bot.url, changes)
        assert (response.status_code, name in response.text) == (400, True)
