"""Counting the thumbs that people put on replies."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from astrabox.seams.channel import ChannelReaction
from deployments.frame import frame_for
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages import chats
from inbox.models import Alias, Channel, Vote

_UP = ("👍", "+1", "thumbsup", "thumbs_up", "thumbup", "thumbsup_all")
_DOWN = ("👎", "-1", "thumbsdown", "thumbs_down", "thumbdown")
_THUMBS = dict.fromkeys(_UP, True) | dict.fromkeys(_DOWN, False)
# Skin tones as Unicode, Slack and Discord write them, variation selectors, and a short code's colons.
_VARIATION = re.compile("[\U0001f3fb-\U0001f3ff\ufe0e\ufe0f:]|skin-tone-[1-6]|_tone[1-5]")
_EMOJI_CHARS = 64


class Tally(NamedTuple):
    up: int
    down: int


def tally(votes: Iterable[Vote]) -> Tally:
    """Count the people for and against, once for each reply."""
    ways = list({(vote.turn_id, vote.participant): vote.up for vote in votes}.values())
    return Tally(ways.count(True), ways.count(False))


def react(deployment: Deployment, participant: str, reaction: ChannelReaction) -> str:
    """Count a reaction, or take it back. Returns why it is no vote, or nothing if it is one."""
    assert_team_locked(deployment.agent)
    emoji = reaction.emoji.strip().lower()
    up = _THUMBS.get(_VARIATION.sub("", emoji)) if len(emoji) <= _EMOJI_CHARS else None
    if up is None:
        return "Only a thumb up or down is a vote."
    receipt = chats.resolve(deployment, reaction.to).receipt
    if receipt is None or receipt.turn_id is None:
        return "The reaction is not to one of the Agent's replies."
    theirs = Vote.objects.filter(turn=receipt.turn_id, participant=participant)
    if reaction.removed:
        theirs.filter(receipt=receipt.key, emoji=emoji).delete()
        return ""
    if not _may_vote(deployment, participant, receipt):
        return "Its sender is unnamed, blocked or not allowed, or its chat is not served."
    theirs.exclude(up=up).delete()
    Vote.objects.update_or_create(
        turn_id=receipt.turn_id,
        participant=participant,
        receipt=receipt.key,
        emoji=emoji,
        defaults={"up": up, "key": reaction.key},
    )
    return ""


def take_back(deployment: Deployment, key: str) -> bool:
    """Remove the vote whose reaction has this platform ID. Returns whether there was one."""
    assert_team_locked(deployment.agent)
    return bool(Vote.objects.filter(key=key, turn__session__deployment=deployment).delete()[0])


def _may_vote(deployment: Deployment, participant: str, receipt: Alias) -> bool:
    if not (participant and receipt.conversation):
        return False
    channel = receipt.conversation.channel
    frame = frame_for(deployment, channel.key, participant, direct=channel.kind == Channel.Kind.DM)
    # A chat policy may serve a chat that no rule does, and is not asked about reactions.
    return frame.allowed and frame.standing != "blocked" and (frame.served or bool(frame.chat_policy))
