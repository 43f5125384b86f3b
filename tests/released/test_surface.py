"""A program written against a release keeps working. surface.py says how a release is recorded."""

import json
import re
from pathlib import Path

import pytest

from tests.released import surface

HERE = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_text()) for path in HERE.glob("surface_*.json")}


@pytest.fixture(scope="module")
def today():
    return surface.surface(HERE.parents[1])


def breaks(kind, released, current):
    """List what is gone, and what callers would now have to add."""
    found = []
    for name, facts in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        found += [f"{name} lost {fact}" for fact in facts if not _is_kept(fact, current[name])]
        added = [fact for fact in current[name] if fact not in facts]
        found += [f"{name} now needs {fact}" for fact in added if _is_required(kind, fact)]
    return found


def _is_kept(fact, facts):
    """Whether the fact still holds. Something that was required may have become optional."""
    return fact.endswith(" is required") or any(one == fact or one.startswith(f"{fact}=") for one in facts)


def _is_required(kind, fact):
    return bool(re.fullmatch(r"[\w:]+", fact)) if kind == "signatures" else fact.endswith(" is required")


@pytest.mark.parametrize("kind", ["names", "signatures", "routes", "commands", "settings", "entry_points"])
@pytest.mark.parametrize("release", RELEASES)
def test_what_was_released_is_still_there(today, release, kind):
    assert RELEASES[release][kind]
    assert breaks(kind, RELEASES[release][kind], today[kind]) == []


@pytest.mark.django_db
@pytest.mark.parametrize("address", ["/healthz", "/readyz", "/metrics"])
def test_the_routes_that_middleware_serves_are_still_there(client, address):
    assert client.get(address).status_code != 404


def released(text, limit=10, *, config): ...


@pytest.mark.parametrize(
    ("changed", "is_broken"),
    [
        (lambda text, limit=10, *, config, added=None: ..., False),
        (lambda text, limit=10, added=None, *, config=None: ..., False),
        (lambda body, limit=10, *, config: ..., True),
        (lambda text, *, config: ..., True),
        (lambda text, added=None, limit=10, *, config: ..., True),
        (lambda text, *, limit=10, config: ..., True),
        (lambda text, limit=20, *, config: ..., True),
        (lambda text, limit=10, *, config, added: ..., True),
    ],
)
def test_a_changed_signature_fails_only_if_it_breaks_a_caller(changed, is_broken):
    before, after = ({"f": surface._signature(function)} for function in (released, changed))

    assert bool(breaks("signatures", before, after)) == is_broken
