"""The account that a message runs as."""

from django.conf import settings
from django.contrib.auth.models import User

from deployments.first_start import LINKS_RESOLVER
from deployments.models import ExecutionMode
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Exposure
from judges.decision.case import Deliberation, Need

_NOTICES = {
    Reason.SENDER_UNNAMED: "I cannot answer this: I work as each sender's account, and it names no sender.",
    Reason.ACCOUNT_UNLINKED: "You are not linked to an active account yet. Ask an administrator.",
}


def execution_account(d: Deliberation) -> None:
    deployment = d.case.deployment
    if deployment.execution_mode == ExecutionMode.LINKED:
        account = linked_account(d)
        usable = account is not None
    else:
        account = deployment.execution_account or deployment.agent.owner
        usable = account is None or account.is_active
    if not usable:
        reason = Reason.ACCOUNT_UNLINKED if d.case.participant or account else Reason.SENDER_UNNAMED
        d.decision.notice = _NOTICES[reason] if d.case.facts.addressed else ""
        d.decision.exposure = Exposure.NONE
        raise d.conclude(
            "account", Outcome.REFUSED, reason, f"The account {account} is disabled." if account else ""
        )
    d.decision.account = account
    if account and deployment.execution_mode != ExecutionMode.OWNER:
        d.note("account", f"It runs as {account.get_username()}.")


def linked_account(d: Deliberation) -> User | None:
    if not d.case.participant:
        return None
    active = User.objects.filter(is_active=True)
    if settings.CHANNEL_ACCOUNT_RESOLVER == LINKS_RESOLVER:
        linked = d.case.deployment.account_links.filter(participant=d.case.participant)
        return active.filter(pk__in=linked.values("user")).first()
    d.require(Need.ACCOUNT)
    return active.filter(pk=d.case.findings.account_id).first() if d.case.findings.account_id else None
