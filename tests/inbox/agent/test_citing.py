"""Reading the citations in a model's text."""

import pytest

from astrabox.seams.agent_runtime import Passage
from inbox.agent.model_text import citing

PASSAGES = [
    Passage(1, "vpn.md", "VPN", "https://wiki.example/vpn", "…"),
    Passage(2, "a (b).md", "Wi-Fi", "https://wiki.example/a (b)", "…"),
    Passage(3, "desk.pdf", "Desks *new*", "", "…", ("Booking",)),
    Passage(4, "vpn.md", "VPN", "https://wiki.example/vpn", "More"),
]
ONE, TWO = "[[1]](https://wiki.example/vpn)", "[[2]](https://wiki.example/a%20%28b%29)"


@pytest.mark.parametrize(
    ("written", "posted", "cited"),
    [
        ("Use it [1].", f"Use it {ONE}.", ["vpn.md"]),
        ("Use it.[2][1]", f"Use it.{TWO}{ONE}", ["a (b).md", "vpn.md"]),
        ("Use it [1, 2].", f"Use it {ONE}{TWO}.", ["vpn.md", "a (b).md"]),
        ("Use it [1-2].", f"Use it {ONE}{TWO}.", ["vpn.md", "a (b).md"]),
        ("Use it [1], [9].", f"Use it {ONE}.", ["vpn.md"]),
        ("Use it [1][4].", f"Use it {ONE}[[4]](https://wiki.example/vpn).", ["vpn.md"]),
        ("Use it [Source 1] [passage 2].", f"Use it {ONE} {TWO}.", ["vpn.md", "a (b).md"]),
        ("Use it【1†L2-L3】.", f"Use it{ONE}.", ["vpn.md"]),
        ("请用VPN［1］。", f"请用VPN{ONE}。", ["vpn.md"]),
        ("Use it![1]", f"Use it! {ONE}", ["vpn.md"]),
        ("Run `vpn`[^1].", f"Run `vpn`{ONE}.", ["vpn.md"]),
        ("请使用[1]。也可以【2】", f"请使用{ONE}。也可以{TWO}", ["vpn.md", "a (b).md"]),
        ("Use it [1](https://wiki.example/vpn).", f"Use it {ONE}.", ["vpn.md"]),
        ("Use it [[1]](https://made.up/7).", f"Use it {ONE}.", ["vpn.md"]),
        ("Book it [3].", "Book it [3].\n\n[3] Desks \\*new\\*: Booking", ["desk.pdf"]),
        ("Use it [7]. Really [0] [99].", "Use it. Really.", []),
        ("Use it [7, 8].", "Use it.", []),
    ],
)
def test_numbers_become_links_and_citations(written, posted, cited):
    reply = citing.read_reply(written, PASSAGES)

    assert (reply.text, [each.document for each in reply.citations]) == (posted, cited)


@pytest.mark.parametrize(
    "text",
    [
        "Read rows[1], grid[1][2], f()[1] and rows[9].",
        "Set x = [1] and call len([2]).",
        "Write `a [1]` there.",
        "```\nprint( [1] )\n```",
        "So:\n\n    return [1]",
        "It is in [0, 1], on ports [80, 443], since [2024].",
        "See [1](https://elsewhere.example) and [the guide][1].",
        "The status NO_ANSWER means that nobody picked up.",
    ],
)
def test_code_and_other_brackets_are_left_alone(text):
    reply = citing.read_reply(text, PASSAGES)

    assert (reply.text, reply.citations, reply.no_answer) == (text, [], False)


@pytest.mark.parametrize(
    "written",
    ["NO_ANSWER I do not know.", "**NO\\_ANSWER**: I do not know.", "I do not know. [NO_ANSWER]"],
)
def test_the_marker_sets_no_answer_and_never_shows(written):
    reply = citing.read_reply(written, PASSAGES)

    assert (reply.text, reply.no_answer) == ("I do not know.", True)
    assert not any("NO_" in citing.read_so_far(written[:end], PASSAGES) for end in range(len(written)))
