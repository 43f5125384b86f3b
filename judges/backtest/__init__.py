"""Trying a draft policy on past messages, without sending or writing anything. See docs/backtest.md."""

from judges.backtest.history import Line, Verdict
from judges.backtest.report import Report, Row, Score, Scores
from judges.backtest.running import DEFAULT_LIMIT, run_backtest
from judges.backtest.transcript import read_transcript

__all__ = [
    "DEFAULT_LIMIT",
    "Line",
    "Report",
    "Row",
    "Score",
    "Scores",
    "Verdict",
    "read_transcript",
    "run_backtest",
]
