"""Keeps the tables in docs/platforms/README.md equal to what the bundled adapters declare."""

import math
from importlib.metadata import distribution
from pathlib import Path

from astrabox.seams.channel.checks import implements

PAGE = Path(__file__).parents[3] / "docs" / "platforms" / "README.md"


def bundled_providers():
    entry_points = distribution("astrabox").entry_points.select(group="astrabox.providers.channel")
    return [entry.load()() for entry in sorted(entry_points, key=lambda entry: entry.name)]


def yes(value):
    return "yes" if value else "no"


def idempotency(seconds):
    return {0: "no", math.inf: "by your receiver"}.get(seconds) or f"for {duration(seconds)}"


def duration(seconds):
    unit, size = next((unit, size) for unit, size in [("h", 3600), ("min", 60), ("s", 1)] if seconds >= size)
    return f"{seconds / size:g} {unit}"


def keys(fields):
    asked = [field for field in fields if not field.derived]
    required = {field.key for field in asked if field.required and field.default is None}
    return ", ".join(f"**`{f.key}`**" if f.key in required else f"`{f.key}`" for f in asked) or "none"


def table(rows):
    header, *body = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])


CAPABILITIES = {
    "Needs no public address": lambda p: yes(p.supports_source or not p.uses_trigger_secret),
    "Can receive by webhook": lambda p: yes(p.uses_trigger_secret),
    "Checked with the platform on save": lambda p: yes(implements(p, "validate_configuration")),
    "Files in": lambda p: yes(implements(p, "fetch_attachment")),
    "Files out": lambda p: (
        f"to {p.max_file_bytes / 2**20:.3g} MiB" if p.max_file_bytes else yes(implements(p, "deliver_file"))
    ),
    "Member status": lambda p: yes(implements(p, "member_status")),
    "Schedules and event hooks": lambda p: yes(implements(p, "reach_room")),
    "Splits long replies": lambda p: yes(implements(p, "split_text")),
    "Typing indicator": lambda p: yes(implements(p, "show_typing")),
    "Buttons": lambda p: yes(p.supports_interaction_actions),
    "Notifies helpers": lambda p: yes(p.supports_mentions),
    "Streams by edits": lambda p: (
        f"every {duration(p.progress_interval_seconds)}" if p.supports_streaming_delivery else "no"
    ),
    "A repeated send is dropped": lambda p: idempotency(p.idempotency_seconds),
}


def capability_table():
    providers = bundled_providers()
    rows = [[label, *map(cell, providers)] for label, cell in CAPABILITIES.items()]
    return table([["Capability", *(f"`{provider.name}`" for provider in providers)], *rows])


def settings_table():
    descriptors = [provider.describe() for provider in bundled_providers()]
    rows = [[f"`channel:{d.name}`", keys(d.config_fields), keys(d.credential_fields)] for d in descriptors]
    return table([["`scene`", "`channel_config`", "`credentials`"], *rows])


def test_the_capability_table_matches_the_adapters():
    assert f"\n{capability_table()}\n\n" in PAGE.read_text(), f"The page should hold:\n{capability_table()}"


def test_the_settings_table_matches_the_descriptors():
    assert f"\n{settings_table()}\n\n" in PAGE.read_text(), f"The page should hold:\n{settings_table()}"


def test_streaming_is_off_until_it_is_set():
    streaming = [provider for provider in bundled_providers() if provider.supports_streaming_delivery]
    configs = [{}, {"streaming": False}, {"streaming": True}]

    answers = {tuple(provider.streams(config=config) for config in configs) for provider in streaming}

    assert answers == {(False, False, True)}
