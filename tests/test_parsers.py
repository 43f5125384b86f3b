"""Properties of the small readers of pages, citations and hook payloads, on generated input."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from astrabox.seams.agent_runtime import Passage
from deployments.knowledge.convert import convert
from inbox.agent.model_text import citing
from inbox.schedules.excerpts import excerpt

TAGS = ["<p>", "<div>", "</div>", "<ol>", "<li>", "</ol>", "<b>", "<br>", "<pre>", "</pre>", "<blockquote>"]
NOT_CONTENT = ["<nav>Menu</nav>", "<script>track()</script>", "<img alt=Logo>", "<!-- Note -->"]
MARKS = ["[1]", "[2]", "[9]", "[1, 2]", "[Source 1]", "【1】", "[", "]", "(", "`", "\n", " ", "    ", "!"]
PAYLOADS = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


def numbered(parts):
    """The parts with a different word after each, and those words."""
    words = [f"word{number}" for number in range(len(parts))]
    return "".join(f"{part} {word} " for part, word in zip(parts, words, strict=True)), words


@given(st.lists(st.sampled_from([*TAGS, *NOT_CONTENT])))
def test_a_page_keeps_its_words_in_order_and_no_others(parts):
    page, words = numbered(parts)

    assert re.findall(r"[A-Za-z]\w+", convert(page.encode(), "a.html").text) == words


@given(st.lists(st.sampled_from(MARKS)))
def test_citing_loses_no_word_and_lists_exactly_what_it_linked(parts):
    text, words = numbered(parts)
    passage = Passage(number=1, document="a.md", title="A", url="https://example.com/a", headings=(), text="")

    reply = citing.read_reply(text, [passage])

    assert re.findall(r"word\d+", reply.text) == words
    assert bool(reply.citations) == (passage.url in reply.text)


@given(PAYLOADS, st.integers(1, 300))
def test_a_payload_is_whole_if_it_fits_and_always_on_one_line(payload, chars):
    shown, whole = excerpt(payload, chars), excerpt(payload, 10**6)

    assert len(shown) <= chars
    assert "\n" not in shown
    assert json.loads(whole) == payload
    assert (shown == whole) == (len(whole) <= chars)
