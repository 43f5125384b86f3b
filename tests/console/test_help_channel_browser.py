"""The help channel's preset and its drafts, in Chromium on a real server."""

from playwright.sync_api import expect

from tests.console.watching import hook


def test_the_preset_fills_the_form_in_and_keeps_a_later_change(page, server):
    deployment = server.deploy()
    page.goto(f"/admin/deployments/deployment/{deployment['id']}/change/")
    preset, wait = page.get_by_label("Help channel"), page.get_by_label("Wait for people, in seconds")
    preset.check()
    expect(wait).to_have_value("180")
    expect(page.locator("[name=attention_policy][value=proactive]")).to_be_checked()
    expect(page.get_by_label("Speak only with a source")).to_be_checked()
    wait.fill("60")
    wait.blur()
    expect(preset).not_to_be_checked()


def test_a_draft_is_edited_in_the_bot_inbox_while_messages_arrive(page, server, receiver):
    deployment = server.deploy(
        attention_policy="all",
        review_unprompted=True,
        helpers=["hal"],
        channel_config={"callback_url": f"{receiver.url}/drafts"},
    )
    page.goto(f"/admin/chat/agents/{deployment['agent_id']}/")
    hook(server, deployment, "How do I deploy?", room="ops")
    page.get_by_role("textbox", name="The Agent's draft").fill("Run the script.")
    hook(server, deployment, "/human my invoice is wrong", room="billing")
    page.get_by_role("button", name="Resume the Agent").click()
    expect(page.get_by_role("button", name="Resume the Agent")).to_have_count(0)
    page.goto(f"/admin/admissions/?agent={deployment['agent_id']}")
    page.get_by_role("button", name="Approve and send").click()
    expect(page.locator(".for-person")).to_have_count(0)
    sent = server.results("deliveries", deployment_id=deployment["id"])
    assert [each["text"] for each in sent if each["kind"] == "reply"] == ["Run the script."]
