"""Storing the copies of the messages that a message points at, and removing them."""

from collections.abc import Iterable, Sequence

from django.db.models import Q, QuerySet

from astrabox.common.limits import KEY_CHARS
from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelAttachment, ChannelCopy
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.messages.attachments import drop_files, list_files
from inbox.models import Attachment, Message, Quote, SourceEvent

FORWARD_NOTE = "[forwarded message]"
"""Ends the text of a message whose forwards are stored as Quotes."""

Draft = tuple[Quote, Sequence[ChannelAttachment]]
"""An unsaved Quote, and the files to list for it."""


def bare(message: Message, kind: Quote.Kind, state: Quote.State, key: str | None = None) -> Draft:
    """Draft a Quote that holds no text."""
    return Quote(message=message, kind=kind, state=state, key=_key(key)), ()


def copied(message: Message, kind: Quote.Kind, copy: ChannelCopy, tier: str) -> Draft:
    """Draft a Quote from a platform's copy. A blocked author's text is not kept."""
    if tier == "blocked":
        return bare(message, kind, Quote.State.REFUSED, copy.key)
    quote = Quote(
        message=message,
        kind=kind,
        state=Quote.State.COPIED,
        key=_key(copy.key),
        participant=_key(copy.participant),
        sender_name=storable(copy.sender_name or "")[:200],
        is_own=copy.is_own,
        tier=tier,
        text=storable(copy.content),
    )
    return quote, copy.attachments


def _key(value: str | None) -> str:
    return storable(value or "")[:KEY_CHARS]


def save(message: Message, drafts: Sequence[Draft]) -> None:
    assert_team_locked()
    Quote.objects.bulk_create([quote for quote, _ in drafts])
    list_files([(quote, file) for quote, files in drafts for file in files])
    if drafts and message.event and not message.event.has_quotes:
        SourceEvent.objects.filter(pk=message.event.pk).update(has_quotes=True)


def recall(deployment: Deployment, key: str) -> None:
    """Remove the copies of a deleted message, also from teammates who share the chat."""
    assert_team_locked()
    reached = Q(message__deployment=deployment) | Q(message__channel__conversations__deployment=deployment)
    if ids := list(Quote.objects.filter(reached, key=key).values_list("pk", flat=True).distinct()):
        clear(Quote.objects.filter(pk__in=ids))


def clear(quotes: QuerySet[Quote], state: Quote.State = Quote.State.REMOVED) -> None:
    """Remove their text, author and files. The rows stay, so that nothing is fetched again."""
    drop_files(Attachment.objects.filter(quote__in=quotes))
    quotes.update(state=state, text="", participant="", sender_name="", error="")


def forwarded_text(message: Message) -> str:
    """What a message forwards from people who are heard in its chat, written out for a judge."""
    shown = message.quotes.filter(
        kind=Quote.Kind.FORWARD, state=Quote.State.COPIED, tier__in=("member", "owner")
    )
    return "".join(f"\n{as_forward(quote.sender_name, quote.text)}" for quote in shown.order_by("id"))


def as_forward(author: str | None, text: str) -> str:
    return "\n".join([f"[Forwarded from {' '.join((author or 'someone').split())}]", *marked(text)])


def marked(text: str) -> Iterable[str]:
    """Mark each line as quoted, so that none can pass for a command or for somebody else's line."""
    return (f"> {line}" for line in text.splitlines())
