"""The registry behind `astrabox doctor`. An app declares its checks in its own `doctor` module."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from astrabox.common.redaction import describe_error, redact
from astrabox.operations import contributions

Level = Literal["ok", "skipped", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    fix: str = ""
    """What to do about it."""
    check: str = ""


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, fix: str) -> Finding:
    return Finding("warning", text, fix)


def error(text: str, fix: str) -> Finding:
    return Finding("error", text, fix)


Examine = Callable[[], Iterable[Finding]]


@dataclass(frozen=True)
class _Check:
    name: str
    examine: Examine
    needs: tuple[str, ...]
    finds_stuck_work: bool


_checks: list[_Check] = []


def check(
    name: str, *, needs: tuple[str, ...] = (), finds_stuck_work: bool = False
) -> Callable[[Examine], Examine]:
    """Declare a check. It is skipped when one that it `needs` found an error, or was skipped itself."""

    def register(examine: Examine) -> Examine:
        _checks.append(_Check(name, examine, needs, finds_stuck_work))
        return examine

    return register


def run_checks(*, only_stuck_work: bool = False) -> list[Finding]:
    contributions.load("doctor")
    findings: list[Finding] = []
    for each in _in_order():
        if each.finds_stuck_work or not only_stuck_work:
            broken = {finding.check for finding in findings if finding.level in ("error", "skipped")}
            findings += [
                replace(finding, check=each.name, text=redact(finding.text), fix=redact(finding.fix))
                for finding in _examine(each, broken)
            ]
    return findings


def _in_order() -> list[_Check]:
    """Sort the checks so that each follows those that it needs, whichever module was imported first."""
    needs = {each.name: each.needs for each in _checks}

    def depth(name: str) -> int:
        return max((depth(need) + 1 for need in needs[name]), default=0)

    return sorted(_checks, key=lambda each: depth(each.name))


def _examine(each: _Check, broken: Collection[str]) -> Iterator[Finding]:
    if blockers := [name for name in each.needs if name in broken]:
        yield Finding("skipped", f"Not checked until these checks pass: {', '.join(blockers)}.")
        return
    try:
        yield from each.examine()
    except Exception as failure:
        yield error(
            f"The check could not finish. {describe_error(failure)}", "Fix that, and run `doctor` again."
        )
