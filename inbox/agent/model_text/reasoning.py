"""Removing the reasoning that a model writes into its text, and its chat template's tokens."""

import re

from inbox.agent.model_text import prose


def _tags(names: str) -> tuple[str, str]:
    name = rf"(?:\w{{1,12}}:)?(?:{names})"
    return rf"<{name}(?: \w{{1,20}}=[^<>\n]{{1,60}})?>", rf"</{name}\s?>"


_HARMONY_ROLE = r"(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?"
_HARMONY_FINAL = rf"{_HARMONY_ROLE}<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>"
# What opens and what closes reasoning. A server normally removes it, if it has a parser for the model.
_WRAPPINGS = (
    _tags("think|thinking|thoughts?"),  # DeepSeek, Qwen, GLM, MiniMax, Seed, EXAONE
    _tags("reasoning(?:_content)?"),
    _tags("reflection|scratchpad|(?:inner|internal)_monologue|(?:thought|thinking)_process|chain_of_thought"),
    (r"<\|(?:think|thinking|thought)\|>", r"<(?:\|/|/\|)(?:think|thinking|thought)\|>"),
    (r'<details type="reasoning"[^<>\n]{0,50}>', r"</details>"),  # Open WebUI
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (rf"{_HARMONY_ROLE}<\|channel\|>analysis", _HARMONY_FINAL),  # gpt-oss
    (r"\[(?:THINK|THINKING|THOUGHT)\]", r"\[/(?:THINK|THINKING|THOUGHT)\]"),  # Magistral
    (r"◁think▷", r"◁/think▷"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
)
_PAIRS = [tuple(re.compile(pattern, re.IGNORECASE) for pattern in pair) for pair in _WRAPPINGS]
_OPENERS, _CLOSERS = ("|".join(patterns) for patterns in zip(*_WRAPPINGS, strict=True))
_NEXT = re.compile(
    rf"{prose.CODE}|(?=[<\[◁])(?:(?P<opener>{_OPENERS})|(?P<closer>{_CLOSERS}|\[BEGIN FINAL RESPONSE\]))",
    re.IGNORECASE,
)
_SPACE = re.compile(r"\s{0,40}")
_NAMED_AS_A_TAG = re.compile(r" (?:is|and|or|tags?|blocks?|tokens?|opens|marks|starts|means|wraps)\b")
_IN_CHINESE_OR_JAPANESE = re.compile(r"[\u3040-\u9fff]{2}")

# Granite, Apriel, and gpt-oss where a server drops its tokens, mark their reasoning with words.
OPENING_WORDS = ("Here is my thought process:", "Here are my reasoning steps:", "analysis")
_OPENED_IN_WORDS = re.compile(rf"(?:{'|'.join(OPENING_WORDS)})(?:(?<=:)|(?=[A-Z]))")
_CLOSED_IN_WORDS = re.compile(r"Here is my response:|\[BEGIN FINAL RESPONSE\]|assistantfinal")

_ANSWER_STARTS = re.compile(
    r"\A(?:(?:<\|(?:START_RESPONSE|START_TEXT|begin_of_solution|assistant)\|>|<\|im_start\|>assistant\n)\s*)+"
)
# GLM's vision models box the result, wherever in the answer it stands.
_BOX = re.compile(rf"({prose.CODE})|<\|begin_of_box\|>(?! [a-z])|(?<! )<\|end_of_box\|>")
_ANSWER_TAG = re.compile(r"\A<(answer|response|final|final_answer|output)>(.*?)(?:</\1>)?\Z", re.DOTALL)
_ANSWER_ENDS = re.compile(
    r"<[|｜](?:end|eo[tm]|im_end|return|user)[\w▁]{0,20}[|｜]>|<end_of_turn>|<turn\|>"  # noqa: RUF001
    r"|(?<![\n*])<eos>|\[END FINAL RESPONSE\]",
    re.IGNORECASE,
)
_ABOUT_STRIKETHROUGH = re.compile(r"<s[ >]| </s>")


def without_reasoning(text: str, *, finished: bool = True) -> str:
    """Return the answer without the reasoning. Reasoning that is never closed runs to the end of the text."""
    text = text.removeprefix("\ufeff").strip()
    answer = _without_wrapped(_without_worded(text, finished), finished).strip()
    had_reasoning = answer != text
    if "_of_box|>" in answer:
        answer = _BOX.sub(r"\1", answer)
    answer = _until_end_token(_ANSWER_STARTS.sub("", answer)).strip()
    # Without reasoning before it, such a tag is more likely the XML that somebody asked for.
    return _ANSWER_TAG.sub(r"\2", answer).strip() if had_reasoning else answer


def _without_worded(text: str, finished: bool) -> str:
    if not _OPENED_IN_WORDS.match(text):
        return text
    if closer := _CLOSED_IN_WORDS.search(text):
        return text[closer.end() :]
    return text if finished else ""


def _without_wrapped(text: str, finished: bool) -> str:
    kept: list[str] = []
    start = position = 0
    quotes_tags = False
    while found := _NEXT.search(text, position):
        position = found.end()
        if found["opener"]:
            if _opens(found, is_first=_SPACE.fullmatch(text, start, found.start()) is not None):
                kept.append(text[start : found.start()])
                start = position = _end_of_reasoning(found, finished)
            else:
                quotes_tags = True
        elif found["closer"] and not quotes_tags and _closes(found):
            # Some chat templates open the reasoning themselves, so the text has only its end.
            is_left_over = start > 0 and position == len(text)
            kept.append(text[start : found.start()] if is_left_over else "")
            start = position
    return "".join([*kept, text[start:]])


def _opens(tag: re.Match[str], *, is_first: bool) -> bool:
    text = tag.string
    if is_first:
        return not _NAMED_AS_A_TAG.match(text, tag.end())
    return prose.starts_sentence(text, tag.start()) and not _is_followed_by_words(tag)


def _is_followed_by_words(tag: re.Match[str]) -> bool:
    # An ellipsis stands for the reasoning in "<think>…</think>".
    return prose.sentence_goes_on(tag.string, tag.end()) or tag.string.startswith(("…", "</"), tag.end())


def _closes(tag: re.Match[str]) -> bool:
    text, start, end = tag.string, tag.start(), tag.end()
    neighbours = text[start - 1 : start] + text[end : end + 1]
    if _IN_CHINESE_OR_JAPANESE.match(neighbours) or _is_in_bold(tag):
        return False
    after_space = text[start - 1 : start] == " "
    signs_of_a_mention = (after_space, prose.follows_word(text, start), prose.sentence_goes_on(text, end))
    return sum(signs_of_a_mention) < 2


def _is_in_bold(tag: re.Match[str]) -> bool:
    return tag.string.endswith(" **", 0, tag.start()) and tag.string.startswith("**", tag.end())


def _end_of_reasoning(opener: re.Match[str], finished: bool) -> int:
    """Return where the reasoning ends.

    That is after the first closing tag that it does not merely mention, or else after the last.
    """
    text = opener.string
    closer = next(closer for opens, closer in _PAIRS if opens.fullmatch(opener[0]))
    end = len(text)
    for tag in closer.finditer(text, opener.end()):
        if not (prose.follows_word(text, tag.start()) and prose.sentence_goes_on(text, tag.end())):
            return tag.end()
        if finished:
            end = tag.end()
    return end


def _until_end_token(text: str) -> str:
    """Cut the text at the token that ends an answer.

    A server that misses it lets the model go on with an imagined chat.
    """
    if text.endswith("</s>") and not _ABOUT_STRIKETHROUGH.search(text):  # Mistral's and Llama 2's
        text = text.removesuffix("</s>")
    if not _ANSWER_ENDS.search(text):
        return text
    for token in _ANSWER_ENDS.finditer(prose.masked(text)):
        if not (text.endswith(" ", 0, token.start()) or prose.sentence_goes_on(text, token.end())):
            return text[: token.start()]
    return text
