"""Background Sessions, and the reports that they send to their parent."""

import uuid

from django.utils import timezone

from astrabox.common import limits, values
from astrabox.seams.tool import ToolError
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import events
from inbox.models import Assignment, ReportState, Session, SourceEvent, Turn
from inbox.turns import queue


def start(deployment: Deployment, turn: Turn, *, title: str, brief: str) -> Assignment:
    _require_room(deployment)
    parent = turn.session
    session = Session.objects.create(
        deployment=deployment,
        key=f"assignment:{uuid.uuid4().hex}",
        channel_id=parent.channel_id,
        account_id=parent.account_id,
        attached=parent.attached,
        is_assignment=True,
    )
    terms = values.dump(turn.terms.for_own_work(unprompted=False))
    assignment = Assignment.objects.create(
        agent=deployment.agent, parent=parent, session=session, title=title, terms_data=terms
    )
    tell(deployment, assignment, brief)
    return assignment


def tell(deployment: Deployment, assignment: Assignment, text: str) -> None:
    """Give an Assignment its brief, or more to go on. One that had ended runs again."""
    assert_team_locked(deployment.agent)
    if assignment.state != Assignment.State.RUNNING:
        _require_room(deployment)
        set_state(assignment, Assignment.State.RUNNING)
    admission = events.new_admission(
        deployment.agent, SourceEvent.objects.create(kind=SourceEvent.Kind.BRIEF, text=text)
    )
    admission.listed = False
    queue.enqueue(admission, assignment.session, timezone.now())


def report(deployment: Deployment, assignment: Assignment, state: ReportState, text: str) -> None:
    """Store an Assignment's report and queue it for the parent.

    Every report but `progress` wakes the parent.
    """
    assert_team_locked(deployment.agent)
    event = SourceEvent.objects.create(
        kind=SourceEvent.Kind.REPORT,
        assignment=assignment,
        report_state=state,
        sender_name=assignment.title,
        text=text,
    )
    if state != ReportState.PROGRESS:
        set_state(assignment, Assignment.State(state))
    if not deployment.agent.archived:
        due_at = None if state == ReportState.PROGRESS else timezone.now()
        queue.enqueue(events.new_admission(deployment.agent, event), assignment.parent, due_at)


def report_end_of_turn(deployment: Deployment, session: Session, state: ReportState, text: str) -> None:
    """Report for an Assignment whose Turn ended without a final report of its own."""
    assignment = Assignment.objects.get(session=session)
    if assignment.state == Assignment.State.RUNNING:
        more_to_do = state == ReportState.COMPLETED and session.queue.exists()
        if text or not more_to_do:
            report(deployment, assignment, ReportState.PROGRESS if more_to_do else state, text)
    elif session.queue.exists():
        set_state(assignment, Assignment.State.RUNNING)


def set_state(assignment: Assignment, state: Assignment.State) -> None:
    assert_team_locked()
    assignment.state = state
    assignment.save(update_fields=["state"])


def _require_room(deployment: Deployment) -> None:
    running = deployment.agent.assignments.filter(state=Assignment.State.RUNNING).count()
    if running >= limits.RUNNING_ASSIGNMENTS:
        raise ToolError(f"At most {limits.RUNNING_ASSIGNMENTS} Assignments may run at once.")
