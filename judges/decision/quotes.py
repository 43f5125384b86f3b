"""What a message's `reference` says about it: where it belongs, and whether it replies to the Agent."""

import dataclasses

from deployments.models import Deployment
from inbox.messages.chats import Referent, resolve
from inbox.messages.facts import Facts
from inbox.models import Channel, Conversation


def with_quote(facts: Facts, quoted: Referent) -> Facts:
    if quoted.receipt is None:
        return facts
    return dataclasses.replace(facts, reply_to_agent=True, question_id=quoted.receipt.question_id)


def followed_conversation(
    deployment: Deployment, facts: Facts, participant: str, quoted: Referent
) -> Conversation | None:
    """Return the quoted message's Conversation, unless it is in another room or another person's DM."""
    if not facts.follows_reference:
        return None
    conversation = _of_channel_post(deployment, facts) if quoted.is_unknown else quoted.conversation
    if conversation is None:
        return None
    channel = conversation.channel
    if facts.room:
        reachable = not channel.roomless and channel.key == facts.room.id
    elif channel.kind == Channel.Kind.DM:
        reachable = channel.roomless and conversation.messages.filter(participant=participant).exists()
    else:
        reachable = channel.roomless
    return conversation if reachable else None


def _of_channel_post(deployment: Deployment, facts: Facts) -> Conversation | None:
    """Return the Conversation of the channel post that a comment is under.

    The comment may quote one that we never received, such as a teammate's.
    """
    key = facts.thread_root.key if facts.thread_root else None
    root = resolve(deployment, key).message if key else None
    return root.conversation if root and root.facts.automatic_forward else None
