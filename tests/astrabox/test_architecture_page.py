"""docs/architecture.md names functions and folders, which must follow the code when it moves."""

import pkgutil
import re

from tests.paths import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def exists(dotted_name):
    try:
        pkgutil.resolve_name(dotted_name)
    except (ImportError, AttributeError):
        return False
    return True


def test_every_dotted_name_exists():
    names = re.findall(r"`((?:astrabox|channels_app|deployments|inbox|judges)(?:\.\w+)+)`", PAGE)

    assert "judges.decision.decide.decide" in names
    assert [name for name in names if not exists(name)] == []


def test_every_folder_in_the_tree_exists():
    tree = re.search(r"## The tree.*?```text\n(.*?)```", PAGE, re.DOTALL)[1]
    folders = []
    for line in tree.splitlines():
        if not line.startswith(" "):
            package = ROOT / line.split()[0]
        parent = package if line.startswith(" ") else ROOT
        folders += [parent / word for word in line.split() if word.endswith("/")]

    assert ROOT / "inbox" / "turns" in folders
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []
