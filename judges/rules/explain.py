"""A dry run of one message, through the code that decides live traffic. It stores only its cost."""

import dataclasses
import re
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.utils import timezone

from astrabox.common.redaction import describe_error
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelInbound, ChannelRoom, ChannelTyped
from astrabox.seams.channel.checks import implements
from deployments import cache
from deployments.actions import subjects
from deployments.bindings import trusted_binding
from deployments.frame import frame_for
from deployments.models import Deployment
from inbox.messages.facts import Facts
from inbox.messages.reasons import Reason
from inbox.turns import usage
from judges.consult.consulting import decide_fully
from judges.decision.case import Case, Need
from judges.decision.lookups import StoredLookups


@dataclass(frozen=True)
class Step:
    step: str
    result: str


_TYPED_MENTION = re.compile(r"(?<!\w)@\w")
_MENTION_IS_MARKED = Step(
    "mention",
    "On this platform a mention is marked apart from the text, so an @ that is only typed is none. "
    "To try one, say that the message mentions the Agent.",
)


@dataclass(frozen=True)
class Explanation:
    engage: bool
    reason_code: Reason
    reason: str
    steps: list[Step]


def explain(
    deployment: Deployment,
    *,
    room: str | None = None,
    topic: str | None = None,
    sender: str | None = None,
    text: str = "",
    direct: bool = False,
    mention: bool = False,
    actor: User | None = None,
) -> Explanation:
    """Say what would happen to a message, and why.

    Without a `room`, it is a DM. A chat policy and the judge are really asked, except that an `actor`
    who may not run messages cannot spend the Agent's monthly budget on the judge.
    """
    participant, room = subjects.completed(deployment, sender or "", room or "")
    chat, direct = room or participant, direct or not room
    known = _last_known_facts(deployment, chat, direct)
    place = known.room or ChannelRoom(chat, "dm" if direct else "group")
    read = _read(deployment, ChannelTyped(text, place, deployment.agent.name, topic or None))
    if read.ignore_reason:
        why = Reason.IGNORED_EVENT.sentence(read.ignore_reason)
        return Explanation(False, Reason.IGNORED_EVENT, why, [Step("adapter", why)])
    mention = mention or bool(read.attention and read.attention.is_mention)
    conversation = deployment.conversations.filter(
        key=read.conversation_key or chat, channel__key=chat, channel__kind="dm" if direct else "group"
    ).last()
    case = Case(
        deployment=deployment,
        participant=participant,
        text=read.content,
        sent_at=timezone.now(),
        facts=dataclasses.replace(known, direct=direct, mention=mention, thread_root=read.thread_root),
        frame=frame_for(deployment, chat, participant, direct=direct),
        revision=deployment.revision,
        lookups=StoredLookups(deployment, chat, conversation),
    )
    explanation = _decided(case, actor)
    if _TYPED_MENTION.search(text) and not (direct or mention or _finds_mentions(deployment)):
        explanation.steps.insert(0, _MENTION_IS_MARKED)
    return explanation


def _finds_mentions(deployment: Deployment) -> bool:
    return deployment.provider_installed and implements(deployment.provider, "read_typed")


def _decided(case: Case, actor: User | None) -> Explanation:
    deployment, used = case.deployment, usage.Usage()
    may_spend = deployment.agent.monthly_budget is None or not actor or actor.has_perm("inbox.run_message")
    try:
        decision, _ = decide_fully(cache.current(), case, used, short_of=() if may_spend else (Need.JUDGE,))
    except Exception as error:
        problem = f"No decision could be made, and live traffic would retry. {describe_error(error)}"
        raise APIError("DECISION_FAILED", problem, 424) from None
    finally:
        usage.record_trial(deployment.agent, used)
    steps = [Step(*step) for step in decision.steps]
    if decision.need:
        steps.append(
            Step("judge", "It was not asked. Only an operator may spend the Agent's monthly budget.")
        )
    if not deployment.enabled:
        steps.insert(
            0, Step("deployment", "The Deployment is disabled. This is what would happen once it is enabled.")
        )
    return Explanation(decision.engages, decision.reason, decision.sentence, steps)


def _read(deployment: Deployment, typed: ChannelTyped) -> ChannelInbound:
    if not deployment.provider_installed:
        return typed.as_inbound()
    return deployment.provider.read_typed(typed=typed, binding=trusted_binding(deployment))


def _last_known_facts(deployment: Deployment, chat: str, direct: bool) -> Facts:
    """Build Facts with the room and the bot as the platform last described them, for a policy to read."""
    channels = deployment.conversations.filter(channel__key=chat, channel__kind="dm" if direct else "group")
    heard = deployment.messages.filter(
        channel__in=channels.values("channel"), facts_data__isnull=False
    ).last()
    if heard is None:
        return Facts(chat, room=None if direct else ChannelRoom(chat))
    return Facts(chat, room=heard.facts.room, bot_id=heard.facts.bot_id)
