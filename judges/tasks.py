"""The judges' background work.

The code that does the work also nudges it, so each function here imports that code when called.
"""

from astrabox.work.runner import Work
from judges.decision.queries import due_message_ids


def _decide_message(message_id: int) -> None:
    from judges.consult.pending import decide_message

    decide_message(message_id)


decisions = Work("decision", _decide_message, due_message_ids, slots=64)
