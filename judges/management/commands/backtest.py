import argparse
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from astrabox.common import limits
from astrabox.common.commands import ReportingCommand
from deployments.models import POLICY_NAMES
from inbox.turns.usage import as_money
from judges.backtest import DEFAULT_LIMIT, Line, read_transcript, run_backtest, samples
from judges.backtest.history import stored_lines
from judges.backtest.pitch import pitch_for
from judges.backtest.questions import questions_in
from judges.backtest.report import ENOUGH_MARKS
from judges.management.lookup import deployment_named

_DRAFT = ("rule", "policy", "instruction", "screen", "wait", "require_sources")
_ROWS_SHOWN = 20
_TEXT_SHOWN = 80


class Command(ReportingCommand):
    help = "Show what a draft policy or instruction would have answered. Nothing is sent or changed."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("deployment", help="Its name or ID.")
        parser.add_argument(
            "--transcript",
            type=Path,
            help="A Slack, Telegram or Discord export, or JSON Lines, to play instead.",
        )
        parser.add_argument("--rule", default="", help="Try it in this rule: default, dm or chats.CHAT.")
        parser.add_argument("--policy", choices=POLICY_NAMES)
        parser.add_argument("--instruction", help="When the judge should say to answer.")
        parser.add_argument("--screen", action=argparse.BooleanOptionalAction, help="The chatter screen.")
        parser.add_argument(
            "--wait", type=_seconds, metavar="SECONDS", help="How long people have to answer first."
        )
        parser.add_argument(
            "--require-sources", action=argparse.BooleanOptionalAction, help="Speak only with a source."
        )
        parser.add_argument(
            "--answers", type=int, default=0, metavar="N", help="Write the replies to N of the questions."
        )
        parser.add_argument(
            "--limit",
            type=int,
            help=f"Play only the newest (default: {DEFAULT_LIMIT} stored messages, or a whole transcript).",
        )

    def report(self, **options: Any) -> dict[str, Any]:
        if options["limit"] is not None and options["limit"] < 1:
            raise CommandError("--limit must be 1 or more.")
        if not 0 <= options["answers"] <= samples.MOST_SAMPLES:
            raise CommandError(f"--answers must be from 0 to {samples.MOST_SAMPLES}.")
        deployment = deployment_named(options["deployment"])
        if options["answers"]:
            samples.check_can_write(deployment)
        transcript = _read(options["transcript"], options["limit"]) if options["transcript"] else None
        limit = None if transcript else options["limit"] or DEFAULT_LIMIT
        with _bar("Deciding") as progress:
            draft = {name: options[name] for name in _DRAFT}
            report = run_backtest(
                deployment, **draft, transcript=transcript, limit=limit, on_progress=progress
            )
        found = {**dataclasses.asdict(report), "pitch": None, "answers": None}
        questions = questions_in(transcript or stored_lines(deployment, limit))
        if transcript:
            with _bar("Searching") as progress:
                pitch = pitch_for(deployment, transcript, questions, progress)
            found["pitch"] = {**dataclasses.asdict(pitch), "sentences": pitch.sentences}
        if options["answers"]:
            plan = samples.Plan(deployment, questions, options["answers"], sourced=report.require_sources)
            found["answers"] = self._write(plan)
        return found

    def _write(self, plan: samples.Plan) -> dict[str, Any]:
        estimate = plan.estimate()
        self.stderr.write(estimate, style_func=str)
        with _bar("Writing") as progress:
            return {"estimate": estimate, **dataclasses.asdict(plan.write(progress))}

    def show(self, report: dict[str, Any], console: Console) -> None:
        if not report["messages"]:
            console.print("This Deployment has no stored messages yet. Try --transcript.")
            return
        if report["pitch"]:
            _show_pitch(report["pitch"], console)
        for line in _summary(report):
            console.print(line, soft_wrap=True)
        if report["scores"]:
            console.print(_scores(report["scores"]))
        _show_rows(report["rows"], console)
        if report["answers"]:
            _show_answers(report["answers"], console)


@contextmanager
def _bar(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on standard error, and give the function that moves it."""
    console = Console(stderr=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
        bar.update(task, visible=bool(bar.tasks[0].total))


def _read(path: Path, limit: int | None) -> list[Line]:
    with _bar("Reading"):
        return read_transcript(path)[-limit if limit else 0 :]


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(text)) <= limits.WAIT_FOR_PEOPLE_SECONDS:
            return seconds
    raise argparse.ArgumentTypeError(f"give a number of seconds from 0 to {limits.WAIT_FOR_PEOPLE_SECONDS}")


def _summary(report: dict[str, Any]) -> list[str]:
    lines = [
        f"Policy {report['policy']}, chatter screen {'on' if report['screen'] else 'off'}.",
        *([f"People have {report['wait']:g} s to answer first."] if report["wait"] else []),
        *(
            ["Sources are required. Only the search is tried, as no reply is written."]
            * report["require_sources"]
        ),
        f"It would answer {report['spoken']} of {report['messages'] - report['errors']} messages "
        f"(speak rate {report['speak_rate']:.1%}).",
        f"Model calls: {report['model_calls']}.",
        f"Tokens: {report['input_tokens']} in, {report['output_tokens']} out.",
        *([f"Cost: {as_money(report['cost'])}."] if report["cost"] is not None else []),
        "Reasons: " + ", ".join(f"{code} {count}" for code, count in report["reasons"].items()),
    ]
    if report["rows"][0]["old"]:
        lines.append(f"Newly answered: {report['newly_answered']}. Newly silent: {report['newly_silent']}.")
    if not report["rule"]:
        lines[:0] = [
            f"For {count} messages the access rule {rule} overrides the draft. Try it with --rule {rule}."
            for rule, count in report["overriding_rules"].items()
        ]
    errors = Counter(row["error"] for row in report["rows"] if row["error"])
    return lines + [
        f"Errors, left out of every figure: {n} times, {text}" for text, n in errors.most_common(3)
    ]


def _show_pitch(pitch: dict[str, Any], console: Console) -> None:
    for sentence in pitch["sentences"]:
        console.print(sentence, soft_wrap=True)
    if pitch["not_covered"]:
        console.print("The newest that still need an answer:")
    for question in pitch["not_covered"]:
        console.print("  " + " ".join(question.split())[:_TEXT_SHOWN], soft_wrap=True)
    console.print()


def _show_answers(answers: dict[str, Any], console: Console) -> None:
    table = Table("Question", "What people said", "What the Agent would say", show_lines=True)
    for column in table.columns:
        column.overflow = "fold"
    for each in answers["samples"]:
        sources = [f"Source: {cited['url'] or cited['document']}" for cited in each["citations"]]
        reply = f"Failed: {each['error']}" if each["error"] else each["reply"] or "It would stay silent."
        people = f"{each['person']}: {each['person_said']}" if each["person_said"] else "Nobody answered."
        table.add_row(f"{each['sender']}: {each['question']}", people, "\n".join([reply, *sources]))
    console.print(table if answers["samples"] else "There is no question to write a reply to.")
    used = answers["used"]
    cost = "" if used["cost"] is None else f", and cost {as_money(used['cost'])}"
    console.print(f"The replies took {used['input_tokens']} tokens in and {used['output_tokens']} out{cost}.")


def _scores(scores: dict[str, Any]) -> Table | str:
    if scores["labelled"] < ENOUGH_MARKS:
        return f"A score needs {ENOUGH_MARKS} labelled messages, and these have {scores['labelled']}."
    labels = f"{scores['labelled']} labelled, {scores['should_answer']} to answer"
    table = Table(labels, "Precision", "Recall", "F1")
    for name, key in (("This draft", "draft"), ("Always speak", "always_speak")):
        table.add_row(name, *(f"{value:.2f}" for value in scores[key].values()))
    return table


def _show_rows(rows: list[dict[str, Any]], console: Console) -> None:
    """Print the messages whose outcome would change or, for a transcript, those that would be answered."""
    notable = [
        row for row in rows if row["changed"] or (not row["old"] and row["new"] and row["new"]["engage"])
    ]
    table = Table("Sender", "Text", "Was", "Would be")
    for row in notable[:_ROWS_SHOWN]:
        cells = (
            row["sender_name"] or row["sender"],
            row["text"][:_TEXT_SHOWN],
            _said(row["old"]),
            _said(row["new"]),
        )
        table.add_row(*("".join(c if c.isprintable() else " " for c in cell) for cell in cells))
    if notable:
        console.print(table)
    if len(notable) > _ROWS_SHOWN:
        console.print(f"And {len(notable) - _ROWS_SHOWN} more. --json lists every message.")


def _said(verdict: dict[str, Any] | None) -> str:
    return f"{'answered' if verdict['engage'] else 'silent'} ({verdict['reason_code']})" if verdict else ""
