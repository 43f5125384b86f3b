"""Trying the Agent on a team's export, in Chromium on a real server."""

from playwright.sync_api import expect

from tests.console.watching import HOSTILE, assert_no_markup_from_text
from tests.judges import exports
from tests.judges.exports import TALK, Said
from tests.judges.test_pitch import NOTES


def test_an_export_is_played_and_replies_are_written_once_priced(page, server, server_model, tmp_path):
    deployment = server.deploy(agent={"notes": NOTES})
    server_model.respond = lambda request: "It is in **the notes**. [1]"
    talk = [*TALK, Said(20_000, "Bob", f"Is this safe? {HOSTILE}")]
    page.goto(f"/admin/simulator/?deployment={deployment['id']}")

    def play(picker, path):
        page.locator(f"[data-picker={picker}]").set_input_files(path)
        page.get_by_role("button", name="Run backtest").click()

    play("file", exports.save(tmp_path / "other.json", {"hello": 1}))
    expect(page.locator("#backtest [data-problem]")).to_contain_text("Give a Slack export")
    play("folder", exports.slack_folder(tmp_path, TALK))
    expect(page.locator("[data-pitch] dd")).to_have_text(["4", "2", "2", "1"])

    page.get_by_label("Replies to write").fill("3")
    play("file", exports.slack_zip(tmp_path, talk))
    expect(page.locator("[data-answers]")).to_contain_text("Writing 3 replies will take about")
    assert not server_model.requests
    page.get_by_role("button", name="Write the replies").click()

    expect(page.locator("[data-answers] .prose-chat strong")).to_have_text(["the notes"] * 3)
    expect(page.locator("[data-answers]")).to_contain_text(TALK[2].text)
    expect(page.locator("[data-pitch]")).to_contain_text("<img src=x")
    assert_no_markup_from_text(page)
