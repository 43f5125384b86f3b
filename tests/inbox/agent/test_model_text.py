"""Finding the answer in a model's text. The forms follow chat templates and servers' parsers."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inbox.agent.model_text import Progress, Reader, Reading

ASKED = Reader(["channel_read", "refund"])
UNASKED = Reader(ASKED.tools, may_stay_silent=True)

WRAPPINGS = [
    "<think>%s</think>%s",
    "\n<think>\n%s\n</think>\n\n%s",
    "<think>\n\n</think>\n<think>%s</think>%s",
    "<THINKING>%s</think> %s<|im_end|>\n<|im_start|>user\nSecret",
    "<thought>%s</thought>\n%s<end_of_turn>",
    '<reasoning effort="low">%s</reasoning>%s',
    "<seed:think>%s</seed:think>%s",
    "<think>%s</think>\n<answer>\n%s\n</answer>",
    "<|channel>thought\n%s<channel|>%s<turn|>",
    "<unused94>thought\n%s<unused95>%s",
    "<|channel|>analysis<|message|>%s<|end|><|start|>assistant<|channel|>final<|message|>%s<|return|>",
    "<|start|>assistant<|channel|>analysis<|message|>%s<|end|><|channel|>final<|message|>%s",
    "analysis%sassistantfinal%s",
    "<|thinking|>%s<|/thinking|>%s",
    "[THINK]%s[/THINK]%s",
    "[thinking]%s[/thinking]<|assistant|>%s<|user|>Secret",
    "\ufeff<thinking_process>%s</thinking_process>%s<eos>",
    "<|thought|>%s<|/thought|><|begin_of_box|>%s<|end_of_box|>",
    '<details type="reasoning" done="true">\n<summary>Thought</summary>\n%s\n</details>\n%s',
    "◁think▷%s◁/think▷%s",
    "<|START_THINKING|>%s<|END_THINKING|><|START_RESPONSE|>%s<|END_RESPONSE|>",
    "<|begin_of_thought|>%s<|end_of_thought|>\n<|begin_of_solution|>%s<|end_of_solution|>",
    "<|inner_prefix|>%s<|inner_suffix|>%s",
    "Here is my thought process:\n%s\nHere is my response:\n%s",
    "Here are my reasoning steps:\n%s\n[BEGIN FINAL RESPONSE]\n%s\n[END FINAL RESPONSE]",
]
THOUGHTS = ["Secret.", "Secret: say NO_REPLY?\n```\nopen fence", "Secret about `</think>` and </think> tags."]
MARKERS = [
    *("NO_REPLY", '"NO_REPLY"', "[NO_REPLY]", "**NO_REPLY**.", "`NO_REPLY`", "<NO_REPLY/>", "NO\\_REPLY"),
    *("“NO_REPLY”", "```\nNO_REPLY\n```", '{"action": "NO_REPLY"}', "NO_REPLY - just chatter"),
    *("NO_REPLY\n\nThey are talking about lunch.", "[NO_REPLY] (small talk)", "NO_REPLY because it is lunch"),
    "<answer>\nNO_REPLY\n</answer>",
]
CALLS = [
    '<tool_call>\n{"name": "refund", "arguments": {"order": 7}}\n</tool_call>',
    "<tool_call>refund\n<arg_key>order</arg_key><arg_value>7</arg_value></tool_call>",
    "<function=refund>\n<parameter=order>7</parameter></function>",
    '<function_calls>\n<invoke name="refund"></invoke></function_calls>',
    '<minimax:tool_call><invoke name="refund">',
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="refund">',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>refund<｜tool▁sep｜>{"order": 7}',
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0",
    "<|tool_call>call:refund{order:7}<tool_call|>",
    "<|tool_call_start|>[refund(order=7)]<|tool_call_end|>",
    '<|python_tag|>{"name": "refund", "parameters": {}}',
    '<|channel|>commentary to=functions.refund <|constrain|>json<|message|>{"order": 7}',
    '[TOOL_CALLS]refund[ARGS]{"order": 7}',
    'functools[{"name": "refund", "arguments": {}}]',
    '{"name": "refund", "parameters": {"order": 7}}',
    '[{"arguments": {"why": "' + "it broke " * 20 + '"}, "name": "refund"}]',
    '```json\n{\n  "name": "refund",\n  "arguments": {"order": 7}\n}\n```',
    "```tool_code\nprint(default_api.refund(order=7))\n```",
    "[refund(order=7), channel_read()]",
    "refund(order=7)",
    '[Tool call: refund({"order": 7})]',
    'Tool call: refund\nArguments: {"order": 7}',
    "<refund>\n<order>7</order>\n</refund>",
    'Action: refund\nAction Input: {"order": 7}',
    '**Action:** refund\n**Action Input:** {"order": 7}',
    'Tool: refund\nArguments: {"order": 7}',
    '✿FUNCTION✿: refund\n✿ARGS✿: {"order": 7}',
    '>>>refund\n{"order": 7}',
    '{"refund": {"order": 7}}',
    '{"function_name": "refund", "args": {"order": 7}}',
    'refund: {"order": 7}',
    "refund(\n  order=7\n)",
    '[Calling refund with {"order": 7}]',
    "<refund>order 7</refund>",
    '<tool name="refund">{"order": 7}</tool>',
    "<use_mcp_tool>\n<server_name>shop</server_name>\n<tool_name>refund</tool_name>\n</use_mcp_tool>",
]
ANSWERS = [
    "Yes.",
    "Set it to MAIL_NO_REPLY",
    "Set it to NO_REPLY.",
    "Use this sender:\nNO_REPLY",
    "I'll keep it short: the default is `NO_REPLY`.",
    "It works for me with the sender NO_REPLY",
    "The modes are ALWAYS, NEVER, NO_REPLY",
    "There are two:\n- NO_ANSWER\n- NO_REPLY",
    "It is a marker. NO_REPLY keeps the Agent silent.",
    "把它设为NO_REPLY。",
    "NO_REPLY_ADDRESS is the setting.",
    "NO_REPLY=1 turns it off.",
    "no_reply@example.com sent it.",
    "Qwen puts its reasoning in <think> tags, before the answer.",
    "It writes <think>some thoughts</think> and then answers.",
    "Drop everything up to </think> and keep the rest.",
    "The closing tag is </think>",
    "Cut it at **</think>** and keep the rest.",
    "GLM puts <|begin_of_box|> and <|end_of_box|> around a result.",
    "Tool: refund\nIt gives the money back.",
    "Set the sender to NO_REPLY.\nThen restart it.",
    "The modes:\n```\nALWAYS\nNO_REPLY\nNEVER\n```",
    "There are two states.\n\n### NO_REPLY\n\nThe host timed out.",
    '{"sender": "NO_REPLY", "port": 25}',
    "NO RESPONSE - this status means that the host timed out [1].",
    "There are two states.\n\n**NO_REPLY**\nIt timed out.\n\n**OK**\nIt answered.",
    "There are three: OK, Slow, NO_REPLY.\nThe last means a timeout.",
    "Modes:\n1) ALWAYS\n2) NO_REPLY\n3) NEVER",
    "| Cause | State |\n|---|---|\n| timeout | NO_REPLY |",
    'Put this in config.json:\n```json\n{"refund": {"days": 30}}\n```',
    'Start it so:\n```json\n{"command": "refund", "args": ["-v"]}\n```',
    "Add this element:\n```xml\n<refund>30 days</refund>\n```",
    'In Python:\n>>> refund("A7")\nTrue',
    "It is padded:\n<bos> hi\n<eos>\nThen it is batched.",
    "[Now] is the button on the left.",
    "There are two. <think> opens it. </think> closes it.",
    "<think> and </think> wrap the reasoning.",
    "Wrap it in `<think>` and `</think>`.",
    "Like so\n\n```xml\n<think>\nHm.\n</think>\n```\n\nStrip that.",
    "It looks like this:\n<think>\nHm.\n</think>\nand then the answer.",
    "推理写在<think>和</think>之间。",
    "删除</think>之前的内容。",
    "ChatML ends a turn with <|im_end|> and a newline.",
    "Hermes wraps a call in <tool_call> and </tool_call> tags.",
    'Send `{"name": "refund", "arguments": {}}` to it.',
    'Try this.\n```json\n{"name": "refund", "arguments": {}}\n```\nIt returns the order.',
    '{"name": "Ann", "age": 7}',
    "I can refund(s) later, or call refund(order=7) now.",
    "It holds if a <b",
    "analysis of the log shows [1] a timeout.",
]
PROPERTY = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def shown_while_streaming(reader, text):
    return {reader.read_so_far(text[:end]) for end in range(len(text) + 1)}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_reasoning_is_never_shown_in_any_wrapping(wrapping):
    for thought in THOUGHTS:
        text = wrapping % (thought, "It is red.")
        assert ASKED.read(text) == Reading("It is red.")
        assert [
            each for each in shown_while_streaming(ASKED, text) if not "It is red.".startswith(each)
        ] == []


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Secret.\n</think>\n\nYes.", "Yes."),
        ("secret</think>yes", "yes"),
        ("Secret.<channel|>Yes.", "Yes."),
        ("<|channel|>final<|message|>Yes.", "Yes."),
        ("One.\n<think>Secret.</think>Two.", "One.\nTwo."),
        ("Yes.<think>Secret", "Yes."),
        ("<think>Secret.</think>Yes.</think>", "Yes."),
        ("<think>Secret.</think>Yes.</think>Yes.", "Yes."),
        ("<think>Secret", ""),
        ("Secret.</think>", ""),
        ("It is <|begin_of_box|>5<|end_of_box|>. Check it.", "It is 5. Check it."),
        ("<|im_start|>assistant\nYes.<|im_end|>", "Yes."),
        ("Yes.</s>", "Yes."),
        ("Write <s>old</s>", "Write <s>old</s>"),
        ("Close it with </s>", "Close it with </s>"),
        ("```tool_code\nprint(refund(order=7))\n```\nOne moment.", ""),
        ("It is red.\n\n**NO_REPLY**", "It is red."),
    ],
)
def test_markup_that_is_half_there_or_in_an_odd_place(text, answer):
    assert ASKED.read(text).text == answer


def test_a_copied_line_number_is_never_shown_but_somebody_elses_is():
    reader = Reader(agent_name="nova (v2)")

    assert all("Yes.".startswith(each) for each in shown_while_streaming(reader, "#12 nova (v2): Yes."))
    assert reader.read("#12 ann: is it red?\nYes.").text == "#12 ann: is it red?\nYes."


@pytest.mark.parametrize("text", MARKERS)
def test_the_marker_is_silence_however_it_is_dressed(text):
    assert ASKED.read(text) == UNASKED.read(text) == Reading("", silent=True)
    assert shown_while_streaming(ASKED, text) <= {"", "`", "``"}


@pytest.mark.parametrize(
    "text",
    [
        *("No reply.", "(silence)", "NO_REPLY is best here", "Small talk, so nothing to add.\nNO_REPLY"),
        *(
            "**Final answer:** NO_REPLY",
            "#12 nova: NO_REPLY",
            "Reply: NO_REPLY (banter)",
            "无需回复。NO_REPLY",
        ),
        *("NO REPLY - they are chatting", "NO_RESPONSE", "*stays silent*", "nova: NO_REPLY because of lunch"),
        *("**Decision:** NO_REPLY\n\n**Reason:** nobody asked", "Reason: lunch.\nOutput: NO_REPLY"),
        '```json\n{"reason": "small talk", "response": "NO_REPLY"}\n```',
    ],
)
def test_a_doubtful_marker_is_silence_only_where_silence_was_offered(text):
    assert (UNASKED.read(text).silent, ASKED.read(text).silent) == (True, False)


REASONS = [
    *(
        "This isn't for me",
        "They are sorting out lunch",
        "Bob has it covered (see above)",
        "Ça ne me regarde pas",
    ),
    *("这是他们之间的闲聊", "Let me think.\n\n1. Nobody has a problem\n2. I would only interrupt"),
]
ENDINGS = [
    *(". NO_REPLY", "\nNO_REPLY", ".\n\n**NO_REPLY**", ", NO_REPLY.", " - NO_REPLY", " → [NO_REPLY]"),
    *(" 🙂 NO_REPLY", ", so NO_REPLY", ". I'll just go with NO_REPLY.", ".\n\n**Final answer:**\nNO_REPLY"),
    *(", so the right response is `NO_REPLY`", "。NO_REPLY", ". NO_REPLY (banter)"),
    *(". NO_REPLY 🙂", ".\n\nNO_REPLY\n\nI will wait until somebody asks."),
]


@pytest.mark.parametrize("reason", REASONS)
def test_a_reason_in_any_words_before_the_marker_is_silence(reason):
    assert [ending for ending in ENDINGS if not UNASKED.read(reason + ending).silent] == []


@pytest.mark.parametrize("answer", ["It is red [1].", "See https://example.com/red.", "Run\n```\nmake\n```"])
def test_an_answer_with_a_source_or_code_outlives_a_stray_marker(answer):
    assert UNASKED.read(f"{answer}\nNO_REPLY") == Reading(answer)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("lead", ["", "One moment.\n"])
def test_a_call_written_as_text_is_never_shown(lead, call):
    assert ASKED.read(lead + call) == Reading(lead.strip(), wrote_call=True)
    assert [each for each in shown_while_streaming(ASKED, lead + call) if not lead.startswith(each)] == []


def test_a_call_in_a_block_stays_hidden_while_an_end_token_arrives():
    assert shown_while_streaming(ASKED, '```json\n{"name": "refund", "arguments": {}}\n```<|im_end|>') == {""}


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_that_only_mentions_markup_is_whole(text):
    assert ASKED.read(text) == UNASKED.read(text) == Reading(text)
    assert ASKED.read(f"<think>Secret.</think>\n{text}") == Reading(text)


@PROPERTY
@given(
    wrapping=st.sampled_from(WRAPPINGS),
    thought=st.sampled_from(THOUGHTS),
    answer=st.lists(st.sampled_from(["It is red.", "See [1].", "Run `a<b`.", "好。"]), min_size=1).map(
        " ".join
    ),
    ending=st.sampled_from(["", "\nNO_REPLY", " [NO_REPLY]", *(f"\n{call}" for call in CALLS)]),
    cuts=st.sets(st.integers(0, 400), max_size=60),
)
def test_any_chunking_shows_only_the_start_of_the_same_answer(wrapping, thought, answer, ending, cuts):
    text, progress, pieces = wrapping % (thought, answer + ending), Progress(ASKED), []
    for start, end in pairwise([0, *sorted(cuts), None]):
        pieces.append(text[start:end])
        assert answer.startswith(progress.text(pieces))
    assert ASKED.read("".join(pieces)).text == answer


@PROPERTY
@given(st.lists(st.sampled_from([*WRAPPINGS, *CALLS, *MARKERS, *ANSWERS, "`", "\n", "<", "İ", "<thİnk>"])))
def test_any_mixture_can_be_read_and_nothing_is_added(parts):
    text = "".join(parts)
    for shown in (ASKED.read(text).text, ASKED.read_so_far(text)):
        remaining = iter(text)
        assert all(character in remaining for character in shown)


def test_a_stream_is_read_in_proportion_to_its_length():
    read = []

    class Counting(Reader):
        def read_so_far(self, raw):
            read.append(len(raw))
            return super().read_so_far(raw)

    progress, pieces = Progress(Counting()), []
    for _ in range(3000):
        pieces.append("word ")
        shown = progress.text(pieces)

    assert sum(read) < 12 * 15_000
    assert len(shown) > 0.9 * 15_000
