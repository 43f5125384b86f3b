"""Built-in tools for Assignments."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from astrabox.seams.tool import ToolError
from inbox.agent.tools.base import Builtin, InChatOnly, Scope
from inbox.models import Assignment, ReportState
from inbox.turns import assignments
from inbox.turns.finish import cancel_assignment

_LISTED = 20


class _ForOne(InChatOnly):
    id: int = Field(ge=1, lt=2**63)

    def assignment(self, scope: Scope) -> Assignment:
        found = scope.turn.session.assignments.filter(pk=self.id).first()
        if found is None:
            raise ToolError(f"This conversation has no Assignment {self.id}.")
        return found


class AssignmentStart(InChatOnly):
    """Start long work in the background and carry on. You are woken when it reports."""

    name: ClassVar[str] = "assignment_start"
    title: str = Field(min_length=1, max_length=200)
    brief: str = Field(min_length=1, description="All that it needs to know: it cannot see this chat.")

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return scope.turn.terms.may_post_later and super().offered(scope)

    def run(self, scope: Scope) -> dict[str, Any]:
        return _status(assignments.start(scope.deployment, scope.turn, title=self.title, brief=self.brief))


class AssignmentMessage(_ForOne):
    """Send an Assignment an answer or further instructions."""

    name: ClassVar[str] = "assignment_message"
    text: str = Field(min_length=1)

    def run(self, scope: Scope) -> dict[str, Any]:
        assignment = self.assignment(scope)
        assignments.tell(scope.deployment, assignment, self.text)
        return _status(assignment)


class AssignmentInspect(InChatOnly):
    """List this conversation's Assignments, with the state and latest report of each."""

    name: ClassVar[str] = "assignment_inspect"
    read_only: ClassVar[bool] = True

    def run(self, scope: Scope) -> list[dict[str, Any]]:
        return list(map(_status, scope.turn.session.assignments.order_by("-id")[:_LISTED]))


class AssignmentCancel(_ForOne):
    """Stop an Assignment."""

    name: ClassVar[str] = "assignment_cancel"

    def run(self, scope: Scope) -> dict[str, Any]:
        assignment = self.assignment(scope)
        if assignment.state not in (Assignment.State.COMPLETED, Assignment.State.FAILED):
            cancel_assignment(scope.deployment, assignment)
        return _status(assignment)


class AssignmentReport(Builtin):
    """Report on the Assignment that you are working on. After any state but progress, end your turn."""

    name: ClassVar[str] = "assignment_report"
    state: Literal["progress", "completed", "blocked", "waiting-human", "failed"]
    text: str = Field(min_length=1)

    @classmethod
    def offered(cls, scope: Scope) -> bool:
        return scope.turn.session.is_assignment

    @property
    def harmless(self) -> bool:
        return self.state == "progress"  # It wakes nobody, so a repeat does no harm.

    def run(self, scope: Scope) -> str:
        assignment = Assignment.objects.get(session=scope.turn.session)
        assignments.report(scope.deployment, assignment, ReportState(self.state), self.text)
        return "Reported."


def _status(assignment: Assignment) -> dict[str, Any]:
    latest = assignment.reports.order_by("-id").values_list("text", flat=True).first()
    return {
        "id": assignment.pk,
        "title": assignment.title,
        "state": assignment.state,
        "report": latest and latest[:1000],
    }
