"""No platform's formatter drops a character of arithmetic, a glob, a path or an identifier."""

import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from channels_app.adapters.discord import formatting as discord
from channels_app.adapters.slack import formatting as slack
from channels_app.console.watch.markup import render_markdown
from tests.channels_app.adapters.test_markdown_out import SHOWN_BY, without_tags

ROUNDS = 200

# Discord's client parses with the inline rules of simple-markdown, which are laxer than CommonMark's.
DISCORD_RULES = re.compile(
    r"\\(?P<escaped>[^0-9A-Za-z\s])|`(?P<code>[^`]+)`"
    r"|\*\*(?P<bold>(?:\\.|[^\\])+?)\*\*(?!\*)|__(?P<underline>(?:\\.|[^\\])+?)__(?!_)"
    r"|_(?P<slanted>(?:__|\\.|[^\\_])+?)_\b"
    r"|\*(?=\S)(?P<italic>(?:\*\*|\\.|\s+(?:\\.|[^\s*\\]|\*\*)|[^\s*\\])+?)\*(?!\*)"
    r"|~~(?P<struck>.+?)~~|\|\|(?P<spoiler>.+?)\|\|",
    re.DOTALL | re.ASCII,
)


def read_as_discord(content):
    def inner(found):
        text = found[found.lastgroup]
        return text if found.lastgroup in ("escaped", "code") else read_as_discord(text)

    return DISCORD_RULES.sub(inner, content)


def read_as_slack(markdown):
    return html.unescape(re.sub(r"<[^>]*>", "", MarkdownIt("js-default").render(markdown))).strip()


EVERYWHERE = SHOWN_BY | {
    "console": lambda text: without_tags(render_markdown(text)),
    "discord": lambda text: read_as_discord(discord.message(text, None)["content"]),
    "slack": lambda text: read_as_slack(slack.formatted(text, None)["markdown_text"]),
}


@pytest.fixture(params=EVERYWHERE)
def shown(request):
    return EVERYWHERE[request.param]


def arithmetic(rng, depth=2):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["3", "45", "0.5", "x", "n_1", "π", "宽", "a[i]", "f(x)"])
    operator = rng.choice(["*", "*", "**", "+", "-", "/", "^", "<", ">=", "||", "*-", "*~"])
    space = rng.choice(["", "", " "]) if operator[-1] not in "-~" else ""
    sides = [arithmetic(rng, depth - 1) for _ in range(2)]
    # Bold words in Chinese have no spaces around them, so they look exactly like a power.
    sides = [side.replace("宽", "w") for side in sides] if operator == "**" else sides
    return rng.choice(["{}", "({})"]).format(f"{space}{operator}{space}".join(sides))


def glob(rng):
    folders = rng.choices(["src", "**", "*", "my_app", "__pycache__", ".git", "v*"], k=rng.randrange(4))
    file = rng.choice(["*.py", "*.*", "test_*.py", "*_test.go", "*.{js,ts}", "log-*", "[a-z]*.txt", "a?*.c"])
    return "/".join([*folders, file]) if rng.random() < 0.8 else "\\".join(["C:", "Users", *folders, file])


def identifier(rng):
    name = rng.choice(["_", "__"]).join(rng.sample(["max", "user", "id", "v2", "größe"], rng.randint(2, 3)))
    shape = ["{}", "_{}", "{}_", "_{}_", "__{}__", "__init__", "self._{}", "{}[0](e)", "f(*{}, **kw)", "n(*)"]
    return rng.choice(shape).format(name)


def test_any_sentence_of_them_is_shown_whole_beside_real_formatting(shown):
    rng = random.Random(14)
    for _ in range(ROUNDS):
        written, expected = ["Try"], ["Try"]
        for _ in range(rng.randint(1, 5)):
            literal = rng.choice([arithmetic, glob, identifier])(rng)
            form = rng.choice(["{}", "{}", "{}", "{},", "({})", "**see {} here**", "`{}`"])
            form = "{}" if "**" in form and "**" in literal else form
            word = rng.choice(["and", "or", "**bold**", "*not*", "~~old~~"])
            written += [form.format(literal), word]
            expected += [re.sub("[*`]", "", form).format(literal), word.strip("*~")]
        assert shown(" ".join(written)) == " ".join(expected), " ".join(written)


@pytest.mark.parametrize(
    "text",
    [
        "3*4*5 = 60",
        "2**8 is less than 2**16",
        "ignore **/node_modules/** and *.log*",
        "select count(*), sum(a*b), count(*)",
        "run at */5 * * * * or */10 * * * *",
        r"open \\server\share\_old\*.txt",
        r"match \d+\.\d*\.\w*",
        "use '*' or '*'",
        ">= 5",
        "+ 3",
        "* 3",
        "* (3 + 4) = 14",
        'find . -name "*error*"',
        "find . -iname *error* or ls *tmp*",
        "use the pattern *error*",
    ],
)
def test_known_cases_are_shown_whole(shown, text):
    assert shown(text) == text


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("***both*** and _slanted words_.", "both and slanted words."),
        ("**Note:** (*really*), **a**/**b**", "Note: (really), a/b"),
        ("**3*4*5** and **src/** and **.env**", "3*4*5 and src/ and .env"),
        ("这是**重点**内容", "这是重点内容"),
        ("**A**pplication", "Application"),
        (r"already 3\*4\*5", "already 3*4*5"),
        ("**`a*b*c`**", "a*b*c"),
    ],
)
def test_real_formatting_is_still_formatting(shown, markdown, text):
    assert shown(markdown) == text


@pytest.mark.parametrize(
    "text",
    [
        "```\n3*4*5 || __init__\n>= 5\n```",
        "    3*4*5",
        "* 3 apples\n* snake_case\n\n***\n\n> a quote",
        "https://a.example/_a_/b and [this](https://a.example/a_b_)",
    ],
)
def test_code_lists_and_addresses_go_to_slack_and_discord_as_written(text):
    assert slack.safe_markdown(text) == discord.message(text, None)["content"] == text


def test_discords_parts_fit_with_their_escapes():
    parts = discord.split("3*4*5 " * 1000)

    sent = [discord.message(part, None)["content"] for part in parts]
    assert max(map(len, sent)) <= 2000
    assert " ".join(map(read_as_discord, sent)).split() == ["3*4*5"] * 1000
