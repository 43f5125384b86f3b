"""The chat frame: what a Deployment's rules say about one chat and one sender."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from astrabox.seams.channel import MemberStatus
from astrabox.seams.chat_policy import ChatRule, Tier
from deployments.access import DEFAULT_CONTEXT, fold
from deployments.models import DEFAULT_ROLE, AccessMode, Deployment

ENGINE_TIER = "engine default"
ENGINE_DEFAULT = ChatRule(members=(), engage="mentions", context=DEFAULT_CONTEXT)


@dataclass(frozen=True)
class Frame:
    """The rules for one chat and sender.

    It is stored with a message, so that a later edit does not change how that is decided.
    """

    rule: ChatRule
    """The data tiers, folded. A `members` list is cut down to the sender's own entry."""
    policy_from: str
    """The tier that set `rule.engage`."""
    allowed: bool = True
    served: bool = True
    open: bool = True
    standing: Literal["owner", "blocked"] | None = None
    chat_policy: str = ""


def data_tiers(deployment: Deployment, chat: str, *, direct: bool) -> list[tuple[str, ChatRule]]:
    own = ChatRule(
        engage=deployment.attention_policy,  # type: ignore[arg-type]
        response_instruction=deployment.response_instruction or None,
        wait_for_people_seconds=deployment.wait_for_people_seconds or None,
        require_sources=deployment.require_sources or None,
        review_unprompted=deployment.review_unprompted or None,
        helpers=tuple(deployment.helpers) or None,
    )
    return [
        (ENGINE_TIER, ENGINE_DEFAULT),
        ("deployment", own),
        *deployment.rules.tiers_for(chat, direct=direct),
    ]


def frame_for(deployment: Deployment, chat: str, participant: str, *, direct: bool) -> Frame:
    rules, is_open = deployment.rules, deployment.access_mode == AccessMode.OPEN
    rule, origins = fold(data_tiers(deployment, chat, direct=direct))
    if rule.members and isinstance(rule.members, tuple):
        rule = dataclasses.replace(rule, members=(participant,) if participant in rule.members else ())
    return Frame(
        rule=rule,
        policy_from=origins["engage"],
        allowed=not deployment.allowed_participants or participant in deployment.allowed_participants,
        served=is_open or direct or (chat in rules.chats and rule.role is not None),
        open=is_open,
        standing="blocked"
        if participant in rules.blocked
        else "owner"
        if participant in rules.owners
        else None,
        chat_policy=deployment.chat_policy,
    )


def role_of(rule: ChatRule) -> str:
    return rule.role or DEFAULT_ROLE


def needs_member_status(frame: Frame, rule: ChatRule) -> bool:
    return rule.members == "admins" and not frame.open and frame.standing is None


def tier_of(frame: Frame, rule: ChatRule, participant: str, status: MemberStatus | None = None) -> Tier:
    if frame.standing:
        return frame.standing
    if frame.open or rule.members == "everyone":
        return "member"
    listed = (
        status in ("creator", "admin") if rule.members == "admins" else participant in (rule.members or ())
    )
    return "member" if listed else "stranger"


def may_join(deployment: Deployment, room_id: str, inviter: str, direct: bool) -> bool:
    """Whether to accept an invitation. An owner's is accepted even where no rule serves the room yet."""
    frame = frame_for(deployment, room_id, inviter, direct=direct)
    if not frame.allowed or frame.standing:
        return frame.allowed and frame.standing == "owner"
    return frame.served and (not direct or tier_of(frame, frame.rule, inviter) == "member")
