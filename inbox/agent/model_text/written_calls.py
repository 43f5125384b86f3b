"""Finding a tool call that a model wrote as text, because its server did not recognise it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from inbox.agent.model_text import prose

_WORDED_LABELS = ("Tool call:", "Tool Call:", "Function call:", "Calling tool:", "✿FUNCTION✿:")
LABELS = (*_WORDED_LABELS, ">>>")
"""What a model may write before the name of a tool."""

_MARKUP = re.compile(
    # Hermes, Qwen, GLM, Granite, Gemma, Kimi, DeepSeek, MiniMax, Seed, Phi, LFM, Nemotron
    r"<[|｜]?(?:\w{1,12}:)?(?:start_)?(?:tool|function)[_▁]?(?:calls?|use|code)[\w▁]{0,20}[|｜]?(?:>| name=)"  # noqa: RUF001
    r"|<[|｜]DSML[|｜]|<(?:\w{1,12}:)?invoke name=|<(?:function|parameter)=\w"  # noqa: RUF001
    r"|<\|(?:python_tag|python_start|START_ACTION|action_start)\|>"  # Llama, Command, InternLM
    r"|\[TOOL_(?:CALLS?|REQUEST)\]|\bfunctools(?=\[\{)"  # Mistral, LM Studio, Phi
    r"|(?:<\|start\|>assistant ?)?(?:(?:<\|channel\|>)?commentary )?to=functions\.\w"  # gpt-oss
    r"|(?:<\|start\|>assistant)?<\|channel\|>commentary",
    re.IGNORECASE,
)
_BODY = re.compile(r"\s*+(?:[{\[]|<[^/])|[\w.:]")
_JSON_STARTS = re.compile(r"(?:\[\s*+)?\{\s*+[\"']")
_LABELLED_SO_FAR = re.compile(r"^Tool:(?: ?[\w-]++(?:\n\w{1,4})?)?\Z", re.MULTILINE)
_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args|input|action_input|tool_input)["']\s*:""")
_NAME_KEY = "name|(?:tool|function)(?:_name)?|action|recipient_name"
_NAME = rf"""["'](?:{_NAME_KEY})["']\s*:\s*["'](?:functions\.)?"""
_ANY_CALL = re.compile(rf"""\[?\s*\{{\s*{_NAME}[\w.-]+["'],\s*["']arguments["']\s*:""")
_LAST_BLOCK = re.compile(r"^```(?P<language>\w*+)\s*+(?P<code>(?:[^`]|`(?!``))*+)(?:```)?\Z", re.MULTILINE)

_FIRST_BLOCK = re.compile(r"```(?P<language>tool_code|tool_call)\s*+(?P<code>[^`]*+)")


def first_call(text: str, tools: Sequence[str]) -> int | None:
    """Where the first call starts. One that the answer quotes, in code or in a sentence, is not a call."""
    outside_code = prose.masked(text)
    starts = [_in_markup(outside_code)]
    if tools:
        starts += [_by_name(outside_code, tuple(tools)), _in_outer_block(text, tuple(tools))]
    return min((start for start in starts if start is not None), default=None)


def possible_call(text: str) -> int | None:
    """Where something starts that may yet turn out to be a call, in a text that is still being written."""
    if found := _JSON_STARTS.search(prose.masked(text)) or _LABELLED_SO_FAR.search(text):
        return found.start()
    block = _LAST_BLOCK.search(text)
    undecided = block and (len(block["code"]) < 80 or block["code"].startswith(("{", "[")))
    return block.start() if block and undecided else None


def _in_markup(text: str) -> int | None:
    for tag in _MARKUP.finditer(text):
        has_body = _BODY.match(text, tag.end()) and not prose.sentence_goes_on(text, tag.end())
        in_a_sentence = prose.follows_word(text, tag.start()) or prose.sentence_goes_on(text, tag.end())
        if has_body or not in_a_sentence:
            return tag.start()
    return None


def _by_name(text: str, tools: tuple[str, ...], *, in_block: bool = False) -> int | None:
    in_json, as_code = _patterns(tools, in_block)
    if _ANY_CALL.match(text):
        return 0
    starts = [
        found.start()
        for found in as_code.finditer(text)
        if prose.starts_sentence(text, found.start()) or text[found.start() - 1] == "\n"
    ]
    json = _JSON_STARTS.search(text)
    if json and in_json.search(text, json.start()) and (json.start() == 0 or _ARGUMENTS.search(text)):
        starts.append(json.start())
    return min(starts, default=None)


def _in_outer_block(text: str, tools: tuple[str, ...]) -> int | None:
    """Find a call in a code block that ends the text, or that starts it and is marked as a call.

    Any other block is an example.
    """
    block = _FIRST_BLOCK.match(text) or _LAST_BLOCK.search(text)
    if block is None:
        return None
    is_call = block["language"] in ("tool_code", "tool_call") or (
        any(tool in block["code"] for tool in tools)
        and 0 in (_by_name(block["code"], tools, in_block=True), _in_markup(block["code"]))
    )
    return block.start() if is_call else None


@lru_cache(maxsize=64)
def _patterns(tools: tuple[str, ...], in_block: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile two patterns for a call to one of these tools: as JSON, and as Python, XML or a ReAct step."""
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    as_code = (
        rf"(?:\[|print\(|call:)?(?:functions\.|default_api\.)?{name}"
        r"(?:\( ?(?:\n|\w+ ?=|[{\"']|\)(?! \w))|\s?\{|\[ARGS\])"
        rf"|<{name}(?:>\s*+[<{{]| ?/>| \w+=)"
        rf"|(?:<use_\w+>\s*+(?:<server_name>[^<]*+</server_name>\s*+)?)?<(?:tool|function)(?:_name)?"
        rf"(?:>| name=[\"']){name}[<\"']"
        rf"|\**Action:\** ?{name} ?\n|Tool: ?{name} ?\n(?:Arg|Input|Param)"
        rf"|\[Call(?:ing|ed) {name}(?:\(| with )"
        rf"|\[?(?:{'|'.join(_WORDED_LABELS)}) ?{name}(?:\(| ?[{{\n])|>>> ?{name}\s?\{{"
    )
    if not in_block:  # There, these are more likely settings or markup with a key of the same name.
        as_code += rf"|{name}: ?\{{[\"']|<{name}>[^<]{{0,500}}+</{name}>|\{{\s*+[\"']{name}[\"']\s*:\s*\{{"
    return re.compile(rf"""{_NAME}{name}["']"""), re.compile(as_code)
