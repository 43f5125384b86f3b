"""A Session's output log, which the API, the console and every Subscription read."""

import re
from collections.abc import Sequence
from typing import Any

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.db.statements import insert
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.models import Message, OutputEvent, Turn
from inbox.signals import draft_written, notice_posted, output_appended

_TOO_LONG = f"(Cut short: a reply may have at most {limits.REPLY_CHARS:,} characters.)"
_FENCE = re.compile(r"^[ \t]*(`{3,}+(?!.*`)|~{3,})", re.MULTILINE)


def within_limit(text: str) -> str:
    """Cut a reply that is too long to post, whatever its runtime, and mark it as cut."""
    if len(text) <= limits.REPLY_CHARS:
        return text
    room_for_the_mark = 2 * len(_TOO_LONG)
    return marked_as_cut(text[: limits.REPLY_CHARS - room_for_the_mark], _TOO_LONG)


def marked_as_cut(text: str, mark: str) -> str:
    """Add the mark as a paragraph, after closing a code block that the cut left open."""
    opened = ""
    for fence in _FENCE.findall(text):
        if not opened:
            opened = fence
        elif fence.startswith(opened):
            opened = ""
    closed = f"{text.rstrip()}\n{opened[:10]}".rstrip()
    return f"{closed}\n\n{mark}"


def append(
    deployment: Deployment, turn: Turn, kind: OutputEvent.Type, text: str = "", **data: Any
) -> OutputEvent:
    assert_team_locked(deployment.agent)
    event = OutputEvent(
        session_id=turn.session_id,
        turn=turn,
        response_id=turn.response_id,
        type=kind,
        text=storable(text),
        data=storable(data) or None,
    )
    insert(event)
    output_appended.send(OutputEvent, deployment=deployment, turn=turn, event=event)
    return event


def append_draft(deployment: Deployment, turn: Turn, text: str) -> None:
    """Log the end of a Turn whose reply is a draft. The entry gets its text once that has been sent."""
    event = append(deployment, turn, OutputEvent.Type.SETTLED, draft=True)
    draft_written.send(OutputEvent, deployment=deployment, turn=turn, event=event, text=text)


def show_progress(deployment: Deployment, turn: Turn, text: str) -> None:
    """Log the reply so far, in place of the previous partial reply. One that may be withheld is not."""
    if turn.terms.people_first or turn.terms.needs_source:
        return
    drop_progress(turn)
    turn.write(has_progress=True)
    append(deployment, turn, OutputEvent.Type.PROGRESS, within_limit(text))


def drop_progress(turn: Turn) -> None:
    if turn.has_progress:
        turn.output.filter(type=OutputEvent.Type.PROGRESS).delete()


def post_notice(
    deployment: Deployment,
    message: Message,
    text: str,
    *,
    private: bool = False,
    kind: str = "notice",
    mentions: Sequence[str] = (),
) -> None:
    notice_posted.send(
        Message,
        deployment=deployment,
        message=message,
        text=text,
        private=private,
        kind=kind,
        mentions=mentions,
    )
