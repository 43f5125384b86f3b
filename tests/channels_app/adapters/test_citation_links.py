"""A cited passage's link, as each platform is sent it."""

from astrabox.seams.agent_runtime import Passage
from channels_app.adapters.discord import formatting as discord
from channels_app.adapters.matrix import formatting as matrix
from channels_app.adapters.satori import formatting as satori
from channels_app.adapters.slack import formatting as slack
from channels_app.adapters.telegram import formatting as telegram
from inbox.agent.model_text.citing import read_reply

URL = "https://wiki.example/_it_/vpn_guide_"
REPLY = read_reply("Sign in [1].", [Passage(1, "vpn.md", "VPN", URL, "…")]).text


def test_slack_and_discord_get_a_markdown_link():
    assert slack.formatted(REPLY, None)["markdown_text"] == f"Sign in [[1]]({URL})."
    assert discord.message(REPLY, None)["content"] == f"Sign in [[1]]({URL})."


def test_matrix_and_satori_get_an_anchor():
    assert f'<a href="{URL}">[1]</a>' in matrix.rich_content(REPLY)["formatted_body"]
    assert f'<a href="{URL}">[1]</a>' in satori.rich(REPLY)


def test_telegram_gets_an_entity():
    shown = telegram.render(REPLY)

    assert shown.text == "Sign in [1]."
    assert list(shown.entities) == [{"type": "text_link", "offset": 8, "length": 3, "url": URL}]


def test_a_table_that_becomes_code_has_its_links_below_it():
    table = "| Plan | Days |\n|---|---|\n| Free [1] | 7 [1] |"
    reply = read_reply(table, [Passage(1, "vpn.md", "VPN", URL, "…")]).text

    [part] = discord.split(reply)
    code = "```\nPlan     | Days\n-------- | -----\nFree [1] | 7 [1]\n```"
    assert discord.message(part, None)["content"] == f"{code}\n[[1]]({URL})"

    shown = telegram.render(reply)
    assert shown.text == "Plan     | Days\nFree [1] | 7 [1]\n[1]"
    assert list(shown.entities) == [
        {"type": "pre", "offset": 0, "length": 32},
        {"type": "text_link", "offset": 33, "length": 3, "url": URL},
    ]
