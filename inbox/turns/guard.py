"""Whether a Turn may run, and at whose request it runs.

A message is decided by the rules that stood when it arrived. Its Turn may run much later, so
`may_run` checks that nothing it relied on has been taken away since.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings

from astrabox.common import values
from astrabox.seams.channel import MemberStatus
from astrabox.seams.chat_policy import ChatRule, Tier
from astrabox.work.leases import LeaseLost
from deployments.access import fold
from deployments.cache import Configuration
from deployments.first_start import LINKS_RESOLVER
from deployments.frame import Frame, frame_for, role_of, tier_of
from deployments.models import Deployment, ExecutionMode
from inbox.messages.reasons import Outcome, Reason
from inbox.models import Channel, Exposure, Message, Session, Turn
from inbox.signals import checking_chat
from inbox.turns import queries

_KEY_WITH_ACCOUNT = re.compile(r".*/\d+")


@dataclass(frozen=True)
class Verdict:
    """True if the work may run. Otherwise `reason` says why not."""

    reason: Reason | None = None
    detail: str = ""
    role: str | None = None
    """The role that serves the chat now. None when the work's own role still stands."""

    def __bool__(self) -> bool:
        return self.reason is None

    @property
    def sentence(self) -> str:
        return self.reason.sentence(self.detail) if self.reason else ""

    @property
    def needs_repair(self) -> bool:
        """Whether only the account is missing. The chat is then still served, and is owed an answer."""
        return self.reason == Reason.ACCOUNT_UNLINKED

    def write_on(self, message: Message) -> None:
        """End a refused message as deciding would have. One that is no longer heard leaves the context."""
        assert self.reason is not None
        kept = self.reason in (Reason.AGENT_ARCHIVED, Reason.STRANGER)
        changes = Message.ending(Outcome.CONTEXT if kept else Outcome.REFUSED, self.reason, self.detail)
        if self.reason != Reason.AGENT_ARCHIVED:
            changes["exposure"] = Exposure.NONE
        message.write(**changes)


def may_run(deployment: Deployment, session: Session, messages: Sequence[Message] = ()) -> Verdict:
    """Check the Agent, the chat, each message's sender and the account against today's configuration.

    It is asked at each start, retry and resumption, before each tool call, and before a late reply is
    kept. Without `messages` it checks work that no inbound started, such as a wake or an Assignment.
    """
    if deployment.agent.archived:
        return Verdict(Reason.AGENT_ARCHIVED)
    for _, closed in checking_chat.send(Session, deployment=deployment, session=session):
        if closed:
            return Verdict(Reason.CHAT_NOT_SERVED, closed)
    if messages:
        verdicts = [_for_message(deployment, message) for message in messages]
    else:
        verdicts = [_for_session(deployment, session)]
    for verdict in verdicts:
        if not verdict:
            return verdict
    if problem := _account_problem(deployment, session, messages):
        return Verdict(Reason.ACCOUNT_UNLINKED, problem)
    return verdicts[-1]


def may_go_on(configuration: Configuration, turn: Turn) -> Verdict:
    """Ask `may_run` about a running Turn, with its account read afresh."""
    deployment = configuration.deployment(turn.session.deployment_id)
    session = queries.session_with_account(turn.session_id).first()
    if deployment is None or session is None:
        raise LeaseLost
    return may_run(deployment, session, messages_of(turn))


def adopt_role(turn: Turn, verdict: Verdict) -> None:
    """Give the Turn the chat's present role, without the feature contexts that the old one admitted."""
    if verdict.role and verdict.role != turn.terms.role and not turn.terms.own_role:
        turn.write(terms_data={**turn.terms_data, "role": verdict.role}, contexts={})


def messages_of(turn: Turn) -> list[Message]:
    """The messages that started the Turn, earliest first. Those that it only read are left out."""
    if turn.message is None:
        return []
    taken = turn.inputs["messages"]
    return list(turn.messages.filter(event__in=taken).order_by("pk")) if len(taken) > 1 else [turn.message]


def requesters(turn: Turn) -> list[str]:
    """The senders who asked for the Turn, earliest first. A digest's lines ask for nothing."""
    return list(dict.fromkeys(each.participant for each in messages_of(turn) if not each.terms.unprompted))


def sole_requester(turn: Turn) -> str | None:
    """The one sender who asked for the Turn. With several, a tool call cannot be traced to one."""
    senders = requesters(turn)
    return (senders[0] or None) if len(senders) == 1 else None


@dataclass(frozen=True)
class _Answers:
    """What the code policy and the platform said about a message. The guard does not ask them again."""

    chat_rule: ChatRule | None = None
    chat_refused: bool = False
    member_status: MemberStatus | None = None
    tier: Tier | None = None
    serves_chat: bool = False
    """The policy served the chat, under a role that is no longer on record."""


def _answers(deployment: Deployment, message: Message | None) -> _Answers:
    """Read the message's stored findings. Those of a policy that has since been replaced do not count."""
    if message is None or message.frame is None:
        return _Answers()
    then, found = values.load(Frame, message.frame), values.load(_Answers, message.findings or {})
    if then.chat_policy != deployment.chat_policy:
        return _Answers(member_status=found.member_status)
    if message.findings is not None:
        return found
    # Pruning removes findings. Whatever the rules alone would have refused, code or the platform allowed.
    raised = tier_of(then, then.rule, message.participant) in ("stranger", "blocked")
    return _Answers(serves_chat=not then.served, tier="member" if raised else None)


def _for_message(deployment: Deployment, message: Message) -> Verdict:
    if message.revision >= deployment.revision:
        return Verdict()
    facts, answers = message.facts, _answers(deployment, message)
    chat = message.channel.key if message.channel else facts.chat  # The room may have moved.
    frame = frame_for(deployment, chat, message.participant, direct=facts.direct)
    return _for_sender(frame, message.participant, answers)


def _for_session(deployment: Deployment, session: Session) -> Verdict:
    """Check the Session's chat and, in a DM, the person whom the Agent last answered there."""
    channel = session.channel
    if channel is None:
        return Verdict()
    last = _last_answered(deployment, session, channel)
    direct = last.facts.direct if last else channel.kind == Channel.Kind.DM
    frame = frame_for(deployment, channel.key, last.participant if last else "", direct=direct)
    if last and direct and not (verdict := _for_sender(frame, last.participant, _answers(deployment, last))):
        return verdict
    if deployment.chat_policy:
        consulted = deployment.messages.filter(channel=channel, findings__isnull=False)
        last = consulted.order_by("-id").first() or last
    return _for_chat(frame, _answers(deployment, last))


def _last_answered(deployment: Deployment, session: Session, channel: Channel) -> Message | None:
    """Find the last message that the Session answered.

    A schedule's or a hook's Session answers nobody, so in a DM it goes by the chat's other Sessions.
    """
    owner = session.assignment.parent if session.is_assignment else session
    if not owner.posts_unasked:
        return Message.objects.filter(turn__session=owner).order_by("-id").first()
    answered = deployment.messages.filter(channel=channel, turn__isnull=False)
    return answered.order_by("-id").first() if channel.kind == Channel.Kind.DM else None


def _for_chat(frame: Frame, answers: _Answers) -> Verdict:
    by_policy = answers.serves_chat or (answers.chat_rule and answers.chat_rule.role is not None)
    if answers.chat_refused or not (frame.served or by_policy):
        return Verdict(Reason.CHAT_NOT_SERVED)
    return Verdict(role=None if answers.serves_chat else role_of(_rule(frame, answers)))


def _for_sender(frame: Frame, participant: str, answers: _Answers) -> Verdict:
    """Check the allowed senders, the chat and the sender's tier, in the order of deciding."""
    if not frame.allowed:
        return Verdict(Reason.SENDER_NOT_ALLOWED)
    if not (served := _for_chat(frame, answers)):
        return served
    match answers.tier or tier_of(frame, _rule(frame, answers), participant, answers.member_status):
        case "blocked":
            return Verdict(Reason.SENDER_BLOCKED)
        case "stranger":
            return Verdict(Reason.STRANGER)
    return served


def _rule(frame: Frame, answers: _Answers) -> ChatRule:
    return fold([("data", frame.rule), ("chat()", answers.chat_rule)])[0] if answers.chat_rule else frame.rule


def _account_problem(deployment: Deployment, session: Session, messages: Sequence[Message]) -> str:
    """Say why nothing may run as the Session's account. Empty if it may, or if it never had one."""
    account = session.account
    if account is None:
        # Deleting a user empties `account`, but the Session's key still ends in the user's ID.
        key = session.assignment.parent.key if session.is_assignment else session.key
        return "The account was deleted, so nothing runs as it." if _KEY_WITH_ACCOUNT.fullmatch(key) else ""
    if not account.is_active:
        return f"The account {account} is disabled, so nothing runs as it."
    if deployment.execution_mode != ExecutionMode.LINKED:
        chosen = deployment.execution_account_id or deployment.agent.owner_id
        return "" if account.pk == chosen else f"The Deployment no longer runs as {account}."
    if settings.CHANNEL_ACCOUNT_RESOLVER != LINKS_RESOLVER:
        return ""
    linked = set(deployment.account_links.filter(user=account).values_list("participant", flat=True))
    still_linked = linked and linked.issuperset(message.participant for message in messages)
    return "" if still_linked else f"The sender is no longer linked to {account}."
