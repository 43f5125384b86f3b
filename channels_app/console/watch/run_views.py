"""The page of one schedule's run, or one hook's event."""

import json

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from channels_app.console.watch.inbox_views import with_sources
from channels_app.console.watch.pages import Request, fragment, needs, page, wants_fragment
from channels_app.runs import reports_of
from inbox.models import Admission, InboxState, Run

_PAYLOAD_CHARS = 50_000


@needs("inbox.view_run")
def run(request: Request, run_id: int) -> HttpResponse:
    admission = Prefetch("admission", with_sources(Admission.objects.all()))
    found = get_object_or_404(Run.objects.prefetch_related(admission), pk=run_id)
    report = reports_of([found])[0]
    payload = json.dumps(json.loads(found.payload), indent=2, ensure_ascii=False) if found.payload else ""
    needs_repair = found.admission and found.admission.state == InboxState.NEEDS_REPAIR
    shown = {
        "run": found,
        "report": report,
        "payload": payload[:_PAYLOAD_CHARS],
        "payload_is_cut": len(payload) > _PAYLOAD_CHARS,
        "others_in_turn": len(report.turn.inputs["messages"]) - 1 if report.turn else 0,
        "broken": found.admission if needs_repair else None,
    }
    if wants_fragment(request):
        return fragment(request, "run_story", **shown)
    return page(request, "run", str(found), **shown, teams=[found.poster.deployment.agent.team_key])
