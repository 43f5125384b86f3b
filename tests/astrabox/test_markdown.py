import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from astrabox.common.markdown import split_markdown, utf16_length

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

MEASURES = [len, utf16_length, lambda text: len(html.escape(text).encode()) + 5]
words = st.text("abc<&é漢😀", min_size=1, max_size=70)
lines = st.lists(words, min_size=1, max_size=8).map(" ".join)
paragraphs = st.lists(lines, min_size=1, max_size=4).map("\n".join)
code_blocks = st.builds(
    "{0}{1}\n{2}\n{0}".format, st.sampled_from(["```", "~~~~"]), st.just("py"), paragraphs
)
documents = st.lists(paragraphs | code_blocks, min_size=1, max_size=6).map("\n\n".join)
noise = st.lists(st.sampled_from(["```", "~~~", "`", "\n", "\r\n", " ", "> ", "- ", "a", "😀", "[x](y)"]))


def squeezed(text):
    return "".join(text.split())


def code_of(text):
    return [token.content for token in MarkdownIt().parse(text) if token.type == "fence"]


def prose_of(text):
    return [token.content for token in MarkdownIt().parse(text) if token.type == "inline"]


@seeded
@given(documents, st.integers(40, 300), st.sampled_from(MEASURES))
def test_parts_fit_and_code_stays_code_and_prose_stays_prose(text, limit, measure):
    parts = split_markdown(text, limit, measure)

    assert all(part.strip() and measure(part) <= limit for part in parts)
    assert all(len(re.findall(r"(?m)^(```|~~~~)", part)) % 2 == 0 for part in parts)
    for content_of in (code_of, prose_of):
        kept = "".join(piece for part in parts for piece in content_of(part))
        assert squeezed(kept) == squeezed("".join(content_of(text)))


@seeded
@given(noise.map("".join), st.integers(2, 30))
def test_malformed_markup_loses_no_text(text, limit):
    parts = split_markdown(text, limit, utf16_length)

    assert all(part.strip() and utf16_length(part) <= limit for part in parts)
    remaining = iter("".join(parts))
    assert all(character in remaining for character in re.sub(r"[\s>]", "", text))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("short\n", ["short\n"]),
        (" \n\t", []),
        ("one two three\n\nfour\nfive six", ["one two three", "four\nfive six"]),
        ("one two three\nfour five six", ["one two three", "four five six"]),
        ("one two three four five six", ["one two three four", "five six"]),
        ("one two three\n    indented line", ["one two three", "    indented line"]),
        ("please read [the guide](u) now", ["please read", "[the guide](u) now"]),
        ("x" * 19 + "e\u0301", ["x" * 19, "e\u0301"]),
        ("see this code\n```py\nx = 1\n```", ["see this code", "```py\nx = 1\n```"]),
    ],
)
def test_cuts_fall_at_the_most_natural_break(text, parts):
    assert split_markdown(text, 20) == parts


def test_a_long_code_block_keeps_its_language_lines_and_indentation():
    code = "".join(f"    value_{number} = {number}\n\n" for number in range(300))

    parts = split_markdown(f"```python\n{code}```", 2000)

    assert len(parts) == 4
    assert all(part.startswith("```python\n") and part.endswith("\n```") for part in parts)
    assert "".join(block for part in parts for block in code_of(part)) == code


@pytest.mark.parametrize("fence", ["```\n{}\n```", "```{}```"])
def test_code_on_one_line_is_fenced_in_every_part(fence):
    parts = split_markdown(fence.format("x" * 6000), 2000)

    assert parts == [fence.format("x" * part.count("x")) for part in parts]
    assert sum(part.count("x") for part in parts) == 6000


@pytest.mark.parametrize(("first", "indent"), [("10. ", "    "), ("> ", "> ")])
def test_code_inside_a_list_or_a_quote_stays_code(first, indent):
    code = [f"line {number}\n" for number in range(40)]
    text = f"{first}```\n" + "".join(indent + line for line in code) + f"{indent}```\n\nafter"

    parts = split_markdown(text, 100)

    assert "".join(block for part in parts for block in code_of(part)) == "".join(code)
    assert [prose for part in parts for prose in prose_of(part)] == ["after"]


@pytest.mark.parametrize("unit", ["x", "word ", "```\n", "[", "`", "a\n", "😀", "[a](", "a" + " " * 9999])
def test_a_megabyte_is_measured_only_a_few_times_over(unit):
    text = unit * (1_000_000 // len(unit))
    measured = []

    split_markdown(text, 4096, lambda part: measured.append(len(part)) or utf16_length(part))

    assert sum(measured) < 6 * len(text)


def test_a_citation_is_not_cut_in_text_without_spaces():
    citation = "[[1]](https://example.com/returns)"

    assert split_markdown("返" * 40 + citation, 60) == ["返" * 40, citation]


def test_a_limit_that_holds_no_character_is_refused():
    with pytest.raises(ValueError, match="too small"):
        split_markdown("😀", 1, utf16_length)


def test_utf16_length_counts_an_emoji_twice():
    assert utf16_length("aé😀\ud800") == 5
