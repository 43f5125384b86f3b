"""Reads a message's text and files into the form that the Agent sees."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from astrabox.common.slack_markup import readable
from astrabox.seams.channel import ChannelAttachment, media_kind_of
from channels_app.adapters.slack.payloads import Attachment, Element, File, Message

_NAMED = re.compile(r"<[@#](\w+)[|>]")
_WORD = re.compile(r"[^\W_]+")
_PARAGRAPHS = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
_RAW = ("text", "raw_text", "link", "markdown")


def text_of(message: Message, names: Mapping[str, str]) -> str:
    """Write out all that a message shows, apart from the messages that it shares."""
    lines = [*_text_and_blocks(message.text, message.blocks), *_cards(message.attachments)]
    return _written(lines, message.files, names)


def text_of_share(share: Attachment, names: Mapping[str, str]) -> str:
    blocks = [*share.blocks, *(block for shared in share.message_blocks for block in shared.message.blocks)]
    lines = [share.pretext, share.title, *_text_and_blocks(share.text, blocks), *_fields(share)]
    place = f"Posted in #{share.channel_name}" if share.channel_name else share.footer
    return _written([*lines, *_cards(share.attachments), place], share.files, names)


def _written(lines: Iterable[str], files: Sequence[File], names: Mapping[str, str]) -> str:
    notes = (f"[{file.kind}: {file.title}]" for file in files_of(files))
    return "\n".join(filter(None, [*(readable(line, names) for line in lines), *notes]))


def files_of(files: Sequence[File]) -> tuple[ChannelAttachment, ...]:
    return tuple(
        ChannelAttachment.of(file.hosted_url or file.id, file.name or file.id, media_kind_of(file.mimetype))
        for file in files
    )


def _text_and_blocks(text: str, blocks: Sequence[Element]) -> list[str]:
    """Give a message's text and the lines of its blocks, without either if it only repeats the other."""
    lines = [line for block in blocks for line in _block_lines(block) if line]
    if not lines:
        return [text]
    in_text, in_blocks = set(_WORD.findall(text)), set(_WORD.findall("\n".join(lines)))
    return [text] if text and in_blocks <= in_text else lines if in_text <= in_blocks else [text, *lines]


def _cards(attachments: Sequence[Attachment]) -> Iterator[str]:
    # One with a `from_url` is a link's preview, which the sender did not write.
    for card in (each for each in attachments if not (each.from_url or each.shows_message)):
        title = _link(card.title, card.title_link)
        texts = [card.pretext, card.author_name, title, card.text, *_fields(card), card.footer]
        blocks = [line for block in (*card.blocks, *card.actions) for line in _block_lines(block)]
        shown = texts if any(texts) or any(blocks) else [card.fallback]
        yield from (f"> {line}" for text in shown for line in text.splitlines())
        yield from blocks


def _fields(card: Attachment) -> list[str]:
    return [": ".join(filter(None, [_words(field.title), str(field.value)])) for field in card.fields]


def _block_lines(block: Element) -> Iterator[str]:
    if block.type == "button":
        yield f"[button: {_link(_words(block.text), block.url)}]"
    elif block.type == "image":
        yield f"[image: {_words(block.title) or block.alt_text}]"
    elif block.type in _PARAGRAPHS or block.type in _RAW:
        yield _words(block)
    else:
        yield from map(_words, (block.title, block.text, block.description))
        for child in filter(None, [*block.fields, *block.elements, block.accessory]):
            yield from _block_lines(child)
        yield from (" | ".join(map(_words, row)) for row in block.rows)


def _words(element: str | Element) -> str:
    """Write an element on one line, in the markup of a message's text."""
    if isinstance(element, str):
        return element
    marked = {
        "user": f"<@{element.user_id}>",
        "channel": f"<#{element.channel_id}>",
        "broadcast": f"<!{element.range}>",
        "emoji": f":{element.name}:",
    }
    # In these elements Slack does not escape `<`, `>` and `&`, as it does everywhere else.
    text = html.escape(_words(element.text), quote=False) if element.type in _RAW else _words(element.text)
    own = marked.get(element.type) or _link(text, element.url) or element.url or str(element.value)
    return own or "".join(map(_words, element.elements))


def _link(label: str, url: str) -> str:
    return f"[{label}]({url})" if label and url else label


def named_ids(text: str) -> list[str]:
    """The users and channels that `text` mentions."""
    return _NAMED.findall(text)
