"""The context block: what the room said since the Session's last Turn in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from astrabox.seams.chat_policy import ContextRule
from deployments.cache import Configuration
from deployments.models import Deployment, ExecutionMode
from inbox.agent import queries
from inbox.messages.events import placed_event
from inbox.models import Alias, ChannelPlacement, Conversation, Exposure, Message, Schedule, Session

_COUNT_CAP = 1000
_QUESTIONS_SHOWN = 10
_SHOWN_TO_A_SCHEDULE = 100


@dataclass(frozen=True)
class ContextBlock:
    events: list[int] = field(default_factory=list)
    messages: list[int] = field(default_factory=list)
    """Those of the shown rows that are this Deployment's Messages."""
    header: str = ""
    seen_message: int = 0
    seen_reply: int = 0
    thread: dict[str, Any] = field(default_factory=dict)
    """For a Session's first Turn in a thread, what to fetch. It joins the Turn's `inputs`."""


class _Row(NamedTuple):
    event_id: int
    message_id: int | None = None
    tier: str = ""
    agent_id: UUID | None = None


class _Opening(NamedTuple):
    """How a thread began: its root, with the Agent's answer to that or the question that led to it."""

    rows: Sequence[_Row] = ()
    root: int | None = None
    unheard: bool = False
    """The thread began before this Deployment was in the chat."""


def context_block(
    configuration: Configuration,
    deployment: Deployment,
    session: Session,
    batch: Sequence[Message],
    rule: ContextRule,
) -> ContextBlock:
    latest, conversation = batch[-1], batch[-1].conversation
    assert conversation is not None
    position = queries.last_seen_positions(session, conversation).first()
    seen_message, seen_reply = position or (0, 0)
    until = max(seen_message, latest.facts.arrived_after, *(message.pk for message in batch))
    window = _COUNT_CAP + int(rule.thread or 0)
    replies = _replies(deployment, session, conversation, seen_reply, window)
    reached = {"seen_message": until, "seen_reply": max([seen_reply, *(row.event_id for row in replies)])}
    if rule.thread is False:
        return ContextBlock(**reached)  # type: ignore[arg-type]

    setting = _room_around(batch[0]) or conversation
    taken = {message.event_id for message in batch}
    found = map(_Row._make, queries.context_messages(setting, seen_message, until).all(window))
    rows = sorted({row.event_id: row for row in (*replies, *found) if row.event_id not in taken}.values())
    opening = _opening(deployment, session, conversation, latest) if position is None else _Opening()
    first = {row.event_id: row for row in opening.rows if row.event_id not in taken}
    shown, omitted = _select(
        [row for row in rows if row.event_id not in first], rule, deployment, configuration
    )
    for row in reversed(first.values()):
        if label := _hidden_as(row, rule, deployment, configuration):
            omitted[label] += 1
        else:
            shown.insert(0, row)
    root = [row.event_id for row in shown if row.event_id == opening.root]
    thread = {"root": root, "unheard_thread": opening.unheard and bool(rule.thread)}
    return ContextBlock(
        events=[row.event_id for row in shown],
        messages=[row.message_id for row in shown if row.message_id],
        header=_header(len(shown), omitted, in_thread=setting.key != conversation.channel.key),
        thread={name: value for name, value in thread.items() if value},
        **reached,
    )


def schedule_block(
    configuration: Configuration,
    deployment: Deployment,
    session: Session,
    schedule: Schedule,
    rule: ContextRule,
) -> ContextBlock:
    """What a schedule's room and its threads said since its last Turn, or since the day before it was made.

    It takes none of the Messages, which the room's own Turns have yet to see.
    """
    room, window = schedule.conversation, _COUNT_CAP + _SHOWN_TO_A_SCHEDULE
    seen_message, seen_reply = queries.last_seen_positions(session, room).first() or (0, 0)
    if not rule.thread:
        return ContextBlock(seen_message=seen_message, seen_reply=seen_reply)
    recent = {
        "channel": room.channel_id,
        "event__wiped_at": None,
        "event__created_at__gte": schedule.created_at - timedelta(days=1),
    }
    heard = deployment.messages.filter(**recent, pk__gt=seen_message, exposure=Exposure.CONTEXT)
    said = list(heard.filter(event__agent=None).order_by("-id").values_list("event", "pk", "tier")[:window])
    placed = ChannelPlacement.objects.filter(**recent, event__gt=seen_reply, reply_in__isnull=False)
    others = placed.exclude(key__in=Alias.objects.filter(turn__session=session).values("key"))
    replies = dict(others.order_by("-event").values_list("event", "event__agent")[:window])
    rows = [*(_Row(*row) for row in said), *(_Row(pk, agent_id=agent) for pk, agent in replies.items())]
    wider = replace(rule, thread=max(rule.thread, _SHOWN_TO_A_SCHEDULE))
    shown, omitted = _select(sorted(rows, key=lambda row: row.event_id), wider, deployment, configuration)
    return ContextBlock(
        events=[row.event_id for row in shown],
        header=_header(len(shown), omitted, in_thread=False),
        seen_message=said[0][1] if said else seen_message,
        seen_reply=max(replies, default=seen_reply),
    )


def _room_around(message: Message) -> Conversation | None:
    """Return the room's Conversation for a mention that is answered in a new thread.

    It was said in the room, and may refer to the talk there.
    """
    thread, channel = message.facts.thread_root, message.conversation and message.conversation.channel
    if not (thread and channel) or thread.key != message.dedup_key or message.facts.automatic_forward:
        return None
    return Conversation.objects.filter(
        deployment=message.deployment_id, channel=channel, key=channel.key
    ).first()


def _replies(
    deployment: Deployment, session: Session, conversation: Conversation, after: int, limit: int
) -> list[_Row]:
    """What teammates said here, and what the Agent said in its other Sessions."""
    only_session = deployment.execution_mode != ExecutionMode.LINKED and not session.key.startswith("thread:")
    if only_session and not (deployment.agent.team_id or conversation.has_unasked_posts):
        return []
    placed = ChannelPlacement.objects.filter(
        channel=conversation.channel_id, reply_in=conversation.key, event__gt=after, event__wiped_at=None
    )
    found = list(placed.order_by("-event").values_list("event", "event__agent", "key")[:limit])
    own_keys = [key for _, agent_id, key in found if agent_id == deployment.agent_id]
    in_history = set(session.turns.filter(receipts__key__in=own_keys).values_list("receipts__key", flat=True))
    return [_Row(event_id, agent_id=agent_id) for event_id, agent_id, key in found if key not in in_history]


def _opening(
    deployment: Deployment, session: Session, conversation: Conversation, message: Message
) -> _Opening:
    thread = message.facts.thread_root
    if not (thread and thread.key):
        return _Opening()
    event = placed_event(conversation.channel, thread.key)
    if event is None or event.wiped_at:
        return _Opening(unheard=event is None)
    if event.agent_id:
        asked = _questions(deployment, session, thread.key) if event.agent_id == deployment.agent_id else []
        return _Opening([*asked, _Row(event.pk, agent_id=event.agent_id)])
    own = event.messages.filter(deployment=deployment).first()
    if own is None or own.exposure != Exposure.CONTEXT:
        return _Opening(unheard=own is None)
    answers = _answers(session, own) if own.turn_id and own.conversation_id != conversation.pk else []
    return _Opening([_Row(event.pk, own.pk, own.tier), *answers], event.pk)


def _questions(deployment: Deployment, session: Session, reply_key: str) -> list[_Row]:
    """Find the messages that one of the Agent's replies answered, unless the Session's history has them."""
    turns = Alias.objects.filter(deployment=deployment, key=reply_key).exclude(turn__session=session)
    asked = Message.objects.filter(
        turn__in=turns.values("turn"), exposure=Exposure.CONTEXT, event__wiped_at=None
    )
    newest = asked.order_by("-id").values_list("event", "pk", "tier", "event__agent")[:_QUESTIONS_SHOWN]
    return list(map(_Row._make, newest))[::-1]


def _answers(session: Session, question: Message) -> list[_Row]:
    """Find the Agent's reply to a message, unless the Session's history has it."""
    receipts = Alias.objects.filter(turn=question.turn_id).exclude(turn__session=session)
    parts = ChannelPlacement.objects.filter(
        channel=question.channel_id,
        key__in=receipts.values("key"),
        reply_in__isnull=False,
        event__wiped_at=None,
    )
    found = parts.order_by("event").values_list("event", "event__agent")
    return [_Row(event_id, agent_id=agent_id) for event_id, agent_id in found]


def _select(
    rows: list[_Row], rule: ContextRule, deployment: Deployment, configuration: Configuration
) -> tuple[list[_Row], Counter[tuple[str, str]]]:
    omitted: Counter[tuple[str, str]] = Counter()
    visible = []
    for row in rows:
        if label := _hidden_as(row, rule, deployment, configuration):
            omitted[label] += 1
        else:
            visible.append(row)
    older = max(len(visible) - int(rule.thread or 0), 0)
    omitted["earlier message", "earlier messages"] = min(older, _COUNT_CAP)
    return visible[older:], +omitted


def _hidden_as(
    row: _Row, rule: ContextRule, deployment: Deployment, configuration: Configuration
) -> tuple[str, str] | None:
    """Return the header's singular and plural label for a row that the rule hides, or None if it is shown."""
    if row.agent_id:
        if rule.peers or row.agent_id == deployment.agent_id:
            return None
        name = configuration.agent_names.get(row.agent_id, "a teammate")
        return f"reply from {name}", f"replies from {name}"
    if row.tier == "stranger" and rule.from_ != "all":
        return "message from a non-member", "messages from non-members"
    return None


def _header(shown: int, omitted: Counter[tuple[str, str]], *, in_thread: bool) -> str:
    if not shown and not omitted:
        return ""
    parts = [f"{shown} message{'' if shown == 1 else 's'}"]
    parts += [f"{count} {one if count == 1 else many} not shown" for (one, many), count in omitted.items()]
    return f"[{'Thread' if in_thread else 'Chat'} so far — {'; '.join(parts)}]"
