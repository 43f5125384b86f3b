import gc
import re
import sys

import django
import pytest
from django.core.management import get_commands

from astrabox import cli, command_list


@pytest.fixture
def astrabox(monkeypatch, capsys):
    # Both would change this process for the tests that follow.
    monkeypatch.setattr(gc, "set_threshold", lambda threshold: None)
    monkeypatch.setattr(django, "setup", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["astrabox", *arguments])
        cli.main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("arguments", [(), ("help",), ("--help",), ("-h",)])
def test_help_gives_one_line_to_each_of_our_commands_and_to_no_other(astrabox, arguments):
    others = ("django.", "rest_framework", "drf_spectacular", "unfold", "knox")
    ours = [name for name, app in get_commands().items() if not app.startswith(others)]

    assert sorted(re.findall(r"(?m)^  (\w+)  +\S", astrabox(*arguments))) == sorted(ours)


def test_a_command_in_no_group_is_listed_with_the_first_sentence_of_its_help(astrabox, monkeypatch):
    monkeypatch.delitem(command_list.GROUPS["Run"], "create_token")

    assert re.search(r"(?m)^  create_token +Print a new API token$", astrabox().partition("Other:")[2])


def test_djangos_commands_are_listed_as_the_help_says_and_still_run(astrabox):
    assert "`astrabox help --commands`" in astrabox()
    assert {"changepassword", "migrate", "serve"} <= set(astrabox("help", "--commands").split())
    assert "--fake" in astrabox("help", "migrate")
    assert astrabox("version").strip() == django.get_version()
