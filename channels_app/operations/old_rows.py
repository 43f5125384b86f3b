"""Deleting the rows of work that ended long ago, after its text has been pruned."""

from datetime import datetime

from django.db.models import Exists, F, ForeignObjectRel, Model, OuterRef, Q

from channels_app.models import Delivery, Subscription
from inbox.models import (
    Admission,
    Alias,
    Assignment,
    ChannelPlacement,
    Conversation,
    Handover,
    Message,
    Run,
    Schedule,
    Session,
    SourceEvent,
    Turn,
)
from inbox.privacy import age
from inbox.privacy.stores import Rows, in_batches

_BY_DEPLOYMENT = ("deployment__agent",)


def delete_old_rows(cutoff: datetime, *, dry_run: bool) -> dict[str, int]:
    """Delete what ended before `cutoff` and no unfinished work needs. Counts the main kinds."""
    kinds: dict[str, tuple[Rows, tuple[str, ...]]] = {
        "deliveries": (Delivery.objects.filter(_old_deliveries(cutoff)), _BY_DEPLOYMENT),
        "turns": (_old_turns(cutoff), ("agent",)),
        "runs": (_old_runs(cutoff), ("conversation__deployment__agent",)),
        "messages": (_old_messages(cutoff), _BY_DEPLOYMENT),
    }
    if dry_run:
        return {name: rows.count() for name, (rows, _) in kinds.items()}
    deleted = {name: in_batches(rows, agents, _delete) for name, (rows, agents) in kinds.items()}
    in_batches(_unused_events(cutoff), ("agent", "admissions__agent"), _delete)
    in_batches(_unused_thread_sessions(cutoff), _BY_DEPLOYMENT, _delete)
    in_batches(_unused_threads(), _BY_DEPLOYMENT, _delete)
    return deleted


def _delete(rows: Rows) -> None:
    if rows.model is Turn:
        Alias.objects.filter(turn__in=rows).delete()  # The receipts of its replies.
    if rows.model is Delivery:
        _delete_own_receipts(rows)
    rows.delete()


def _delete_own_receipts(deliveries: Rows) -> None:
    """Delete the receipts that no Turn owns, such as those of a schedule's text or a notice."""
    for each in deliveries.filter(turn=None).defer("text"):
        keys = each.receipts or [f"delivery:{each.key}"]
        Alias.objects.filter(deployment=each.deployment_id, key__in=keys, turn=None, same_as="").delete()


def _old_deliveries(cutoff: datetime) -> Q:
    never_sent = (Delivery.State.WITHDRAWN, Delivery.State.DISMISSED)
    return Q(due_at=None) & (Q(delivered_at__lt=cutoff) | Q(state__in=never_sent, created_at__lt=cutoff))


def _old_turns(cutoff: datetime) -> Rows:
    owed = Delivery.objects.exclude(_old_deliveries(cutoff)).filter(turn=OuterRef("pk"))
    delegated = Assignment.objects.filter(parent=OuterRef("session"), state=Assignment.State.RUNNING)
    return Turn.objects.filter(age.old_turns(cutoff), ~Exists(owed), ~Exists(delegated))


def _no_turn_that_stays(path: str, cutoff: datetime) -> Q:
    return Q((f"{path}__isnull", True)) | Q(Exists(_old_turns(cutoff).filter(pk=OuterRef(path))))


def _old_runs(cutoff: datetime) -> Rows:
    return Run.objects.filter(
        _no_turn_that_stays("admission__turn", cutoff), admission__session=None, created_at__lt=cutoff
    )


def _old_messages(cutoff: datetime) -> Rows:
    needed_by = (
        Delivery.objects.exclude(_old_deliveries(cutoff)),
        Schedule.objects.filter(Q(due_at__isnull=False) | Q(at__gte=cutoff)),
        Handover.objects.filter(ends_at__gte=cutoff),
    )
    return Message.objects.filter(
        age.old_messages(cutoff),
        _no_turn_that_stays("turn", cutoff),
        *(~Exists(rows.filter(message=OuterRef("pk"))) for rows in needed_by),
    )


def _unused_events(cutoff: datetime) -> Rows:
    in_a_turn = Admission.objects.filter(event=OuterRef("pk"), turn__isnull=False)
    unused = _unused(SourceEvent, but_for=(Admission, ChannelPlacement))
    return unused.filter(age.old_events(cutoff), ~Exists(in_a_turn))


def _unused_thread_sessions(cutoff: datetime) -> Rows:
    """Select the old Sessions of threads that nothing uses.

    A whole Channel's Session stays, so that the Agent can still be woken there.
    """
    of_a_thread = Q(key__startswith="conversation:") | Q(key__startswith="thread:")
    return _unused(Session, but_for=(Subscription,)).filter(of_a_thread, created_at__lt=cutoff)


def _unused_threads() -> Rows:
    return _unused(Conversation, but_for=(Alias,)).exclude(key=F("channel__key"))


def _unused(model: type[Model], *, but_for: tuple[type[Model], ...]) -> Rows:
    """Select the rows that nothing refers to, apart from the tables whose rows are deleted with them."""
    references = (
        relation.related_model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
        for relation in model._meta.get_fields(include_hidden=True)
        if isinstance(relation, ForeignObjectRel) and relation.related_model not in but_for
    )
    return model._base_manager.filter(*(~Exists(rows) for rows in references))
