"""Reading files as Markdown, and cutting that into passages."""

import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployments.knowledge import passages
from deployments.knowledge.convert import Converted, Unreadable, convert
from tests.deployments.knowledge.support import docx, pdf, zipped

CAFE = "# Café hours\n\nOur café serves crème brûlée from nine."


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        (CAFE.encode(), ""),
        (CAFE.replace("\n", "\r\n").encode("utf-8-sig"), "application/octet-stream"),
        (CAFE.encode("utf-16"), "text/plain"),
        (CAFE.encode("cp1252"), ""),
        (CAFE.encode("mac-roman"), 'text/markdown; charset="macintosh"'),
        (CAFE.encode(), "text/markdown; charset=no-such-thing"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(data, media_type):
    assert convert(data, "CAFE.MD", media_type) == Converted("Café hours", CAFE)


@pytest.mark.parametrize("name", ["a.txt", "a.html"])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "请在三十天内退回商品。"),
        ("cp932", "三十日以内に返品してください。"),
        ("cp1251", "Верните товар в течение тридцати дней."),
        ("cp1250", "Zwróć towar w ciągu trzydziestu dni."),
        ("cp1252", "It costs £5"),
    ],
)
def test_an_older_encoding_need_not_be_declared(name, encoding, text):
    assert convert(text.encode(encoding), name).text == text


@pytest.mark.parametrize(
    ("declared", "written_in", "text"),
    [
        ("iso-8859-2", "iso-8859-2", "Zażółć"),
        ("iso-8859-7", "iso-8859-7", "Κωδ"),
        ("iso-8859-15", "iso-8859-15", "5 € a café"),
        ("ISO-8859-1", "cp1252", "“5 €”"),
        ("gb2312", "gbk", "朱镕基请在三十天内退回商品。"),
        ("no-such-thing", "cp1251", "Верните товар в течение тридцати дней."),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_declares(declared, written_in, text):
    page = f'<meta charset="{declared}"><p>{text}'

    assert convert(page.encode(written_in), "a.html").text == text


@pytest.mark.parametrize(
    ("front", "title"),
    [
        ('---\ntitle: "Hours"\ntags: [a]\n---', "Hours"),
        ("---\n# Copyright Acme\ntitle: Hours\n---", "Hours"),
        ("---\n# Copyright Acme\nweight: 3\n---", ""),
        ("\n---\n\nDate created: 2024-02-30\ntitle: 'It''s open'  # for now\n---", "It's open"),
        ("---\ntitle: >-\n  Opening\n  hours\n---", "Opening hours"),
        ("---\ntitle: Hours: the facts\n---", "Hours: the facts"),
        ('+++\ntitle = "Hours"\n+++', "Hours"),
    ],
)
def test_front_matter_gives_the_title_and_is_dropped(front, title):
    assert convert(f"{front}\nNine.".encode(), "a.md") == Converted(title, "Nine.")


def test_a_text_between_two_rules_is_no_front_matter():
    text = "---\n\nNote: we close at five.\n\n---\n\nNine."

    assert convert(text.encode(), "a.md").text == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# Using C#"),
        ("a.md", "# Using C# ##"),
        ("a.html", "<h1>Using<br>C#<span><a href='#using'>#</a></span></h1>"),
        ("a.html", "<body><svg><title>Icon</title></svg><title>Using C#</title>"),
    ],
)
def test_a_title_is_what_a_reader_sees(name, text):
    assert convert(text.encode(), name).title == "Using C#"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<details><summary>Card?</summary>Yes.</details><details>No.</details>", "Card?\n\nYes.\n\nNo."),
        ("Up to 10<sup>3</sup> rows, from the 1<sup>st</sup>", "Up to 10^3 rows, from the 1st"),
        ("<pre>```\n# code\n```</pre><h2>Next</h2>", "````\n```\n# code\n```\n````\n\n## Next"),
        ("<table><tr><td><h2>Refunds</h2><p>30 days</table>", "## Refunds\n\n30 days"),
        ("<table><tr><td class=linenos>1 2<td><pre>if a:\n  b</pre></table>", "```\nif a:\n  b\n```"),
        (
            "<table><tr><td>Prices<table><tr><th>Tea<tr><td>2</table></table>",
            "Prices\n\n| Tea |\n| --- |\n| 2 |",
        ),
        ("<table><tr><td><h3>Tea</h3><tr><td>2</table>", "| Tea |\n| --- |\n| 2 |"),
    ],
)
def test_a_pages_blocks_stay_apart(page, text):
    assert convert(page.encode(), "a.html").text == text


@pytest.mark.parametrize(
    "frame",
    [
        "<header>Acme</header><nav>Home</nav><main>{}</main><footer>Legal</footer>",
        '<div class="related" role="navigation">Next</div><div role="main">{}</div><div>Made by us</div>',
        '<div id="header">Acme</div><div class="sidebar">Home</div>{}<div class="footer">Legal</div>',
        "<ul>" + '<li><a href="/x">Elsewhere</a>' * 5 + "</ul>{}<script>track()</script>",
        '<header>Acme</header><main id="content"></main>{}<footer>Legal</footer>',
        '<div role="main"><script>load()</script></div><p>Sign in<article>{}</article>',
    ],
)
def test_a_page_keeps_its_headings_code_and_links_and_loses_its_navigation(frame):
    content = (
        '<h1>Setup<a class="headerlink" href="#setup">¶</a></h1><p>See <a href="../faq.html">the FAQ</a>.'
        '<section id="navigation"><h2>Navigation</h2><p>Use my_keys.<pre>a &lt; b</pre></section>'
    )

    page = convert(frame.format(content).encode(), media_type="text/html", url="https://example.com/a/b.html")

    assert page == Converted(
        "Setup",
        "# Setup\n\nSee [the FAQ](https://example.com/faq.html).\n\n"
        "## Navigation\n\nUse my_keys.\n\n```\na < b\n```",
    )


def test_a_page_may_declare_its_own_charset():
    page = '<meta charset="shift_jis"><title>返品</title><p>三十日以内です。'.encode("shift_jis")

    assert convert(page, "a.html") == Converted("返品", "三十日以内です。")


def test_a_server_that_says_latin_1_means_what_a_browser_shows():
    assert convert("“5 €”".encode("cp1252"), media_type="text/html; charset=ISO-8859-1").text == "“5 €”"


@pytest.mark.filterwarnings("error")
def test_xhtml_is_read_without_a_warning():
    assert convert(b'<?xml version="1.0"?><html><body><p>Nine.' + b" " * 500, "a.html").text == "Nine."


def test_a_word_file_keeps_its_headings():
    file = docx(("Heading1", "Leave"), ("Heading2", "Carrying over"), ("Normal", "Five days."))

    assert convert(file, "leave.docx") == Converted("Leave", "# Leave\n\n## Carrying over\n\nFive days.")


def test_a_pdfs_bookmarks_become_headings():
    read = convert(pdf("1.2 Leave", "Five days.", title="Handbook", bookmarks=["Leave"]), "a.pdf")

    assert read == Converted("Handbook", "# 1.2 Leave\n\nFive days.")


def test_a_workbook_becomes_tables():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["Prices"], [], ["Item", "Euros", "Since"], ["A|B", 0.1 + 0.2, datetime.date(2024, 2, 1)]]:
        book.active.append(row)
    book.create_sheet("Secret").append(["hidden"])
    book["Secret"].sheet_state = "hidden"
    book.save(data)

    assert convert(data.getvalue(), "a.xlsx").text == (
        "## Sheet\n\nPrices\n\n| Item | Euros | Since |\n|---|---|---|\n| A\\|B | 0.3 | 2024-02-01 |"
    )


def last_column_filled(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in range(1, rows + 1):
        book.active[f"XFD{row}"].number_format = "0.00"
    book.save(data)
    return data.getvalue()


def test_a_pdf_whose_pages_unpack_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("deployments.knowledge.convert.UNPACKED_BYTES", 1000)
    with pytest.raises(Unreadable, match="unpacks to more than"):
        convert(pdf("a" * 1000), "a.pdf")


def test_a_very_long_list_keeps_its_numbers_and_a_very_wide_cell_its_text():
    page = "<ol>" + "<li>Step" * 501 + "</ol><table><tr><td colspan=1000>Wide"

    assert convert(page.encode(), "a.html").text.endswith("- (501) Step\n\n| Wide |\n| --- |")


def test_a_long_text_is_cut_and_says_so():
    assert convert(b"abcdef", "a.txt", max_chars=4) == Converted("", "abcd", is_cut=True)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: b"%PDF-1.7 cut short", "damaged"),
        ("a.pdf", lambda: pdf("x", password="secret"), "The PDF has a password"),
        ("a.docx", lambda: b"not a zip", "not a Word document"),
        ("a.xlsx", lambda: zipped({"other": "x"}), "not an Excel workbook"),
        ("a.docx", lambda: zipped({"word/document.xml": bytes(11 * 2**20)}), "unpacks to more than 10 MiB"),
        ("a.xlsx", lambda: zipped({"xl/media/a": bytes(101 * 2**20)}), "unpacks to more than 100 MiB"),
        ("a.txt", lambda: b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "binary data"),
        ("a.txt", lambda: bytes(26 * 2**20), "larger than 25 MiB"),
        ("a.html", lambda: b"<b>" * 2000 + b"x", "nested too deeply"),
        ("a.html", lambda: b"<p>a</p>" * 200_001, "400,000 tags"),
        ("a.xlsx", lambda: last_column_filled(700), "spans over 10,000,000 cells"),
        ("a.pptx", lambda: b"", "not supported"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(name, make, cause):
    with pytest.raises(Unreadable, match=cause):
        convert(make(), name)


def test_passages_stand_under_their_headings():
    found = passages.split("Intro\n\n# A\n\n## B\n\n```\n# code\n```\n\nC\n-\n\nText")

    assert [(each.headings, each.text) for each in found] == [
        ((), "Intro"),
        (("A", "B"), "```\n# code\n```"),
        (("A", "C"), "Text"),
    ]


@pytest.mark.parametrize(("before", "after"), [("| a | b |\n|---|---|\n", ""), ("```sh\n", "\n```")])
def test_each_part_of_a_long_table_or_listing_is_whole(before, after):
    parts = [each.text for each in passages.split(before + "\n".join(["| one | two |"] * 200) + after)]

    assert len(parts) == 3
    assert all(part.startswith(before) and part.endswith(f"two |{after}") for part in parts)


@given(st.lists(st.sampled_from(["word", "語" * 70, " ", ". ", "\n", "\n\n", "\n* ", "\n> ", "\n    "])))
def test_cutting_loses_no_word_and_keeps_to_the_size(pieces):
    text = "".join(pieces)

    parts = [each.text for each in passages.split(text, size=40)]

    assert all(len(part) <= 40 for part in parts)
    assert [each for each in "".join(parts) if each.isalpha()] == [each for each in text if each.isalpha()]
