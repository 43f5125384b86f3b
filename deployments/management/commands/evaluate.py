from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.table import Table

from astrabox.common.commands import ReportingCommand
from deployments.knowledge import evaluation, search
from deployments.knowledge.embedding import EmbeddingError
from deployments.management.lookup import agent_named

_FIGURES = {
    "hit@1": "A right document comes first (hit@1)",
    "hit@5": "One is among the first five results (hit@5)",
    "answers_answerable": "Answers the answerable",
    "declines_unanswerable": "Declines the rest",
    "balanced_accuracy": "Mean of those two",
}
_SHOWN_MISSES = 20


class Command(ReportingCommand):
    help = "Score an Agent's search on questions whose answers are known. It calls no chat model."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("agent", metavar="AGENT", help="The Agent's name or ID.")
        parser.add_argument(
            "questions",
            metavar="QUESTIONS.jsonl",
            type=Path,
            help="A JSON object a line, with `question`, `documents` and perhaps `history`.",
        )

    def report(self, **options: Any) -> dict[str, Any]:
        agent = agent_named(options["agent"])
        if not search.has_knowledge(agent):
            raise CommandError(
                f"{agent.name} has nothing to search. Give it documents with `astrabox learn`."
            )
        try:
            return evaluation.evaluate(agent, evaluation.read_questions(options["questions"]))
        except EmbeddingError as error:
            raise CommandError(str(error)) from None

    def show(self, report: dict[str, Any], console: Console) -> None:
        misses = report["misses"]
        if misses:
            table = Table("Question", "Expected", "Found first", "Confidence", title="Misses")
            for miss in misses[:_SHOWN_MISSES]:
                expected = ", ".join(miss["expected"]) or "no answer"
                table.add_row(miss["question"], expected, miss["found"] or "", f"{miss['confidence']:.2f}")
            table.caption = f"--json lists all {len(misses)}." if misses[_SHOWN_MISSES:] else None
            console.print(table)
        method = "words and meaning" if report["by_meaning"] else "words alone"
        console.print(f"{report['questions']} questions, {report['unanswerable']} unanswerable, by {method}")
        for key, label in _FIGURES.items():
            console.print(f"{label:<46}{'-' if report[key] is None else format(report[key], '.2f')}")
