"""Checking a Deployment's sender and chat IDs, where its adapter says how they are written."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from astrabox.seams.channel import ChannelIdFormat
from deployments.actions.records import Draft, refuse
from deployments.models import Deployment

_FIELDS = ("allowed_participants", "helpers")
_ACCESS_KEYS = ("owners", "blocked")
_RULE_KEYS = ("members", "helpers")


@dataclass(frozen=True)
class _SenderList:
    """A list of sender IDs, and where it is kept."""

    path: str
    holder: dict[str, Any]
    key: str

    @property
    def ids(self) -> list[str]:
        return list(self.holder[self.key])


def settle(draft: Draft[Deployment]) -> None:
    """Complete or refuse each new ID. Those that are stored already stay, so that they block no edit."""
    row, stored = draft.row, draft.original
    if not (row.provider_installed and draft.touches("access", *_FIELDS)):
        return
    descriptor = row.provider.describe()
    row.access = copy.deepcopy(row.access)
    kept = {sender for senders in _sender_lists(stored) for sender in senders.ids}
    for senders in _sender_lists(row):
        senders.holder[senders.key] = [
            sender if sender in kept else _cleaned(descriptor.participant_ids, senders.path, sender)
            for sender in senders.ids
        ]
    for chat in [chat for chat in _chats(row) if chat not in _chats(stored)]:
        _rename_chat(_chats(row), chat, _cleaned(descriptor.chat_ids, f"access.chats.{chat}", chat))


def cleaned_participant(deployment: Deployment, participant: str) -> str:
    """Return one sender ID as it is stored, or refuse it."""
    written = deployment.provider.describe().participant_ids if deployment.provider_installed else None
    return _cleaned(written, "participant", participant)


def completed(deployment: Deployment, sender: str, chat: str) -> tuple[str, str]:
    """Return a sender's and a chat's IDs as a save would complete them, or else as they were given."""
    if not deployment.provider_installed:
        return sender, chat
    descriptor = deployment.provider.describe()
    return _completed(descriptor.participant_ids, sender), _completed(descriptor.chat_ids, chat)


def ids_that_match_nobody(deployment: Deployment) -> list[str]:
    """List the stored IDs that the platform never sends."""
    if not deployment.provider_installed:
        return []
    descriptor = deployment.provider.describe()
    given = [(descriptor.participant_ids, each) for ids in _sender_lists(deployment) for each in ids.ids]
    given += [(descriptor.chat_ids, chat) for chat in _chats(deployment)]
    return sorted({each for written, each in given if written and not written.fits(each)})


def _cleaned(written: ChannelIdFormat | None, path: str, given: str) -> str:
    try:
        return written.clean(given) if written else given
    except ValueError as error:
        raise refuse(path, str(error)) from None


def _completed(written: ChannelIdFormat | None, given: str) -> str:
    try:
        return written.clean(given) if written else given
    except ValueError:
        return given


def _rename_chat(chats: dict[str, Any], given: str, cleaned: str) -> None:
    if cleaned == given:
        return
    if cleaned in chats:
        raise refuse(f"access.chats.{given}", f"This is {cleaned}, which has a rule already. Edit that one.")
    chats[cleaned] = chats.pop(given)


def _chats(deployment: Deployment) -> dict[str, Any]:
    chats: dict[str, Any] = deployment.access.get("chats", {})
    return chats


def _sender_lists(deployment: Deployment) -> Iterator[_SenderList]:
    access = deployment.access
    rules = {tier: access.get(tier) or {} for tier in ("default", "dm")}
    rules |= {f"chats.{chat}": rule for chat, rule in _chats(deployment).items()}
    places = [("", vars(deployment), _FIELDS), ("access.", access, _ACCESS_KEYS)]
    places += [(f"access.{tier}.", rule, _RULE_KEYS) for tier, rule in rules.items()]
    for prefix, holder, keys in places:
        yield from (
            _SenderList(prefix + key, holder, key) for key in keys if isinstance(holder.get(key), list)
        )
