"""Voting and correcting, in Chromium on a real server."""

from playwright.sync_api import expect

from tests.console.test_chat_browser import write

NOTES = "# Door code\nThe door code is 4711."


def test_a_thumb_down_in_the_chat_leads_to_a_correction(page, server):
    agent = server.create("agents", name="porter", runtime="faq", notes=NOTES)
    chat = f"/admin/chat/agents/{agent['id']}/"
    page.goto(chat)
    write(page, "What is the door code?")
    up, down = (page.get_by_role("button", name=name) for name in ("It helped", "It did not help"))
    for pressed, expected in ((up, "true"), (up, "false"), (down, "true")):
        pressed.click()
        expect(pressed).to_have_attribute("aria-pressed", expected)

    page.goto("/admin/")
    page.locator("#voted-down").get_by_text("What is the door code?").click()
    page.get_by_label("Answer").fill("It is 1234 now.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()

    page.goto(chat)
    write(page, "code for the door?")
    expect(page.locator(".line.reply").last).to_contain_text("It is 1234 now.")
