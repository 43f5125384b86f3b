"""Builds the list of commands that `astrabox --help` prints."""

from django.core.management import get_commands, load_command_class

GROUPS = {
    "Run": {
        "serve": "Start the server, setting up whatever is missing",
        "say": "Ask the starter Agent something",
        "create_token": "Print a new API token",
    },
    "Decide when Agents answer": {
        "access_overview": "Show each chat's rule",
        "access_explain": "Say what would happen to one message, and why",
        "backtest": "Try a draft policy on past messages",
        "access_export": "Print the access rules as YAML",
        "access_import": "Set the access rules from a YAML file",
    },
    "Find and fix problems": {
        "doctor": "Find what is broken or misconfigured",
        "recover": "Restart overdue work and list what needs a person",
        "replay": "Run chosen messages or Deliveries again",
    },
    "Look after the data": {
        "backup": "Write the database and its files to a ZIP file",
        "restore": "Load a backup",
        "rotate_keys": "Encrypt every stored secret with a new key",
        "discard_secrets": "Give up the secrets whose key is lost, and keep all else",
        "prune": "Remove text that is older than the retention period",
        "erase": "Remove everything that one sender said",
    },
}
"""Each command's line, by job. A command that is not here is listed under "Other"."""

_OUR_APPS = ("astrabox", "channels_app", "deployments", "inbox", "judges")
_FOOTER = """`astrabox help COMMAND` shows a command's options.
`astrabox help --commands` also lists Django's own commands, such as `changepassword`."""


def help_text() -> str:
    groups = {title: lines for title, lines in {**GROUPS, "Other": _ungrouped()}.items() if lines}
    width = max(len(name) for lines in groups.values() for name in lines)
    sections = [
        "\n".join([f"{title}:", *(f"  {name:{width}}  {line}" for name, line in lines.items())])
        for title, lines in groups.items()
    ]
    return "\n\n".join(["Usage: astrabox COMMAND [OPTIONS]", *sections, _FOOTER])


def _ungrouped() -> dict[str, str]:
    """Find our commands that are in no group, each with the first sentence of its `help`."""
    grouped = {name for lines in GROUPS.values() for name in lines}
    return {
        name: load_command_class(app, name).help.partition(". ")[0].removesuffix(".")
        for name, app in sorted(get_commands().items())
        if app in _OUR_APPS and name not in grouped
    }
