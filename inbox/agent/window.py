"""Fitting a Turn into the model's window, without ever leaving out one of its own messages."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from astrabox.seams.agent_runtime import Exchange, TurnFile, TurnMessage, TurnRequest
from inbox.agent import passages, prompt
from inbox.agent.cutting import keep_ends
from inbox.agent.llm import ChatMessage
from inbox.agent.model_text import SILENCE, citing

_FEWEST_CHARS = 200
"""No text is cut to less."""
_CHARS_PER_TOKEN = 3
_OLDER_LEFT_OUT = "[The {count} oldest of those are not shown, because they do not fit]"


def overflow(turn: TurnRequest, tokens: int) -> list[int]:
    """Return the IDs of the Turn's last messages that do not fit whole. The first is always taken.

    A quarter of `tokens` stays free for the context and for the results of tools.
    """
    messages = turn.current.messages
    if len(messages) < 2:
        return []
    # A progress report may stand before the message that started the Turn.
    first = next((index for index, message in enumerate(messages) if message.kind != "report"), 0)
    bare = replace(_with_fewer_passages(turn, tokens), current=Exchange(()))
    room = tokens * 3 // 4 - prompt.current_message(bare).tokens
    for index, message in enumerate(messages):
        room -= prompt.user_message(Exchange((message,)), turn).tokens
        if room < 0 and index > first:
            return [each.id for each in messages[index:]]
    return []


def conversation(
    turn: TurnRequest, steps: Sequence[ChatMessage], tokens: int
) -> tuple[list[ChatMessage], bool]:
    """Build the chat messages: as much recent history as fits, then the Turn's own messages and `steps`, cut
    if they must be. Also returns whether they were.
    """
    own = [prompt.current_message(turn), *steps]
    if is_cut := _size(own) > tokens:
        own = _cut(_with_less_context(_with_fewer_passages(turn, tokens), tokens), steps, tokens)
    tokens -= _size(own)
    history: list[ChatMessage] = []
    for exchange in reversed(turn.history):
        reply = citing.without_links(exchange.reply)
        pair = [prompt.user_message(exchange, turn), ChatMessage("assistant", reply or SILENCE)]
        tokens -= _size(pair)
        if tokens < 0:
            break
        history[:0] = pair
    if history and turn.searches:
        history[-2] = history[-2]._replace(cache_up_to=True)
    return [*history, *own], is_cut


def _size(messages: Sequence[ChatMessage]) -> int:
    return sum(message.tokens for message in messages)


def _with_fewer_passages(turn: TurnRequest, tokens: int) -> TurnRequest:
    return replace(turn, searches=passages.within(turn.searches, tokens // 3)) if turn.searches else turn


def _with_less_context(turn: TurnRequest, tokens: int) -> TurnRequest:
    """Fit the context into what the messages leave, or a quarter of `tokens`.

    Its long lines are cut first, and then its oldest are dropped.
    """
    whole = turn.current

    def keeping(count: int, chars: int) -> TurnRequest:
        dropped = len(whole.context) - count
        header = whole.context_header + (f"\n{_OLDER_LEFT_OUT.format(count=dropped)}" if dropped else "")
        context = tuple(_shortened(message, chars) for message in whole.context[dropped:])
        return replace(turn, current=replace(whole, context=context, context_header=header))

    def fits(count: int, chars: int) -> bool:
        return prompt.current_message(keeping(count, chars)).tokens <= room

    if not whole.context:
        return turn
    room = max(tokens, prompt.current_message(keeping(0, 0)).tokens + tokens // 4)
    chars = _largest(_FEWEST_CHARS, tokens * _CHARS_PER_TOKEN, lambda each: fits(len(whole.context), each))
    return keeping(_largest(0, len(whole.context), lambda each: fits(each, chars)), chars)


def _cut(turn: TurnRequest, steps: Sequence[ChatMessage], tokens: int) -> list[ChatMessage]:
    """Cut the longest texts, each by itself, so that a short message between two long ones stays whole."""

    def keeping(chars: int) -> list[ChatMessage]:
        messages = tuple(_shortened(message, chars) for message in turn.current.messages)
        current = prompt.current_message(replace(turn, current=replace(turn.current, messages=messages)))
        return [current, *(step._replace(text=keep_ends(step.text, chars)) for step in steps)]

    chars = _largest(_FEWEST_CHARS, tokens * _CHARS_PER_TOKEN, lambda each: _size(keeping(each)) <= tokens)
    return keeping(chars)


def _largest(least: int, most: int, fits: Callable[[int], bool]) -> int:
    """Return the largest number up to `most` that fits, or `least` if none does."""
    return least + bisect_left(range(least + 1, most + 1), True, key=lambda number: not fits(number))


def _shortened(message: TurnMessage, chars: int) -> TurnMessage:
    def files(whole: Sequence[TurnFile]) -> tuple[TurnFile, ...]:
        return tuple(replace(file, text=file.text and keep_ends(file.text, chars)) for file in whole)

    quotes = tuple(
        replace(quote, text=keep_ends(quote.text, chars), files=files(quote.files))
        for quote in message.quotes
    )
    return replace(message, text=keep_ends(message.text, chars), files=files(message.files), quotes=quotes)
